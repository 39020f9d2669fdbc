//! Makes a process of a frozen container run a system call, for what only it can read or set.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::processes::Processes;
use crate::system::ptrace::{
    ALIGNMENT, AT_SYSTEM_CALL, ERESTART_RESTARTBLOCK, INSTRUCTION, Registers, order,
};
use crate::system::status::unreadable;
use crate::system::{ProcMapping, call, checked};

const GETSIGMASK: usize = 0x420a;
const SETSIGMASK: usize = 0x420b;
const SUSPEND_SECCOMP: i32 = 1 << 21;

/// Holds every thread of a container, so that one can run while the others don't.
pub struct Tracer<'a> {
    pub processes: &'a Processes,
    threads: Vec<i32>,
}

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(i64),
    /// The call gets the address of a copy.
    Bytes(&'a [u8]),
}

/// A thread on loan: its process's first, unless another is chosen.
pub struct LentThread {
    pid: i32,
    memory: File,
    instruction: u64,
    /// Writable memory, whose bytes are put back after each call.
    scratch: u64,
}

impl<'a> Tracer<'a> {
    /// The container is frozen before and after.
    pub fn hold<T>(
        processes: &'a Processes,
        step: impl FnOnce(&Self) -> io::Result<T>,
    ) -> io::Result<T> {
        let (cgroup, mut tracer) = (&processes.cgroup, Self { processes, threads: Vec::new() });
        let options = libc::PTRACE_O_TRACESYSGOOD | SUSPEND_SECCOMP;
        for thread in cgroup.read("cgroup.threads")?.lines() {
            let thread = thread.parse().map_err(io::Error::other)?;
            order(libc::PTRACE_SEIZE as usize, thread, options)?;
            tracer.threads.push(thread);
            order(libc::PTRACE_INTERRUPT as usize, thread, 0)?;
        }
        tracer.threads.iter().try_for_each(|&thread| wait(thread).map(drop))?;
        cgroup.set_frozen(false)?;
        let outcome = step(&tracer);
        cgroup.set_frozen(true)?;
        drop(tracer);
        cgroup.wait_until_frozen().and(outcome)
    }

    /// Whether a thread is in a call that the kernel would resume from notes of its own, which
    /// don't outlast a dump.
    pub fn awaits_resumption(&self, thread: i32) -> io::Result<bool> {
        Ok(Registers::of(thread)?.result() == ERESTART_RESTARTBLOCK)
    }

    /// Has a thread make a call in place of the one that it is in, which returns to `next`.
    pub fn redirect(
        &self,
        thread: i32,
        next: u64,
        number: i64,
        arguments: &[u64],
    ) -> io::Result<()> {
        let mut registers = Registers::of(thread)?;
        registers.aim(next - INSTRUCTION.len() as u64, number, arguments);
        registers.put(thread)
    }

    pub fn caller(&self, id: i32) -> io::Result<LentThread> {
        let process = self.processes.get(id)?;
        let (maps, memory) = (process.read("maps")?, process.memory()?);
        let find = |test: fn(&ProcMapping) -> bool| {
            maps.lines().filter_map(ProcMapping::parse).find(test).ok_or_else(unreadable)
        };
        // The kernel's own code in each process falls back on system calls.
        let vdso = find(|mapping| mapping.name == "[vdso]")?;
        let mut code = vec![0; (vdso.end - vdso.start) as usize];
        memory.read_exact_at(&mut code, vdso.start)?;
        let mut places = (0..code.len()).step_by(ALIGNMENT);
        let place = places.find(|&place| code[place..].starts_with(INSTRUCTION));
        Ok(LentThread {
            pid: process.pid,
            instruction: vdso.start + place.ok_or_else(unreadable)? as u64,
            scratch: find(|mapping| mapping.rights == "rw-p")?.start,
            memory,
        })
    }
}

impl Drop for Tracer<'_> {
    fn drop(&mut self) {
        for &thread in &self.threads {
            // One that has been killed is its parent's to reap only once it has been waited for.
            if order(libc::PTRACE_DETACH as usize, thread, 0).is_err() {
                let _ = wait(thread).and_then(|_| order(libc::PTRACE_DETACH as usize, thread, 0));
            }
        }
    }
}

impl LentThread {
    pub fn on_thread(self, pid: i32) -> Self {
        Self { pid, ..self }
    }

    /// Where a call finds its [`Argument::Bytes`].
    pub fn place_of_bytes(&self) -> u64 {
        self.scratch
    }

    /// The inner result is the call's own. It must not block, and all bytes share one place.
    pub fn call(&self, number: i64, given: &[Argument]) -> io::Result<io::Result<i64>> {
        self.exchange(number, given).map(|(result, _)| result)
    }

    /// Gives the bytes as a call that succeeds has left them.
    pub fn ask(&self, number: i64, given: &[Argument]) -> io::Result<Vec<u8>> {
        self.exchange(number, given).and_then(|(result, bytes)| result.and(Ok(bytes)))
    }

