//! A thread that its tracer has stopped: its registers and its memory.

use std::io;

pub use self::machine::{ALIGNMENT, INSTRUCTION};
use super::syscall::call;

#[cfg(target_arch = "x86_64")]
mod machine {
    pub const COUNT: usize = 27;
    pub const INSTRUCTION: &[u8] = &[0x0f, 0x05];
    pub const ALIGNMENT: usize = 1;
    pub const ARGUMENTS: [usize; 6] = [14, 13, 12, 7, 9, 8];
    pub const RESULT: usize = 10;
    pub const NUMBER: usize = 15;
    pub const NEXT: usize = 16;
    pub const STACK: usize = 19;

    pub fn prepare(registers: &mut [u64; COUNT], number: u64) {
        // With no call under way, the kernel doesn't try to start one again.
        [registers[RESULT], registers[NUMBER]] = [number, u64::MAX];
    }
}

#[cfg(target_arch = "aarch64")]
mod machine {
    pub const COUNT: usize = 34;
    pub const INSTRUCTION: &[u8] = &[0x01, 0x00, 0x00, 0xd4];
    pub const ALIGNMENT: usize = 4;
    pub const ARGUMENTS: [usize; 6] = [0, 1, 2, 3, 4, 5];
    pub const RESULT: usize = 0;
    pub const NUMBER: usize = 8;
    pub const NEXT: usize = 32;
    pub const STACK: usize = 31;
    /// Set between an indirect branch and its target, which this instruction can't be.
    const BRANCH_TYPE: u64 = 3 << 10;

    pub fn prepare(registers: &mut [u64; COUNT], number: u64) {
        registers[NUMBER] = number;
        registers[33] &= !BRANCH_TYPE;
    }
}

/// A stop on the way into or out of a system call, with `PTRACE_O_TRACESYSGOOD`.
pub const AT_SYSTEM_CALL: i32 = libc::SIGTRAP | 0x80;
/// The result of a call that starts again from its arguments, unless a signal's handler runs.
pub const ERESTARTNOHAND: i64 = -514;
/// The result of a call that the kernel resumes from notes of its own.
pub const ERESTART_RESTARTBLOCK: i64 = -516;

#[derive(Clone, Copy)]
pub struct Registers([u64; machine::COUNT]);

impl Registers {
    pub fn of(thread: i32) -> io::Result<Self> {
        let mut registers = Self([0; machine::COUNT]);
        registers.transfer(libc::PTRACE_GETREGSET as usize, thread).map(|()| registers)
    }

    pub fn put(mut self, thread: i32) -> io::Result<()> {
        self.transfer(libc::PTRACE_SETREGSET as usize, thread)
    }

    fn transfer(&mut self, request: usize, thread: i32) -> io::Result<()> {
        let mut vector = [self.0.as_mut_ptr() as usize, size_of::<Self>()];
        let arguments =
            [request, thread as usize, libc::NT_PRSTATUS as usize, &raw mut vector as usize];
        // SAFETY: the vector describes the registers, and both outlive the call.
        unsafe { call(libc::SYS_ptrace, arguments) }?;
        match vector[1] == size_of::<Self>() {
            true => Ok(()),
            false => Err(io::Error::other("it is not a 64-bit program")),
        }
    }

    /// That of the call that it is in.
    pub fn number(&self) -> i64 {
        self.0[machine::NUMBER] as i64
    }

    pub fn set_number(&mut self, number: i64) {
        self.0[machine::NUMBER] = number as u64;
    }

    pub fn arguments(&self) -> [u64; 6] {
        machine::ARGUMENTS.map(|place| self.0[place])
    }

    pub fn set_argument(&mut self, place: usize, value: u64) {
        self.0[machine::ARGUMENTS[place]] = value;
    }

    pub fn result(&self) -> i64 {
        self.0[machine::RESULT] as i64
    }

    pub fn set_result(&mut self, result: i64) {
        self.0[machine::RESULT] = result as u64;
    }

    pub fn stack(&self) -> u64 {
        self.0[machine::STACK]
    }

    pub fn step_back(&mut self, bytes: u64) {
        self.0[machine::NEXT] -= bytes;
    }

    /// Has it make a call next, with the instruction at `at`.
    pub fn aim(&mut self, at: u64, number: i64, arguments: &[u64]) {
        arguments.iter().enumerate().for_each(|(place, &value)| self.set_argument(place, value));
        self.0[machine::NEXT] = at;
        machine::prepare(&mut self.0, number as u64);
    }
}

/// Makes a request that takes a number, or nothing.
pub fn order(request: usize, thread: i32, number: i32) -> io::Result<()> {
    // SAFETY: the kernel would refuse so small a number as an address.
    unsafe { call(libc::SYS_ptrace, [request, thread as usize, 0, number as usize]) }.map(drop)
}

/// Whether the kernel itself has raised the signal that a thread has stopped with.
pub fn is_fault(thread: i32) -> io::Result<bool> {
    // SAFETY: it holds only numbers.
    let mut details: libc::siginfo_t = unsafe { std::mem::zeroed() };
    let request = libc::PTRACE_GETSIGINFO as usize;
    // SAFETY: `details` outlives the call.
    unsafe { call(libc::SYS_ptrace, [request, thread as usize, 0, &raw mut details as usize]) }?;
    Ok(details.si_code > 0)
}

pub fn read_words<const N: usize>(thread: i32, address: u64) -> io::Result<[i64; N]> {
    let mut words = [0; N];
    transfer(libc::SYS_process_vm_readv, thread, address, &mut words).map(|()| words)
}

pub fn write_words(thread: i32, address: u64, words: &mut [i64]) -> io::Result<()> {
    transfer(libc::SYS_process_vm_writev, thread, address, words).or_else(|_| {
        // Unlike that call, this one makes a stack grow.
        words.iter().zip((address as usize..).step_by(8)).try_for_each(|(&word, at)| {
            let arguments = [libc::PTRACE_POKEDATA as usize, thread as usize, at, word as usize];
            // SAFETY: the address is one in the other process.
            unsafe { call(libc::SYS_ptrace, arguments) }.map(drop)
        })
    })
}

fn transfer(number: libc::c_long, thread: i32, address: u64, words: &mut [i64]) -> io::Result<()> {
    let length = size_of_val(words);
    let [ours, theirs] = [words.as_mut_ptr() as usize, address as usize].map(|at| [at, length]);
    // SAFETY: `ours` describes `words`, and `theirs` is in the other process.
    match unsafe { libc::syscall(number, thread, &ours, 1usize, &theirs, 1usize, 0usize) } {
        -1 => Err(io::Error::last_os_error()),
        done if done as usize == length => Ok(()),
        _ => Err(io::Error::from_raw_os_error(libc::EFAULT)),
    }
}
