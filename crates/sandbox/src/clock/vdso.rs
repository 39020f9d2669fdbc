//! Programs ask for the time in the vDSO, the kernel's own code in each process. Its three
//! functions for that are made to jump to ours, in the spare end of its last page.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use forkspec_model::{Result, problem};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSegment, ObjectSymbol};

use super::calls::{MONOTONIC_CLOCKS, WALL_CLOCKS};
use crate::system::ProcMapping;
use crate::system::status::read_text;

/// Each with the place of ours in the stub.
const FUNCTIONS: [(&str, usize); 3] =
    [("__vdso_clock_gettime", 32), ("__vdso_gettimeofday", 176), ("__vdso_time", 256)];
const STUB_BYTES: usize = 304;
const JUMP: u8 = 0xe9;
const JUMP_BYTES: usize = 5;

// It begins with three words: how far the wall clock is ahead, the same for the monotonic ones,
// and zero for all others. A thread may be snapshotted or moved between any two instructions, so
// the word is read before and after the call.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .rodata.forkspec_clock, \"a\"",
    ".globl forkspec_clock_stub",
    ".hidden forkspec_clock_stub",
    "forkspec_clock_stub:",
    "2:  .quad 0, 0, 0",
    ".org 2b + {clock_gettime}, 0xcc",
    "3:  lea r8, [rip + 2b + 16]",
    "    cmp edi, 31",
    "    ja 4f",
    "    mov eax, {wall}",
    "    bt eax, edi",
    "    lea rax, [rip + 2b]",
    "    cmovc r8, rax",
    "    mov eax, {monotonic}",
    "    bt eax, edi",
    "    lea rax, [rip + 2b + 8]",
    "    cmovc r8, rax",
    "4:  mov r10, [r8]",
    "    mov eax, {number}",
    "    mov r9d, {pass}",
    "    syscall",
    "    xor r9d, r9d",
    "    test rax, rax",
    "    jnz 5f",
    "    cmp r10, [r8]",
    "    jne 4b",
    "    imul rax, [rsi], 1000000000",
    "    add rax, [rsi + 8]",
    "    add rax, r10",
    "    xor edx, edx",
    "    mov ecx, 1000000000",
    "    div rcx",
    "    mov [rsi], rax",
    "    mov [rsi + 8], rdx",
    "    xor eax, eax",
    "5:  ret",
    ".org 2b + {gettimeofday}, 0xcc",
    "    test rsi, rsi",
    "    jz 6f",
    "    mov qword ptr [rsi], 0",
    "6:  xor eax, eax",
    "    test rdi, rdi",
    "    jz 7f",
    "    mov rsi, rdi",
    "    xor edi, edi",
    "    call 3b",
    "    imul rdx, [rsi + 8], 274877907",
    "    shr rdx, 38",
    "    mov [rsi + 8], rdx",
    "7:  ret",
    ".org 2b + {time}, 0xcc",
    "    push rdi",
    "    sub rsp, 16",
    "    mov rsi, rsp",
    "    xor edi, edi",
    "    call 3b",
    "    pop rax",
    "    pop rdi",
    "    pop rdi",
    "    test rdi, rdi",
    "    jz 8f",
    "    mov [rdi], rax",
    "8:  ret",
    ".org 2b + {size}, 0xcc",
    ".popsection",
    clock_gettime = const FUNCTIONS[0].1,
    gettimeofday = const FUNCTIONS[1].1,
    time = const FUNCTIONS[2].1,
    size = const STUB_BYTES,
    wall = const WALL_CLOCKS,
    monotonic = const MONOTONIC_CLOCKS,
    number = const forkspec_agent::clock::number::CLOCK_GETTIME,
    pass = const forkspec_agent::clock::PASS,
);

#[cfg(target_arch = "x86_64")]
unsafe extern "C" {
    #[link_name = "forkspec_clock_stub"]
    safe static STUB: [u8; STUB_BYTES];
}