    fn exchange(&self, number: i64, given: &[Argument]) -> io::Result<(io::Result<i64>, Vec<u8>)> {
        let mut bytes: &[u8] = &[];
        let word = |argument| match argument {
            Argument::Number(number) => number as u64,
            Argument::Bytes(own) => {
                bytes = own;
                self.scratch
            }
        };
        let arguments: Vec<_> = given.iter().copied().map(word).collect();
        let (mut old_bytes, mut old_mask) = (vec![0; bytes.len()], 0);
        self.memory.read_exact_at(&mut old_bytes, self.scratch)?;
        self.signal_mask(GETSIGMASK, &mut old_mask)?;
        let old_registers = Registers::of(self.pid)?;

        let (mut registers, mut all_signals) = (old_registers, u64::MAX);
        registers.aim(self.instruction, number, &arguments);
        self.memory.write_all_at(bytes, self.scratch)?;
        self.signal_mask(SETSIGMASK, &mut all_signals)?;
        registers.put(self.pid)?;
        self.run_one_call()?;
        let (result, mut answer) = (Registers::of(self.pid)?.result(), vec![0; bytes.len()]);
        self.memory.read_exact_at(&mut answer, self.scratch)?;

        old_registers.put(self.pid)?;
        self.signal_mask(SETSIGMASK, &mut old_mask)?;
        self.memory.write_all_at(&old_bytes, self.scratch)?;
        let result = match result {
            error @ ..0 => Err(io::Error::from_raw_os_error(-error as i32)),
            result => Ok(result),
        };
        Ok((result, answer))
    }

    fn run_one_call(&self) -> io::Result<()> {
        // The thread stops on its way in and on its way out.
        let (mut stops, mut signal) = (0, 0);
        while stops < 2 {
            order(libc::PTRACE_SYSCALL as usize, self.pid, std::mem::take(&mut signal))?;
            match wait(self.pid)? {
                AT_SYSTEM_CALL => stops += 1,
                // It can't be blocked. The process stops once it is let go.
                libc::SIGSTOP => signal = libc::SIGSTOP,
                event if event >> 8 == libc::PTRACE_EVENT_STOP => {}
                other => return Err(io::Error::other(format!("a process got signal {other}"))),
            }
        }
        Ok(())
    }

    fn signal_mask(&self, request: usize, mask: &mut u64) -> io::Result<()> {
        let mask = std::ptr::from_mut(mask) as usize;
        // SAFETY: the mask has the size that is given.
        unsafe { call(libc::SYS_ptrace, [request, self.pid as usize, 8, mask]) }.map(drop)
    }
}

/// Gives the signal that stopped it, with any event above its eight bits.
fn wait(thread: i32) -> io::Result<i32> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    while let Err(error) = checked(unsafe { libc::waitpid(thread, &mut status, libc::__WALL) }) {
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    match libc::WIFSTOPPED(status) {
        true => Ok(status >> 8),
        false => Err(io::Error::other("a process has ended")),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::process::{Command, Stdio};

    use super::*;
    use crate::system::Cgroup;

    /// It needs no toolbox, so a guest of another processor can run it.
    #[test]
    fn a_waiting_process_makes_a_call_and_then_goes_on_waiting() {
        let name = format!("forkspec-tracer-{}", std::process::id());
        let cgroup = Cgroup::create(Cgroup::current().unwrap().path.join(name)).unwrap();
        let mut cat = Command::new("sh")
            .args(["-c", r#"echo $$ > "$0/cgroup.procs" && exec unshare --pid --fork cat"#])
            .arg(&cgroup.path)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut echo = |byte: u8| {
            let mut heard = [0];
            cat.stdin.as_mut().unwrap().write_all(&[byte]).unwrap();
            cat.stdout.as_mut().unwrap().read_exact(&mut heard).unwrap();
            assert_eq!(heard, [byte]);
        };
        echo(1);
        cgroup.set_frozen(true).and_then(|()| cgroup.wait_until_frozen()).unwrap();
        let processes = Processes::of(&cgroup).unwrap();
        let process = processes.get(1).unwrap();
        let calls = |tracer: &Tracer| {
            let caller = tracer.caller(1)?;
            assert_eq!(caller.call(libc::SYS_getpid, &[])??, 1);
            caller.call(libc::SYS_chdir, &[Argument::Bytes(b"/proc\0")])??;
            caller.call(libc::SYS_close, &[Argument::Number(999)])
        };
        let closed = Tracer::hold(&processes, calls).unwrap();
        assert_eq!(closed.unwrap_err().raw_os_error(), Some(libc::EBADF));
        cgroup.set_frozen(false).unwrap();
        assert_eq!(std::fs::read_link(process.path("cwd")).unwrap().to_str(), Some("/proc"));
        echo(2);
        assert!(cat.wait().unwrap().success());
        cgroup.remove().unwrap();
    }
}
