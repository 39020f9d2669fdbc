//! A `signalfd` is ready only for a thread that has one of its signals pending. If any other thread
//! looks at an `epoll` set that holds one, the set forgets that it is ready.

use std::io;

use crate::kernel_state::inspect::{OpenHandles, hex_field};
use crate::system::{apart, call};

pub const LINK: &str = "anon_inode:[signalfd]";

/// A set with one signal of each `signalfd`.
pub fn signals(handles: &OpenHandles) -> io::Result<u64> {
    handles.slots(LINK).try_fold(0, |all, slot| {
        let set = hex_field(&handles.processes.fdinfo(slot)?, "sigmask")?;
        Ok(all | (set & set.wrapping_neg()))
    })
}

/// Runs a step on a thread to which each looks ready. The set's owner looks again for itself.
pub fn as_if_ready<T: Send>(
    signals: u64,
    step: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    if signals == 0 { step() } else { apart(|| hold(signals).and_then(|()| step())) }
}

/// Leaves the signals blocked and pending for this thread, until it ends.
pub fn hold(signals: u64) -> io::Result<()> {
    let block = [libc::SIG_BLOCK as usize, &raw const signals as usize, 0, size_of_val(&signals)];
    let thread = rustix::thread::gettid().as_raw_nonzero().get() as usize;
    // SAFETY: the set has the size that is given, and no handler runs for a blocked signal.
    unsafe {
        call(libc::SYS_rt_sigprocmask, block)?;
        for signal in (1..=64).filter(|signal| (signals >> (signal - 1)) & 1 != 0) {
            call(libc::SYS_tgkill, [std::process::id() as usize, thread, signal])?;
        }
    }
    Ok(())
}
