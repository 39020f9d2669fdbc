//! Keeps the harness and the board in step: the one tells of pauses, and the other of their end.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use forkspec_model::debug::{DebugPhase, FromDebugged, ToDebugged};
use forkspec_model::shared::DEBUG_CONTROL;
use forkspec_model::{Context, Problem, Result};
use forkspec_sandbox::Container;
use forkspec_secret::mask;

use super::board::Board;

/// Returns once the board knows whether there is a page.
pub fn connect(harness: &Container, board: &Board) -> Result<()> {
    let failed = "could not connect to the harness";
    let stream = harness.agent.connect(DEBUG_CONTROL).context(failed)?;
    let lines = BufReader::new(stream.try_clone().context(failed)?).lines();
    let mut messages = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
    hear(messages.next().ok_or_else(|| Problem::new(failed))?, board);
    let (states, board) = (board.subscribe(), board.clone());
    std::thread::spawn(move || messages.for_each(|message| hear(message, &board)));
    std::thread::spawn(move || {
        let (mut last_phase, mut was_held) = (DebugPhase::Before, false);
        for state in states {
            let held = state.targets.iter().any(|target| target.stopping > 0);
            if held != std::mem::replace(&mut was_held, held) {
                tell(&stream, &ToDebugged::HoldLimits { held });
            }
            match state.phase {
                same if same == std::mem::replace(&mut last_phase, same) => {}
                DebugPhase::Running => tell(&stream, &ToDebugged::Resume),
                DebugPhase::Failed => tell(&stream, &ToDebugged::Stop),
                _ => {}
            }
        }
    });
    Ok(())
}

fn hear(message: FromDebugged, board: &Board) {
    board.update(|state| match message {
        FromDebugged::HasPage { value } => state.has_page = value,
        FromDebugged::Paused { mut location } if state.phase == DebugPhase::Running => {
            mask::shared().mask_all(&mut location);
            (state.phase, state.location) = (DebugPhase::Paused, location);
        }
        // From code that the test has left running.
        FromDebugged::Paused { .. } => {}
    });
}

/// A harness that has gone fails its test, which says more.
fn tell(mut stream: &UnixStream, message: &ToDebugged) {
    let _ = stream.write_all(format!("{}\n", serde_json::json!(message)).as_bytes());
}
