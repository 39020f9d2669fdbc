//! A round's ties to its watch.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use forkspec_host::milliseconds;
use forkspec_host::settings::{WATCH_BROKEN, WATCH_EDIT, WATCH_PACE};
use forkspec_model::run::{End, RunEvent, Step, Timing};

/// A provisional answer takes about as long as a service's start and a test. It would save little
/// of a run that is quicker than this, and put off its result.
const QUICK: Duration = Duration::from_secs(8);

pub struct Round {
    /// What has changed since the last round that ran its tests.
    pub edited: Vec<PathBuf>,
    broken: File,
    /// Has the time from the boot to the end of the last round that booted, in milliseconds.
    pace: File,
    boot_began: Option<Instant>,
}

impl Round {
    /// To be called while the host's /proc is there.
    pub fn of_this_process() -> Option<Self> {
        let open = |path| File::options().read(true).write(true).open(path).ok();
        let (broken, pace) = (open(WATCH_BROKEN.get()?)?, open(WATCH_PACE.get()?)?);
        let edited = WATCH_EDIT.text().and_then(|paths| serde_json::from_str(&paths).ok());
        Some(Self { edited: edited.unwrap_or_default(), broken, pace, boot_began: None })
    }

    /// Whether the exact run is known to be too quick for a provisional answer to pay.
    pub fn is_quick(&self) -> bool {
        let mut bytes = [0; 8];
        self.pace.read_exact_at(&mut bytes, 0).is_ok()
            && u64::from_ne_bytes(bytes) < milliseconds(QUICK)
    }

    pub fn event(&mut self, event: &RunEvent) {
        match (event, self.boot_began) {
            (RunEvent::Provisional(answer), _) if answer.is_broken => _ = self.broken.set_len(1),
            (RunEvent::Timed(Timing { step: Step::Boot, duration_ms }), None) => {
                self.boot_began = Instant::now().checked_sub(Duration::from_millis(*duration_ms));
            }
            (RunEvent::Finished { end: End::Completed, .. }, Some(began)) => {
                let _ = self.pace.write_all_at(&milliseconds(began.elapsed()).to_ne_bytes(), 0);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_round_that_booted_says_whether_the_next_is_quick() {
        let (broken, pace) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        let mut round = Round { edited: Vec::new(), broken, pace, boot_began: None };
        assert!(!round.is_quick());
        let mut after = |step, duration_ms, end| {
            round.boot_began = None;
            round.event(&RunEvent::Timed(Timing { step, duration_ms }));
            round.event(&RunEvent::Finished { end, duration_ms });
            round.is_quick()
        };
        assert!(after(Step::Boot, 1, End::Completed));
        assert!(!after(Step::Boot, 8000, End::Completed));
        assert!(!after(Step::Restore, 1, End::Completed));
        assert!(!after(Step::Boot, 1, End::Interrupted));
        assert!(after(Step::Boot, 1, End::Completed));
    }
}
