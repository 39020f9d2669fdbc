//! Asks a service to stop, as `docker stop` does.
//!
//! The kernel drops a signal that PID 1 has no handler for, and Docker then waits out the whole
//! grace period to kill it. A tracer sees such a signal, so here that wait is skipped. Node is the
//! usual case: its own handler only raises the signal again.

use std::time::{Duration, Instant};

use super::lifecycle::Lifecycle;
use crate::system::apart;
use crate::system::ptrace::order;
use crate::system::status::{heeds, status_of};

const LOOK_INTERVAL: Duration = Duration::from_millis(2);
/// In the order of their numbers.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT \
    CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// `name` is as in a Dockerfile's STOPSIGNAL.
fn number(name: &str) -> i32 {
    let name = name.to_uppercase();
    let name = name.trim_start_matches("SIG");
    let from = |start, base: i32| Some(base + name.strip_prefix(start)?.parse().unwrap_or(0));
    let named = NAMES.split(' ').zip(1..).find(|(known, _)| *known == name).map(|(_, it)| it);
    let found = named.or(from("RTMIN", 34)).or(from("RTMAX", 64)).or(name.parse().ok());
    found.filter(|number| (1..=64).contains(number)).unwrap_or(libc::SIGTERM)
}

/// Returns when PID 1 has ended, or nothing more is to be had from waiting.
pub fn ask(lifecycle: &Lifecycle, signal: &str, grace: Duration) {
    let (signal, start, init) = (number(signal), Instant::now(), lifecycle.init());
    let trace = |request, data| order(request as usize, init.pid, data);
    // The end of the thread lets go of the process.
    apart(|| {
        // Under a fork's own clock it has a tracer already.
        let was_dropped = lifecycle.keeper.watch_for(signal);
        let is_traced = !init.has_ended() && trace(libc::PTRACE_SEIZE, 0).is_ok();
        init.signal(signal);
        while !init.has_ended() && !was_dropped() && start.elapsed() < grace {
            match is_traced.then(|| init.next_stop()).flatten() {
                Some(got) if got == signal && !heeds(&status_of(init.pid), signal) => return,
                // A higher number tells of a stop, and is no signal to pass on.
                Some(got) => _ = trace(libc::PTRACE_CONT, if got > 64 { 0 } else { got }),
                None => std::thread::sleep(LOOK_INTERVAL),
            }
        }
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_each_way_to_name_a_signal() {
        let names = ["SIGINT", "winch", "9", "SIGRTMIN+3", "RTMAX-1", "SIGSYS", "what", "99"];
        assert_eq!(names.map(super::number), [2, libc::SIGWINCH, 9, 37, 63, libc::SIGSYS, 15, 15]);
    }
}
