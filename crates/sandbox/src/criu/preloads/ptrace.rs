//! A library that mends two things that CRIU does to the processes that it dumps.
//!
//! CRIU runs its first system calls in a process by writing over the start of its first executable
//! mapping. The kernel refuses that if the mapping is shared, as PHP's JIT buffer is. So those
//! writes and that jump take a detour, to the first mapping that is private.
//!
//! On x86 CRIU ends every sleep with `EINTR`, in the live process too. Here it goes on.
#![cfg_attr(not(clippy), no_std)]

use core::ffi::{c_char, c_int, c_long, c_uint, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The system call, and the places of the first argument and the next instruction's address among
/// the registers, and their count.
#[cfg(target_arch = "x86_64")]
const MACHINE: (c_long, usize, usize, usize) = (101, 14, 16, 27);
#[cfg(target_arch = "aarch64")]
const MACHINE: (c_long, usize, usize, usize) = (117, 0, 32, 34);
const SYS_PTRACE: c_long = MACHINE.0;
const ARGUMENT: usize = MACHINE.1;
const NEXT: usize = MACHINE.2;
type Registers = [u64; MACHINE.3];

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

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
    fn __errno_location() -> *mut c_int;
    fn snprintf(into: *mut c_char, length: usize, format: *const c_char, ...) -> c_int;
    fn sscanf(text: *const c_char, format: *const c_char, ...) -> c_int;
    fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void;
    fn getline(line: *mut *mut c_char, room: *mut usize, file: *mut c_void) -> isize;
    fn fclose(file: *mut c_void) -> c_int;
    fn free(memory: *mut c_void);
}

#[cfg_attr(not(clippy), unsafe(no_mangle))]
#[cfg_attr(clippy, allow(dead_code))]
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
    let (mut path, mut rights) = ([0; 32], [0u8; 5]);
    let (mut line, mut room, mut from) = (null_mut(), 0, 0u64);
    let (mut is_first, mut found) = (true, None);
    // SAFETY: each buffer ends in a zero byte, and each format matches its arguments.
    unsafe {
        snprintf(path.as_mut_ptr(), path.len(), c"/proc/%d/maps".as_ptr(), pid);
        let maps = fopen(path.as_ptr(), c"re".as_ptr());
        if maps.is_null() {
            return None;
        }
        while getline(&raw mut line, &raw mut room, maps) > 0 {
            sscanf(line, c"%lx-%*x %4s".as_ptr(), &raw mut from, rights.as_mut_ptr());
            match (rights[2], rights[3]) {
                (b'x', b's') if !is_first || from == start => is_first = false,
                (b'x', _) => {
                    found = (!is_first).then_some(from);
                    break;
                }
                _ => {}
            }
        }
        free(line.cast());
        fclose(maps);
    }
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

#[cfg(not(clippy))]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
