//! A translated call passes between its thread and the tracer up to four times. Each pass is slow
//! if it waits for a turn on a busy processor, or wakes an idle one.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::system::call;

/// Has this thread go before all ordinary ones. Says whether the host allows that.
pub fn take_precedence() -> bool {
    let lowest: libc::c_int = 1;
    let arguments = [0, libc::SCHED_FIFO as usize, &raw const lowest as usize];
    // SAFETY: the call reads one number, which outlives it.
    unsafe { call(libc::SYS_sched_setscheduler, arguments) }.is_ok()
}

/// `resume` wakes a thread, which then follows this one on its processor. It takes precedence, so
/// the other has its own processors back before it runs.
pub fn on_this_processor<T>(thread: i32, resume: impl FnOnce() -> T) -> T {
    let (thread, processor, mut only) = (Pid::from_raw(thread), sched_getcpu(), CpuSet::new());
    let own = sched_getaffinity(thread).ok();
    let Some(own) = own.filter(|own| processor < CpuSet::MAX_CPU && own.is_set(processor)) else {
        return resume();
    };
    only.set(processor);
    let _ = sched_setaffinity(thread, &only);
    let result = resume();
    let _ = sched_setaffinity(thread, &own);
    result
}
