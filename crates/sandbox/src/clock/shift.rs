//! How far a fork's clocks are from the kernel's, and have been.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use forkspec_model::{Problem, Result};
use serde::{Deserialize, Serialize};

pub type Nanoseconds = i128;

pub const SECOND: Nanoseconds = 1_000_000_000;
/// The starts of 1971 and 2200. The kernel's times end in 2262.
const RANGE: std::ops::Range<Nanoseconds> = 31_536_000 * SECOND..7_258_118_400 * SECOND;
/// A time that a program gives to a file is stored this many seconds later, so that it isn't taken
/// for one that the kernel has given.
const ASIDE: i64 = 1 << 40;
/// About 24 days. Older files are dated back by whole ones, so that boots agree on their times.
const PERIOD: Nanoseconds = (1 << 21) * SECOND;
/// The start of 1981. Reproducible builds give times before it, and zip files take none before 1980.
const EARLIEST: Nanoseconds = 347_155_200 * SECOND;

#[derive(Debug, Clone, Copy)]
pub enum ClockMove {
    /// As if every process had slept.
    Advance(Duration),
    /// Only the wall clock.
    Set(SystemTime),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    /// From each of these times of the host's on, the fork's wall clock was so far ahead.
    epochs: Vec<(i64, i64)>,
    /// How far the files from before those are dated back, and the time under which none is.
    older_files: (i64, i64),
    /// How far its monotonic clocks are ahead.
    pub slept: i64,
    /// Deadlines that were waited for when the clock was set, each with what it stands for now.
    kept: Vec<(i64, i64)>,
}

impl Shift {
    /// The clock goes on from the latest of the parts, and their files keep their times.
    pub(super) fn begin<'a>(
        start: SystemTime,
        parts: impl Iterator<Item = (&'a Self, SystemTime)>,
    ) -> Result<Self> {
        let (mut shift, mut time) = (Self::default(), in_range(since_1970(start))?);
        // Files from the future defeat browsers' caches, PHP's and make. All go back alike, since
        // their order must hold.
        let now = next_tick();
        let back = if time > now { 0 } else { (now / PERIOD + 2) * PERIOD - time } as i64;
        shift.older_files = (back, EARLIEST.min(time - RANGE.start) as i64);
        for (part, made) in parts {
            let made = since_1970(made);
            shift.epochs.extend(part.epochs.iter().copied().chain([(made as i64, -back)]));
            time = time.max(made + Nanoseconds::from(part.wall()));
        }
        shift.epochs.sort_unstable();
        shift.epochs.dedup();
        shift.turn_to(time, now);
        Ok(shift)
    }

    /// Makes it the time that it was when the host's was `then`.
    pub(super) fn go_on_from(&mut self, then: SystemTime) {
        // Nothing has written a file since the snapshot, so there is no tick to wait for.
        let last_tick = host_time(libc::CLOCK_REALTIME_COARSE);
        self.turn_to(since_1970(then) + Nanoseconds::from(self.wall()), last_tick);
    }

    /// How far the wall clock is ahead.
    pub fn wall(&self) -> i64 {
        self.epochs.last().map_or(0, |&(_, ahead)| ahead)
    }

    /// All of the fork stands still.
    pub fn moved(&self, step: ClockMove) -> Result<Self> {
        let (mut shift, now) = (self.clone(), next_tick());
        let before = now + Nanoseconds::from(self.wall());
        let after = in_range(match step {
            ClockMove::Advance(time) => before + time.as_nanos() as Nanoseconds,
            ClockMove::Set(time) => since_1970(time),
        })?;
        let distance = (after - before) as i64;
        match step {
            ClockMove::Set(_) => {
                shift.kept.iter_mut().for_each(|(_, now)| *now = now.saturating_add(distance));
            }
            ClockMove::Advance(_) if Nanoseconds::from(self.slept) + after - before < RANGE.end => {
                shift.slept += distance;
            }
            ClockMove::Advance(_) => {
                return Err(Problem::new("the clock can't be advanced by over 230 years in all"));
            }
        }
        shift.turn_to(after, now);
        Ok(shift)
    }

    fn turn_to(&mut self, time: Nanoseconds, host: Nanoseconds) {
        self.epochs.push((host as i64, (time - host) as i64));
    }

    /// Notes a wall-clock deadline that is waited for while the clock is set `distance` ahead.
    pub(super) fn keep(&mut self, deadline: Nanoseconds, distance: i64) {
        if let Ok(deadline) = i64::try_from(deadline)
            && self.kept.iter().all(|(known, _)| *known != deadline)
        {
            self.kept.push((deadline, deadline.saturating_add(distance)));
        }
    }

    /// A wall-clock deadline by the host's clock, whose time is `now`.
    pub(super) fn for_kernel(&mut self, deadline: Nanoseconds, now: Nanoseconds) -> Nanoseconds {
        let wall = Nanoseconds::from(self.wall());
        let place = self.kept.iter().position(|&(known, _)| Nanoseconds::from(known) == deadline);
        let Some(place) = place else { return deadline - wall };
        let due = Nanoseconds::from(self.kept[place].1) - wall;
        // Whoever waits for it after that has looked at the clock, and means that time of day.
        if due <= now {
            self.kept.swap_remove(place);
        }
        due
    }

