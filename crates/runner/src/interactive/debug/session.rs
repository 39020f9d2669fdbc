//! A test that is being debugged, in its fork.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use forkspec_model::debug::{DebugPhase, DebugState};
use forkspec_model::event::Failure;
use forkspec_model::suite::TestDefinition;
use forkspec_model::{Logged, Result};
use forkspec_secret::mask::{self, Place};

use super::board::Board;
use super::control;
use crate::fork::{Attempt, RunningFork, Stack, TestFork};

pub struct DebugSession {
    /// The debug page's, with its token.
    pub url: String,
    pub(super) board: Board,
    fork: RunningFork,
    test: TestDefinition,
    /// How much of the harness's output has been handed on.
    shown: Mutex<u64>,
}

impl DebugSession {
    pub(super) fn new(fork: RunningFork, test: TestDefinition) -> Result<Self> {
        let name = mask::shared().mask(&test.name, Place::Name);
        let mut location = test.location.clone();
        mask::shared().mask_all(&mut location);
        let board = Board::new(DebugState {
            test: name,
            phase: DebugPhase::Before,
            location,
            failure: None,
            has_page: false,
            targets: Vec::new(),
        });
        fork.start_debugging(&test)?;
        control::connect(&fork.harness(), &board)?;
        let shown = fork.harness().agent.status()?.written.into();
        Ok(Self { url: String::new(), board, fork, test, shown })
    }

    pub(super) fn stack(&self) -> Arc<Stack> {
        Arc::clone(&self.fork)
    }

    /// The present state, and each that follows.
    pub fn states(&self) -> Receiver<DebugState> {
        self.board.subscribe()
    }

    /// Ends a stop, if the test is at one.
    pub fn resume(&self) {
        self.board.resume();
    }

    /// Waits for the first stop to end, and runs the test with no time limit of its own.
    pub fn run(&self) -> Attempt {
        self.states().iter().find(|state| state.phase != DebugPhase::Before);
        let test = TestDefinition { timeout_ms: Some(u32::MAX), ..self.test.clone() };
        self.fork.run(&test, &mut |_| ())
    }

    /// A failure, which must be masked, is one more stop.
    pub fn conclude(&self, failure: Option<&Failure>) {
        self.board.update(|state| {
            state.phase = failure.map_or(DebugPhase::Ended, |_| DebugPhase::Failed);
            state.failure = failure.map(|it| it.message.clone());
            state.location = failure.and_then(|it| it.location.clone());
        });
    }

    /// The whole lines that the test has printed since the last call.
    pub fn take_output(&self) -> String {
        let mut shown = self.shown.lock().unwrap();
        let output = self.fork.harness().agent.output(*shown).or_log("no output is shown");
        output.map_or_else(String::new, |output| {
            *shown = output.next_line;
            output.text.split_inclusive('\n').filter(|line| line.ends_with('\n')).collect()
        })
    }
}
