//! Services' output, cut to size for a person to read, and a test's other files.

use std::collections::BTreeMap;

use forkspec_host::RunFolder;
use forkspec_model::Logged;
use forkspec_model::event::AttachmentKind;
use forkspec_model::run::{Attachment, ServiceLog};
use forkspec_sandbox::{Agent, Output};
use forkspec_secret::mask::{self, Place};

use crate::log_errors;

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
    ServiceLog {
        service,
        lines,
        omitted: earlier.len(),
        errors: log_errors::find(earlier),
        path: None,
    }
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

/// What a service, or with no name the test itself, wrote during a failed test.
pub fn keep(
    test: &str,
    service: Option<String>,
    text: &str,
    folder: Option<&RunFolder>,
) -> ServiceLog {
    let text = mask::shared().mask(text, Place::Text);
    let name = format!("{test}/{}.log", service.as_deref().unwrap_or(crate::harness::NAME));
    let path = folder.and_then(|folder| folder.write(&name, &text).or_log("a log is not kept"));
    ServiceLog { path, ..excerpt(service, &text) }
}

/// Writes a test's attachments beside its logs.
pub fn attach(
    test: &str,
    files: BTreeMap<(AttachmentKind, String), Vec<u8>>,
    folder: Option<&RunFolder>,
) -> Vec<Attachment> {
    let mut taken = std::collections::BTreeSet::new();
    let write = |((kind, name), bytes): ((AttachmentKind, String), Vec<u8>)| {
        let name = mask::shared().mask(&name, Place::Name);
        let bytes = mask::shared().mask_file(kind, bytes);
        let ending = match kind {
            AttachmentKind::Replay => "replay.jsonl",
            AttachmentKind::Cast => "cast",
            AttachmentKind::Screenshot => "png",
            AttachmentKind::Accessibility => "accessibility.txt",
            AttachmentKind::Console => "console.txt",
            AttachmentKind::Requests => "requests.txt",
        };
        // The suite chose the name, so it must not choose the path.
        let mut stem: String = name
            .chars()
            .take(60)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
            .collect();
        while !taken.insert((kind, stem.clone())) {
            stem.push('_');
        }
        Some(Attachment {
            kind,
            name,
            path: folder?
                .write(&format!("{test}/{stem}.{ending}"), bytes)
                .or_log("an attachment is not kept")?,
        })
    };
    files.into_iter().filter_map(write).collect()
}
