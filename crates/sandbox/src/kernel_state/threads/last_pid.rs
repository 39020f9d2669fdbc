//! The last process id that a container gave out. A restored one would start again from the lowest,
//! and new processes would pass for the dead ones in old pid files and names.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::kernel_state::inspect::{Processes, enter};
use crate::system::checked;

const STACK_BYTES: usize = 64 << 10;

struct Errand {
    setting: File,
    wanted: Option<i32>,
    /// The id that the process on the errand got.
    own: i32,
}

pub fn capture(processes: &Processes) -> io::Result<i32> {
    visit(processes, None).map(|own| own - 1)
}

pub fn repair(last: i32, processes: &Processes) -> io::Result<()> {
    visit(processes, Some(last)).map(drop)
}

/// The setting is that of its writer's namespace, so a process goes there for a moment. Unless it
/// has another id to set, it gives its own back.
fn visit(processes: &Processes, wanted: Option<i32>) -> io::Result<i32> {
    extern "C" fn run(errand: *mut c_void) -> c_int {
        // SAFETY: the errand's owner waits until this process has ended.
        let errand = unsafe { &mut *errand.cast::<Errand>() };
        errand.own = rustix::process::getpid().as_raw_nonzero().get();
        let last = errand.wanted.unwrap_or(errand.own - 1);
        errand.setting.write_all_at(last.to_string().as_bytes(), 0).is_err().into()
    }
    let setting = File::options().write(true).open("/proc/sys/kernel/ns_last_pid")?;
    enter::namespace(processes, "pid", || {
        let (mut errand, mut status) = (Errand { setting, wanted, own: 0 }, 0);
        let mut stack = vec![0u128; STACK_BYTES / 16];
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::CLONE_FILES | libc::CLONE_FS;
        // SAFETY: this thread stands still while the child runs in its place, on a stack of its own.
        unsafe {
            let top = stack.as_mut_ptr_range().end.cast();
            let child = checked(libc::clone(run, top, flags, (&raw mut errand).cast()))?;
            checked(libc::waitpid(child, &mut status, libc::__WALL))?;
        }
        if status == 0 { Ok(errand.own) } else { Err(io::Error::other("the kernel refuses it")) }
    })
}
