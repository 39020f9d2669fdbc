//! The state of a debugging session, and who hears of its changes.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use forkspec_model::debug::DebugPhase::{Before, Ended, Failed, Paused, Running};
use forkspec_model::debug::{DebugAddress, DebugState, DebugTarget};

#[derive(Clone)]
pub struct Board(Arc<Mutex<(DebugState, Vec<Sender<DebugState>>)>>);

/// One debugger's part in the counts of its target. Dropping it takes that out again.
pub struct Attachment {
    board: Board,
    target: usize,
    is_stopping: bool,
}

impl Board {
    pub fn new(state: DebugState) -> Self {
        Self(Arc::new(Mutex::new((state, Vec::new()))))
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut DebugState) -> T) -> T {
        let (state, listeners) = &mut *self.0.lock().unwrap();
        let (before, value) = (state.clone(), change(state));
        if *state != before {
            listeners.retain(|listener| listener.send(state.clone()).is_ok());
        }
        value
    }

    /// The present state comes first.
    pub fn subscribe(&self) -> Receiver<DebugState> {
        let ((state, listeners), (sender, states)) = (&mut *self.0.lock().unwrap(), channel());
        let _ = sender.send(state.clone());
        listeners.push(sender);
        states
    }

    /// Ends a stop, if the test is at one.
    pub fn resume(&self) {
        self.update(|state| match state.phase {
            Before | Paused => (state.phase, state.location) = (Running, None),
            Failed => state.phase = Ended,
            Running | Ended => {}
        });
    }

    /// Gives its number.
    pub fn add_target(&self, name: String, address: DebugAddress) -> usize {
        self.update(|state| {
            state.targets.push(DebugTarget { name, address, attached: 0, stopping: 0 });
            state.targets.len() - 1
        })
    }

    pub fn attach(&self, target: usize) -> Attachment {
        self.update(|state| state.targets[target].attached += 1);
        Attachment { board: self.clone(), target, is_stopping: false }
    }
}

impl Attachment {
    pub fn set_stopping(&mut self, is_stopping: bool) {
        let was = std::mem::replace(&mut self.is_stopping, is_stopping);
        self.board.update(|state| {
            let stopping = &mut state.targets[self.target].stopping;
            *stopping = *stopping + u32::from(is_stopping) - u32::from(was);
        });
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.board.update(|state| {
            let target = &mut state.targets[self.target];
            target.attached -= 1;
            target.stopping -= u32::from(self.is_stopping);
        });
    }
}
