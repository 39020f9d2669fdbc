//! What `forkspec debug` says in the terminal.

use forkspec_model::debug::{DebugAddress, DebugPhase, DebugState, DebugTarget};

const PAGE: &str = "debug page";

pub fn addresses(url: &str, state: &DebugState) -> String {
    let bare = url.trim_start_matches("http://");
    let mut rows = vec![(PAGE, url.to_owned())];
    rows.extend(state.targets.iter().map(|target| match &target.address {
        DebugAddress::Inspector { path } => (&*target.name, format!("ws://{bare}{path}")),
        DebugAddress::Port { port } => (&*target.name, format!("127.0.0.1:{port}")),
    }));
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.iter().map(|(name, address)| format!("{name:width$}  {address}\n")).collect()
}

/// A line for each thing that has happened since `last`.
pub fn news(last: Option<&DebugState>, state: &DebugState) -> String {
    let pairs = last.iter().flat_map(|last| last.targets.iter().zip(&state.targets));
    let mut lines = Vec::from_iter(pairs.filter_map(|(last, target)| of_target(last, target)));
    if last.is_none_or(|last| last.phase != state.phase) {
        lines.extend(of_phase(state));
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn of_target(last: &DebugTarget, target: &DebugTarget) -> Option<String> {
    let name = &target.name;
    match (last.attached, target.attached, &target.address) {
        (0, 1.., DebugAddress::Port { .. }) => {
            Some(format!("A debugger is attached to {name}. Until it leaves, no wait times out."))
        }
        (0, 1.., _) => Some(format!("A debugger is attached to {name}.")),
        (1.., 0, _) => Some(format!("The debugger has left {name}.")),
        _ => None,
    }
}

fn of_phase(
    DebugState { test, phase, location, failure, has_page, .. }: &DebugState,
) -> Vec<String> {
    let at = location.as_ref().map(|at| format!(" ({}:{})", at.file, at.line)).unwrap_or_default();
    let resumes = "Enter resumes, and Ctrl-C ends.";
    let (line, without_page) = match phase {
        DebugPhase::Before => (
            format!("Stopped before {test:?}{at}. {resumes}"),
            Some("No page is open yet. One is shown once the test uses ctx.browser()."),
        ),
        DebugPhase::Running => ("Running.".into(), None),
        DebugPhase::Paused => (format!("Stopped at page.pause(){at}. {resumes}"), None),
        DebugPhase::Failed => (
            format!("Stopped at the failure{at}. Enter ends."),
            Some("The test has no page to show: none that ctx.browser() opened is there."),
        ),
        DebugPhase::Ended if failure.is_some() => return Vec::new(),
        DebugPhase::Ended => (
            format!("{test:?} passed. A debug run is not recorded."),
            Some("It had no page to show: none that ctx.browser() opened is there."),
        ),
    };
    let note = without_page.filter(|_| !has_page).map(String::from);
    [line].into_iter().chain(note).collect()
}
