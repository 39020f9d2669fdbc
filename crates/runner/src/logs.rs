//! Services' output, cut to size for a person to read.

use forkspec_model::run::ServiceLog;
use forkspec_sandbox::{Agent, Output};
use forkspec_store::RunFolder;

const SHOWN_LINES: usize = 20;
const SHOWN_BYTES: u64 = 16 << 10;

/// The text, which says so if its beginning is gone.
pub fn whole(output: Output) -> String {
    match output.dropped {
        0 => output.text,
        bytes => format!("[forkspec: {bytes} earlier bytes are no longer kept]\n{}", output.text),
    }
}

fn last_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.trim_end().lines().rev().take(SHOWN_LINES).collect();
    lines.reverse();
    lines
}

/// The end of some output, as a detail of a problem.
pub fn tail(text: &str) -> Option<String> {
    let lines = last_lines(text);
    (!lines.is_empty()).then(|| format!("last output:\n  {}", lines.join("\n  ")))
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
    let lines: Vec<String> = last_lines(text).into_iter().map(String::from).collect();
    let name = format!("{test}/{}.log", service.as_deref().unwrap_or(crate::harness::NAME));
    ServiceLog {
        omitted: text.trim_end().lines().count() - lines.len(),
        path: folder.and_then(|folder| folder.write(&name, text).ok()),
        service,
        lines,
    }
}
