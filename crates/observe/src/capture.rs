//! Reads a fork's packets in the background, within a budget.

use std::os::fd::AsFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use forkspec_host::settings::NO_TRAFFIC;
use forkspec_model::Logged;
use forkspec_sandbox::{Container, Fork, Tap};
use forkspec_traffic::{Connections, Mark, Network, Reader};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// The kernel notes each packet's time, so they can wait, and be read many at once.
const PAUSE: Duration = Duration::from_millis(10);
const IDLE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
const LARGEST_PACKET: usize = 128 << 10;
/// How much is read after each mark. A packet costs at least `PACKET_COST`.
const BUDGET: usize = 256 << 20;
const PACKET_COST: usize = 1 << 10;

const OVER_BUDGET: &str = "reading stopped after 256 MiB or 262,144 packets";
const TOO_FAST: &str = "some packets came faster than they could be read";
const NO_TAP: &str = "the kernel gave no copy of the packets, which takes CONFIG_PACKET";
const READER_FAILED: &str = "a packet could not be read";

/// Nothing that goes wrong in it reaches a test. It becomes a gap in the traffic.
pub struct Capture(Arc<Mutex<State>>);

struct State {
    taps: Vec<(Network, Arc<Tap>)>,
    /// The containers whose loopbacks have been tried, from the first on.
    tried: usize,
    has_failed_tap: bool,
    reader: Reader,
    spent: usize,
    buffer: Vec<u8>,
    /// Set when the fork has gone.
    is_over: bool,
}

impl Capture {
    /// Nothing if it is turned off.
    pub fn start(fork: &Fork, harness: &Container, inherited: &Connections) -> Option<Self> {
        if NO_TRAFFIC.is_set() {
            return None;
        }
        let (taps, tried, has_failed_tap, spent, is_over) = Default::default();
        let (reader, buffer) = (Reader::new(inherited), vec![0; LARGEST_PACKET]);
        let mut state = State { taps, tried, has_failed_tap, reader, spent, buffer, is_over };
        state.add(None, fork.tap_bridge());
        let capture = Self(Arc::new(state.into()));
        capture.follow(fork, harness);
        let state = capture.0.clone();
        std::thread::spawn(move || read_on(&state));
        Some(capture)
    }

    /// Taps the loopbacks of the services that are new.
    pub fn follow(&self, fork: &Fork, harness: &Container) {
        let mut state = self.0.lock().unwrap();
        for (place, container) in fork.containers().iter().enumerate().skip(state.tried) {
            state.tried = place + 1;
            if container.name() != harness.name()
                && let Some(tap) = Fork::tap_loopback(container)
            {
                state.add(Some(place), tap);
            }
        }
    }

    /// Stands for this moment. What follows has a new budget.
    pub fn mark(&self) -> Mark {
        let mut state = self.drained();
        if std::mem::take(&mut state.spent) >= BUDGET {
            state.set_open(true);
        }
        let mark = state.reader.mark();
        if state.has_failed_tap {
            state.reader.miss(NO_TAP);
        }
        mark
    }

    /// The reader has had every packet that has passed so far.
    pub fn look<T>(&self, look: impl FnOnce(&mut Reader) -> T) -> T {
        look(&mut self.drained().reader)
    }

    fn drained(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap();
        state.drain();
        state
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.0.lock().unwrap().is_over = true;
    }
}

/// It also closes the taps, for which nobody should wait.
fn read_on(state: &Mutex<State>) {
    loop {
        let taps = {
            let mut state = state.lock().unwrap();
            if state.is_over {
                let taps = std::mem::take(&mut state.taps);
                return drop((state, taps));
            }
            state.drain();
            Vec::from_iter(state.taps.iter().map(|(_, tap)| tap.clone()))
        };
        let fds = taps.iter().map(|tap| PollFd::from_borrowed_fd(tap.as_fd(), PollFlags::IN));
        if poll(&mut Vec::from_iter(fds), Some(&IDLE)) != Ok(0) {
            std::thread::sleep(PAUSE);
        }
    }
}

impl State {
    fn add(&mut self, network: Network, tap: std::io::Result<Tap>) {
        match tap.or_log("some traffic is not read") {
            Some(tap) => self.taps.push((network, tap.into())),
            None => {
                self.has_failed_tap = true;
                self.reader.miss(NO_TAP);
            }
        }
    }

    fn set_open(&self, is_open: bool) {
        for (_, tap) in &self.taps {
            tap.set_open(is_open).or_log("could not open or shut a tap");
        }
    }

    fn drain(&mut self) {
        let had_budget = self.spent < BUDGET;
        for (network, tap) in &self.taps {
            while let Ok(Some((packet, at))) = tap.receive(&mut self.buffer) {
                if self.spent >= BUDGET {
                    continue;
                }
                self.spent += packet.len().max(PACKET_COST);
                if catch_unwind(AssertUnwindSafe(|| self.reader.read(*network, packet, at)))
                    .is_err()
                {
                    self.reader.start_over(READER_FAILED);
                }
                if self.spent >= BUDGET {
                    self.set_open(false);
                }
            }
            if !matches!(tap.dropped(), Ok(0)) {
                self.reader.miss(TOO_FAST);
            }
        }
        if had_budget && self.spent >= BUDGET {
            self.reader.start_over(OVER_BUDGET);
        }
    }
}