    /// A file's time as programs are to see it, when the host's is `now`.
    pub(super) fn shown(&self, [seconds, nanoseconds]: [i64; 2], now: Nanoseconds) -> [i64; 2] {
        if seconds >= ASIDE / 2 {
            return [seconds - ASIDE, nanoseconds];
        }
        let stamp = join([seconds, nanoseconds]);
        // A program gave it that time before the fork had a clock.
        if stamp > now {
            return [seconds, nanoseconds];
        }
        let begun = self.epochs.partition_point(|&(from, _)| Nanoseconds::from(from) <= stamp);
        let [back, earliest] = <[i64; 2]>::from(self.older_files).map(Nanoseconds::from);
        split(match self.epochs[..begun].last() {
            Some(&(_, ahead)) => stamp + Nanoseconds::from(ahead),
            None => (stamp - back).max(stamp.min(earliest)),
        })
    }
}

/// The seconds to store, for a time that a program gives to a file.
pub(super) fn stored(seconds: i64) -> i64 {
    seconds.saturating_add(ASIDE)
}

fn in_range(time: Nanoseconds) -> Result<Nanoseconds> {
    let outside = || Problem::new("the clock must stay within the years 1971 to 2199");
    RANGE.contains(&time).then_some(time).ok_or_else(outside)
}

/// The kernel stamps files with the time of its last tick. This waits for one that lies after
/// every stamp so far, and gives its time.
fn next_tick() -> Nanoseconds {
    let now = host_now();
    loop {
        match host_time(libc::CLOCK_REALTIME_COARSE) {
            // The second case is a host whose clock has just been set back.
            tick if tick > now || tick < now - SECOND => return tick,
            _ => std::thread::sleep(Duration::from_micros(500)),
        }
    }
}

pub fn host_now() -> Nanoseconds {
    host_time(libc::CLOCK_REALTIME)
}

fn host_time(clock: libc::clockid_t) -> Nanoseconds {
    forkspec_agent::clock::real(clock).as_nanos() as Nanoseconds
}

pub fn since_1970(time: SystemTime) -> Nanoseconds {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as Nanoseconds
}

/// From a `struct timespec`.
pub(super) fn join([seconds, nanoseconds]: [i64; 2]) -> Nanoseconds {
    Nanoseconds::from(seconds) * SECOND + Nanoseconds::from(nanoseconds)
}

pub(super) fn split(time: Nanoseconds) -> [i64; 2] {
    [time.div_euclid(SECOND).min(i64::MAX.into()) as i64, time.rem_euclid(SECOND) as i64]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const S: i64 = SECOND as i64;

    fn shift() -> Shift {
        Shift { epochs: vec![(100 * S, 50 * S), (200 * S, -70 * S)], ..Shift::default() }
    }

    #[test]
    fn a_file_has_the_time_that_the_fork_had_when_it_was_written() {
        let shown = [99, 100, 199, 200, 300].map(|it| shift().shown([it, 7], 300 * SECOND));
        assert_eq!(shown, [[99, 7], [150, 7], [249, 7], [130, 7], [300, 7]]);
    }

    #[test]
    fn older_files_keep_their_order_and_none_lies_after_an_early_start() {
        let (now, start) = ((host_now() / SECOND) as i64, 1_000_000_000);
        let shown = |start: i64, stamp| {
            let start = UNIX_EPOCH + Duration::from_secs(start as u64);
            Shift::begin(start, [].into_iter()).unwrap().shown([stamp, 0], host_now())[0]
        };
        let [first, second, placeholder] = [now - 11, now - 10, 1].map(|it| shown(start, it));
        assert!(second < start && (second - first, placeholder) == (1, 1));
        assert_eq!(shown(now + 1000, now - 10), now - 10);
    }

    proptest! {
        #[test]
        fn a_time_that_is_given_to_a_file_comes_back(seconds in -1000i64..1000, rest in 0..S) {
            prop_assert_eq!(shift().shown([stored(seconds), rest], 300 * SECOND), [seconds, rest]);
        }
    }

    #[test]
    fn a_deadline_keeps_its_length_until_it_has_passed() {
        let (mut shift, deadline) = (shift(), 260 * SECOND);
        shift.keep(deadline, -120 * S);
        let due = [205, 211, 212].map(|now| shift.for_kernel(deadline, now * SECOND) / SECOND);
        assert_eq!(due, [210, 210, 330]);
    }

    #[test]
    fn only_an_advance_counts_as_sleep_and_no_move_leaves_the_range() {
        let (day, year) = (Duration::from_secs(86_400), Duration::from_secs(31_557_600));
        let ahead = Shift::default().moved(ClockMove::Advance(day)).unwrap();
        assert_eq!([ahead.wall(), ahead.slept], [86_400 * S; 2]);
        let back = ahead.moved(ClockMove::Set(UNIX_EPOCH + year * 2)).unwrap();
        assert!(back.wall() < 0 && back.slept == ahead.slept);
        assert!(back.moved(ClockMove::Set(UNIX_EPOCH)).is_err());
        assert!(back.moved(ClockMove::Advance(year * 229)).is_err());
        let far = back.moved(ClockMove::Advance(year * 200)).unwrap();
        let again = far.moved(ClockMove::Set(UNIX_EPOCH + year * 2)).unwrap();
        assert!(again.moved(ClockMove::Advance(year * 200)).is_err());
    }
}
