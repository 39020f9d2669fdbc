//! Services' output, cut to size for a person to read.

mod errors;

use forkspec_model::run::ServiceLog;
use forkspec_sandbox::{Agent, Output};
use forkspec_secret::mask::{self, Place};

const SHOWN_LINES: usize = 20;
const SHOWN_BYTES: u64 = 16 << 10;

/// The text, which says so if its beginning is gone.
pub fn whole(output: Output) -> String {
    match output.dropped {
        0 => output.text,
        bytes => format!("[forkspec: {bytes} earlier bytes are no longer kept]\n{}", output.text),
    }
}

/// The last lines of what a service wrote, and the errors before them.
pub fn excerpt(service: Option<String>, text: &str) -> ServiceLog {
    let all: Vec<_> = text.trim_end().lines().collect();
    let (earlier, last) = all.split_at(all.len().saturating_sub(SHOWN_LINES));
    let lines = last.iter().map(|&line| line.into()).collect();
    ServiceLog { service, lines, omitted: earlier.len(), errors: errors::find(earlier), path: None }
}

/// The end of some output, as a detail of a problem.
pub fn tail(text: &str) -> Option<String> {
    let text = mask::shared().mask(text, Place::Text);
    let ServiceLog { lines, errors, .. } = excerpt(None, &text);
    let errors: String = errors.iter().map(|(_, line)| format!("  {line}\n")).collect();
    let errors = if errors.is_empty() { errors } else { format!("earlier errors:\n{errors}") };
    (!lines.is_empty()).then(|| format!("{errors}last output:\n  {}", lines.join("\n  ")))
}

pub fn last_output(agent: &Agent) -> String {
    let output =
        agent.status().and_then(|status| agent.output(status.written.saturating_sub(SHOWN_BYTES)));
    tail(&output.unwrap_or_default().text).unwrap_or_else(|| "it has written no output".into())
}