#[cfg(not(target_arch = "x86_64"))]
static STUB: [u8; STUB_BYTES] = [(WALL_CLOCKS & MONOTONIC_CLOCKS) as u8; STUB_BYTES];

/// Every 64-bit process has the same vDSO as the runner.
static PATCHED: LazyLock<io::Result<Patched>> = LazyLock::new(Patched::new);

struct Patched {
    bytes: Vec<u8>,
    entries: Vec<u64>,
}

impl Patched {
    fn new() -> io::Result<Self> {
        let own = mapping("self")?.ok_or_else(|| io::Error::other("it has none"))?;
        let mut bytes = vec![0; (own.end - own.start) as usize];
        File::open("/proc/self/mem")?.read_exact_at(&mut bytes, own.start)?;
        let file = ElfFile64::<object::Endianness>::parse(&*bytes).map_err(io::Error::other)?;
        let stub = bytes.len() - STUB_BYTES;
        if file.segments().any(|segment| segment.address() + segment.size() > stub as u64) {
            return Err(io::Error::other("it has no room to spare"));
        }
        let entry = |(name, _): &(&str, usize)| {
            let symbol = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(name));
            symbol.map(|it| it.address()).ok_or_else(|| io::Error::other(format!("no {name}")))
        };
        let entries = FUNCTIONS.iter().map(entry).collect::<io::Result<Vec<_>>>()?;
        for (&entry, (_, ours)) in entries.iter().zip(FUNCTIONS) {
            let (entry, target) = (entry as usize, stub + ours);
            let distance = ((target - entry - JUMP_BYTES) as u32).to_le_bytes();
            bytes[entry..][..JUMP_BYTES].copy_from_slice(&[&[JUMP], &distance[..]].concat());
        }
        bytes[stub..].copy_from_slice(&STUB);
        Ok(Self { bytes, entries })
    }
}

pub(super) fn check() -> Result<()> {
    let refused = |why| problem!("the time can't be changed in this kernel's vDSO: {why}");
    PATCHED.as_ref().map(drop).map_err(refused)
}

/// No thread of the process runs. `ahead` is for the wall clock, then for the monotonic ones.
pub(super) fn patch(thread: i32, ahead: [i64; 2]) -> io::Result<()> {
    // A program that has none makes the system calls.
    let (Ok(patched), Some(own)) = (&*PATCHED, mapping(thread)?) else { return Ok(()) };
    let mut bytes = patched.bytes.clone();
    if own.end - own.start != bytes.len() as u64 {
        return Err(io::Error::other("its vDSO is not the kernel's"));
    }
    let stub = bytes.len() - STUB_BYTES;
    bytes[stub..][..16].copy_from_slice(ahead.map(i64::to_ne_bytes).as_flattened());
    File::options().write(true).open(format!("/proc/{thread}/mem"))?.write_all_at(&bytes, own.start)
}

/// Whether a frozen thread stands where a jump is about to be written.
pub fn is_in_the_way(thread: i32) -> io::Result<bool> {
    let place = read_text(format!("/proc/{thread}/syscall"))?;
    let next = place.strip_prefix("-1 ").and_then(|it| it.trim().rsplit_once("0x"));
    let next = next.and_then(|(_, hex)| u64::from_str_radix(hex, 16).ok());
    let (Ok(patched), Some(next)) = (&*PATCHED, next) else { return Ok(false) };
    let Some(own) = mapping(thread)? else { return Ok(false) };
    let covers =
        |entry: &u64| (1..JUMP_BYTES as u64).contains(&next.wrapping_sub(own.start + entry));
    Ok(patched.entries.iter().any(covers))
}

fn mapping(thread: impl std::fmt::Display) -> io::Result<Option<std::ops::Range<u64>>> {
    let maps = read_text(format!("/proc/{thread}/maps"))?;
    let mut mappings = maps.lines().rev().filter_map(ProcMapping::parse);
    Ok(mappings.find(|mapping| mapping.name == "[vdso]").map(|mapping| mapping.start..mapping.end))
}
