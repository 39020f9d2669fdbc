//! Which services the boot starts again. Many a compose file has an app that crashes until its
//! database is up, and counts on `restart` for that.

use std::time::{Duration, Instant};

use forkspec_model::lifecycle::Restart;
use forkspec_sandbox::Exit;

/// Once no other service is starting, waiting mends nothing, and the crash should be shown soon.
const SPARE: u32 = 3;
const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// Those of one service.
#[derive(Default)]
pub struct Restarts {
    pub count: u32,
    spent: u32,
    due: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Wait,
    Restart,
    GiveUp,
}

impl Restarts {
    /// Asked again and again while the service lies dead.
    pub fn judge(
        &mut self,
        policy: Option<Restart>,
        exit: Exit,
        are_others_starting: bool,
        now: Instant,
    ) -> Verdict {
        let applies = |Restart { always, most }: Restart| {
            (always || exit != Exit::Code(0)) && most.is_none_or(|most| self.count < most)
        };
        if are_others_starting {
            self.spent = 0;
        }
        if !policy.is_some_and(applies) || self.spent >= SPARE {
            return Verdict::GiveUp;
        }
        let delay = (FIRST_DELAY * (1 << self.count.min(8))).min(LONGEST_DELAY);
        if *self.due.get_or_insert(now + delay) > now {
            return Verdict::Wait;
        }
        (self.count, self.spent, self.due) = (self.count + 1, self.spent + 1, None);
        Verdict::Restart
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often a service that always ends is started again, in at most 50 turns.
    fn count(always: bool, most: Option<u32>, code: i32, others_until: u32) -> u32 {
        let (mut restarts, start) = (Restarts::default(), Instant::now());
        for turn in 0..50 {
            let (policy, now) = (Some(Restart { always, most }), start + LONGEST_DELAY * turn);
            if restarts.judge(policy, Exit::Code(code), turn < others_until, now) == Verdict::GiveUp
            {
                break;
            }
        }
        restarts.count
    }

    #[test]
    fn a_service_is_started_again_while_others_start_and_a_few_times_more() {
        assert_eq!(count(false, None, 1, 0), SPARE);
        assert_eq!(count(false, None, 1, 21), 10 + SPARE);
        assert_eq!(count(false, Some(2), 1, 50), 2);
        assert_eq!((count(false, None, 0, 50), count(true, None, 0, 0)), (0, SPARE));
        let verdict = Restarts::default().judge(None, Exit::Code(1), true, Instant::now());
        assert_eq!(verdict, Verdict::GiveUp);
    }
}
