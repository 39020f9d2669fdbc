//! Reads Pulumi's preview digest (`preview --json`) and its engine event stream.

mod preview;
mod step;

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::flaw::Flaw;
use crate::plan::DeployPlan;
use preview::{Diagnostic, FAILED, Preview};
use step::{Op, PreviewStep};

pub const DIGEST_KEYS: &[&str] = &["steps", "changeSummary", "config", "diagnostics"];
pub const EVENT_KEYS: &[&str] = &["sequence", "preludeEvent"];

/// Events that say nothing about what the deploy does.
const IDLE_EVENTS: &[&str] = &[
    "cancelEvent",
    "stdoutEvent",
    "progressEvent",
    "startDebuggingEvent",
    "policyLoadEvent",
    "policyRemediationEvent",
    "policyAnalyzeSummaryEvent",
    "policyRemediateSummaryEvent",
    "policyAnalyzeStackSummaryEvent",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Digest {
    steps: Option<Vec<PreviewStep>>,
    diagnostics: Option<Vec<Diagnostic>>,
    change_summary: Option<HashMap<Op, usize>>,
    #[serde(default)]
    maybe_corrupt: bool,
}

pub fn read_digest(json: impl Read) -> Result<DeployPlan, Flaw> {
    let digest: Digest = serde_json::from_reader(json)?;
    let has_diagnostics = digest.diagnostics.as_ref().is_some_and(|all| !all.is_empty());
    if digest.steps.is_none() && digest.change_summary.is_none() && !has_diagnostics {
        return Err(Flaw::NotAPlan);
    }
    let mut preview = Preview::default();
    for (index, step) in digest.steps.into_iter().flatten().enumerate() {
        preview.step(step, "step", index + 1)?;
    }
    digest.diagnostics.into_iter().flatten().for_each(|it| preview.diagnostic(it));
    match &digest.change_summary {
        Some(counts) => preview.check_summary(counts),
        None => preview.plan.doubt("the preview has no summary, so it may have stopped short"),
    }
    if digest.maybe_corrupt {
        preview.plan.doubt(FAILED);
    }
    Ok(preview.finish())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    prelude_event: Option<IgnoredAny>,
    resource_pre_event: Option<StepEvent>,
    res_outputs_event: Option<StepEvent>,
    res_op_failed_event: Option<StepEvent>,
    diagnostic_event: Option<Diagnostic>,
    policy_event: Option<Violation>,
    error_event: Option<IgnoredAny>,
    summary_event: Option<Summary>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct StepEvent {
    metadata: PreviewStep,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Violation {
    enforcement_level: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    resource_changes: Option<HashMap<Op, usize>>,
    #[serde(default)]
    maybe_corrupt: bool,
    is_preview: Option<bool>,
    result: Option<String>,
}

pub fn read_events(json: impl Read) -> Result<DeployPlan, Flaw> {
    let mut stream = Stream::default();
    for (index, event) in serde_json::Deserializer::from_reader(json).into_iter().enumerate() {
        stream.event(event?, index + 1)?;
    }
    if !stream.opened {
        return Err(Flaw::NoPrelude);
    }
    if !stream.summed_up {
        return Err(Flaw::NoSummary);
    }
    let Stream { mut preview, running, already_ran, .. } = stream;
    for (urn, _) in running.iter().filter(|(_, op)| **op == Op::Import) {
        preview.failed(urn);
    }
    if already_ran {
        preview.plan.warnings.push("these events are of an update that has run, not of a preview");
    }
    Ok(preview.finish())
}

#[derive(Default)]
struct Stream {
    preview: Preview,
    /// Steps that have started and not ended, by URN.
    running: HashMap<String, Op>,
    opened: bool,
    /// Whether a summary follows the last step.
    summed_up: bool,
    already_ran: bool,
}

impl Stream {
    fn event(&mut self, event: Event, number: usize) -> Result<(), Flaw> {
        let is_new = |key: &String| key.ends_with("Event") && !IDLE_EVENTS.contains(&key.as_str());
        if event.others.keys().any(is_new) {
            return Err(Flaw::UnknownEvent { number });
        }
        if event.prelude_event.is_some() {
            (self.opened, self.summed_up) = (true, false);
        }
        if let Some(StepEvent { metadata: step }) = event.resource_pre_event {
            self.summed_up = false;
            self.running.insert(step.urn.clone(), step.op);
            self.preview.step(step, "event", number)?;
        }
        if let Some(StepEvent { metadata: step }) = event.res_outputs_event {
            // A refresh ends as "update" or "delete" to report drift, which writes nothing.
            if self.running.remove(&step.urn) != Some(Op::Refresh) {
                self.preview.step(step, "event", number)?;
            }
        }
        if let Some(StepEvent { metadata: step }) = event.res_op_failed_event {
            self.preview.failed(&step.urn);
            self.preview.step(step, "event", number)?;
        }
        if let Some(diagnostic) = event.diagnostic_event {
            self.preview.diagnostic(diagnostic);
        }
        let blocks = |it: Violation| it.enforcement_level.as_deref() == Some("mandatory");
        if event.error_event.is_some() || event.policy_event.is_some_and(blocks) {
            self.preview.plan.doubt(FAILED);
        }
        if let Some(summary) = event.summary_event {
            self.summary(summary);
        }
        Ok(())
    }

    fn summary(&mut self, summary: Summary) {
        self.summed_up = true;
        self.already_ran |= summary.is_preview == Some(false);
        self.preview.check_summary(&summary.resource_changes.unwrap_or_default());
        // Older versions give no result.
        let failed = summary.result.is_some_and(|it| !matches!(it.as_str(), "" | "succeeded"));
        if failed || summary.maybe_corrupt {
            self.preview.plan.doubt(FAILED);
        }
    }
}
