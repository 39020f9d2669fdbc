//! Mends two things that CRIU does to the processes that it dumps.
//!
//! CRIU runs its first system calls in a process by writing over the start of its first executable
//! mapping. The kernel refuses that if the mapping is shared, as PHP's JIT buffer is. So those
//! writes and that jump take a detour, to the first mapping that is private.
//!
//! On x86 CRIU ends every sleep with `EINTR`, in the live process too. Here it goes on.

use core::ffi::{c_int, c_long, c_uint};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::c::{__errno_location, IS_ARM, read_lines, sscanf, syscall};

const SYS_PTRACE: c_long = if IS_ARM { 117 } else { 101 };
type Registers = [u64; if IS_ARM { 34 } else { 27 }];
/// The places among those of the first argument, and of the next instruction's address.
const ARGUMENT: usize = if IS_ARM { 0 } else { 14 };
const NEXT: usize = if IS_ARM { 32 } else { 16 };

const PEEKTEXT: c_uint = 1;
const PEEKDATA: c_uint = 2;
const PEEKUSER: c_uint = 3;
const POKEDATA: c_uint = 5;
#[cfg(target_arch = "x86_64")]
const GETREGSET: c_uint = 0x4204;
const SETREGSET: c_uint = 0x4205;
const NT_PRSTATUS: u64 = 1;

/// CRIU writes an instruction, and then a name for it to use.
const INSTRUCTION_BYTES: u64 = 8;
const WRITTEN_BYTES: u64 = 32;

/// The two ends of the detour that was last written to, until the registers are set.
static DETOUR: [AtomicU64; 2] = [AtomicU64::new(0), AtomicU64::new(0)];

#[unsafe(no_mangle)]
unsafe extern "C" fn ptrace(request: c_uint, pid: c_int, mut address: u64, data: u64) -> c_long {
    // SAFETY: it is the caller's own call, but for an address in the other process.
    unsafe {
        let call = |address: u64, data: u64| {
            syscall(SYS_PTRACE, c_long::from(request), c_long::from(pid), address, data)
        };
        let offset = address % 4096;
        if matches!(request, PEEKDATA | POKEDATA)
            && offset < WRITTEN_BYTES
            && let Some(to) = detour_from(pid, address - offset)
        {
            DETOUR[0].store(address - offset, Relaxed);
            DETOUR[1].store(to, Relaxed);
            address = to + offset;
        }
        match request {
            // The C library returns the word that the kernel stores.
            PEEKTEXT | PEEKDATA | PEEKUSER => {
                let mut word: c_long = 0;
                if call(address, &raw mut word as u64) < 0 {
                    return -1;
                }
                *__errno_location() = 0;
                word
            }
            SETREGSET if address == NT_PRSTATUS => {
                let (from, to) = (DETOUR[0].swap(0, Relaxed), DETOUR[1].load(Relaxed));
                if let Some(registers) = registers(data)
                    && from != 0
                    && registers[NEXT] == from
                {
                    registers[NEXT] = to;
                    if registers[ARGUMENT] == from + INSTRUCTION_BYTES {
                        registers[ARGUMENT] = to + INSTRUCTION_BYTES;
                    }
                }
                call(address, data)
            }
            #[cfg(target_arch = "x86_64")]
            GETREGSET if address == NT_PRSTATUS => {
                let result = call(address, data);
                if let (0, Some(registers)) = (result, registers(data)) {
                    go_on_sleeping(registers);
                }
                result
            }
            _ => call(address, data),
        }
    }
}

/// Those of a 64-bit process, from the address of a `struct iovec`.
unsafe fn registers<'a>(vector: u64) -> Option<&'a mut Registers> {
    // SAFETY: the caller's vector says how many bytes it points to.
    unsafe {
        let [start, length] = *(vector as *const [usize; 2]);
        (length == size_of::<Registers>()).then(|| &mut *(start as *mut Registers))
    }
}

/// If the process's first executable mapping is shared and starts there, its first private one.
fn detour_from(pid: c_int, start: u64) -> Option<u64> {
    let (mut from, mut rights, mut is_first, mut found) = (0u64, [0u8; 5], true, None);
    read_lines(pid, c"maps", |line| {
        // SAFETY: the format matches its arguments.
        unsafe { sscanf(line, c"%lx-%*x %4s".as_ptr(), &raw mut from, rights.as_mut_ptr()) };
        match (rights[2], rights[3]) {
            (b'x', b's') if !is_first || from == start => is_first = false,
            (b'x', _) => {
                found = (!is_first).then_some(from);
                return false;
            }
            _ => {}
        }
        true
    });
    found
}

/// Makes an interrupted sleep look like a call that CRIU starts again. The kernel has stored the
/// time that is left where the call asked. A caller that asked for it in a second place is about
/// to go on by itself.
#[cfg(target_arch = "x86_64")]
fn go_on_sleeping(registers: &mut Registers) {
    const RESULT: usize = 10;
    const NUMBER: usize = 15;
    const NANOSLEEP: u64 = 35;
    const CLOCK_NANOSLEEP: u64 = 230;
    /// Stands for any call that has been interrupted before. Only its arguments tell which.
    const RESTART_SYSCALL: u64 = 219;
    const ERESTARTNOHAND: i64 = -514;
    const ERESTART_RESTARTBLOCK: i64 = -516;

    if registers[RESULT] as i64 != ERESTART_RESTARTBLOCK {
        return;
    }
    let [first, second, third, fourth] =
        [registers[14], registers[13], registers[12], registers[7]];
    let is_address = |word: u64| word > u64::from(u32::MAX);
    let (number, asked, left) = match registers[NUMBER] {
        NANOSLEEP => (NANOSLEEP, first, second),
        RESTART_SYSCALL if is_address(first) && first == second => (NANOSLEEP, first, second),
        CLOCK_NANOSLEEP => (CLOCK_NANOSLEEP, third, fourth),
        RESTART_SYSCALL if first < 16 && second == 0 && is_address(third) => {
            (CLOCK_NANOSLEEP, third, fourth)
        }
        _ => return,
    };
    if left == 0 || left == asked {
        (registers[NUMBER], registers[RESULT]) = (number, ERESTARTNOHAND as u64);
    }
}
