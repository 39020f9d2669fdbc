//! Moves a fork's clock for a test.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use forkspec_model::Result;
use forkspec_sandbox::{ClockMove, Fork};

/// The longest wait for the processes to come to rest, before a move and after it.
const SETTLING: Duration = Duration::from_millis(250);
/// Far past the last time that a fork accepts.
const LONGEST_MS: f64 = 1e14;

/// What has just been set off gets to start its timers first, and what the move sets off to end.
pub fn make(fork: &Fork, step: ClockMove) -> Result<()> {
    let settle = || {
        let (start, containers) = (Instant::now(), fork.containers());
        let is_busy = || containers.iter().any(|it| it.agent.is_busy() == Ok(true));
        while start.elapsed() < SETTLING && is_busy() {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    settle();
    fork.move_clock(step)?;
    settle();
    fork.clock_fault().map_or(Ok(()), Err)
}

pub fn length(ms: f64) -> Duration {
    let ms = ms.clamp(0.0, LONGEST_MS);
    Duration::from_millis(ms as u64) + Duration::from_nanos((ms.fract() * 1e6) as u64)
}

pub fn time_at(ms_since_1970: f64) -> SystemTime {
    UNIX_EPOCH + length(ms_since_1970)
}
