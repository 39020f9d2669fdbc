//! As much of eBPF as a few small programs need.

use std::collections::HashMap;
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use crate::system::call;

const MAP_CREATE: usize = 0;
const MAP_LOOKUP: usize = 1;
const MAP_UPDATE: usize = 2;
const PROG_LOAD: usize = 5;
const PROG_ATTACH: usize = 8;
const GET_INFO: usize = 15;
const RAW_TRACEPOINT_OPEN: usize = 17;
const MAP_LOOKUP_AND_DELETE: usize = 21;

/// 0 has a result, 1 to 5 are a call's arguments, 6 to 9 survive it, and 10 points above the stack.
#[derive(Clone, Copy)]
pub struct Register(pub u8);

pub const RESULT: Register = Register(0);
pub const STACK: Register = Register(10);
/// The helper that gives the id of the caller's cgroup.
pub const CURRENT_CGROUP: u32 = 80;

/// The operations on 32 bits and a constant.
#[derive(Clone, Copy)]
pub enum Operation {
    Add = 0x04,
    Multiply = 0x24,
    Or = 0x44,
    And = 0x54,
    Set = 0xb4,
}

#[derive(Default)]
pub struct Program {
    code: Vec<[u8; 8]>,
    labels: HashMap<&'static str, usize>,
    jumps: Vec<(usize, &'static str)>,
}

/// A table that a program and the runner share.
pub struct Map(OwnedFd);

/// A program at a tracepoint. It is gone once this is dropped, or the process has ended.
pub struct Tracer {
    program: OwnedFd,
    _link: OwnedFd,
}

impl Program {
    fn push(&mut self, code: u8, to: Register, from: Register, offset: i16, value: u32) {
        let ([a, b], [c, d, e, f]) = (offset.to_le_bytes(), value.to_le_bytes());
        self.code.push([code, from.0 << 4 | to.0, a, b, c, d, e, f]);
    }

    pub fn apply(&mut self, operation: Operation, to: Register, value: u32) {
        self.push(operation as u8, to, Register(0), 0, value);
    }

    pub fn copy(&mut self, to: Register, from: Register) {
        self.push(0xbf, to, from, 0, 0);
    }

    pub fn add(&mut self, to: Register, from: Register) {
        self.push(0x0f, to, from, 0, 0);
    }

    /// Gives the address of a place in memory.
    pub fn point(&mut self, to: Register, (base, offset): (Register, i16)) {
        self.copy(to, base);
        self.push(0x07, to, RESULT, 0, i32::from(offset) as u32);
    }

    pub fn point_at_map(&mut self, to: Register, map: &Map) {
        self.push(0x18, to, Register(1), 0, map.0.as_raw_fd() as u32);
        self.code.push([0; 8]);
    }

    /// 32 bits, from memory.
    pub fn read(&mut self, to: Register, (base, offset): (Register, i16)) {
        self.push(0x61, to, base, offset, 0);
    }

    pub fn read_wide(&mut self, to: Register, (base, offset): (Register, i16)) {
        self.push(0x79, to, base, offset, 0);
    }

    pub fn write_constant(&mut self, (base, offset): (Register, i16), value: u32) {
        self.push(0x62, base, RESULT, offset, value);
    }

    pub fn write(&mut self, (base, offset): (Register, i16), from: Register) {
        self.push(0x63, base, from, offset, 0);
    }

    pub fn write_wide(&mut self, (base, offset): (Register, i16), from: Register) {
        self.push(0x7b, base, from, offset, 0);
    }

    pub fn label(&mut self, name: &'static str) {
        self.labels.insert(name, self.code.len());
    }

    pub fn jump(&mut self, label: &'static str) {
        self.branch(0x05, Register(0), 0, label);
    }

    pub fn jump_if(&mut self, register: Register, equals: u32, label: &'static str) {
        self.branch(0x16, register, equals, label);
    }

    pub fn jump_unless(&mut self, register: Register, equals: u32, label: &'static str) {
        self.branch(0x56, register, equals, label);
    }

    /// On 64 bits, and without a sign.
    pub fn jump_if_above(&mut self, register: Register, limit: u32, label: &'static str) {
        self.branch(0x25, register, limit, label);
    }

    pub fn jump_if_null(&mut self, register: Register, label: &'static str) {
        self.branch(0x15, register, 0, label);
    }

    pub fn jump_if_same(&mut self, one: Register, other: Register, label: &'static str) {
        self.jumps.push((self.code.len(), label));
        self.push(0x1d, one, other, 0, 0);
    }

    fn branch(&mut self, code: u8, register: Register, value: u32, label: &'static str) {
        self.jumps.push((self.code.len(), label));
        self.push(code, register, Register(0), 0, value);
    }

    /// Calls one of the kernel's helpers, by its number.
    pub fn call(&mut self, helper: u32) {
        self.push(0x85, Register(0), Register(0), 0, helper);
    }

    /// The key is on the stack. The result is the address of its value, or null.
    pub fn look_up(&mut self, map: &Map, key: i16) {
        const LOOK_UP: u32 = 1;
        self.point_at_map(Register(1), map);
        self.point(Register(2), (STACK, key));
        self.call(LOOK_UP);
    }

    /// Adds a key and a value, both on the stack. The result is 0 unless the key was there.
    pub fn insert(&mut self, map: &Map, key: i16, value: i16) {
        const UPDATE: u32 = 2;
        const ONLY_NEW: u32 = 1;
        self.point_at_map(Register(1), map);
        self.point(Register(2), (STACK, key));
        self.point(Register(3), (STACK, value));
        self.apply(Operation::Set, Register(4), ONLY_NEW);
        self.call(UPDATE);
    }

    pub fn exit(&mut self, result: u32) {
        self.apply(Operation::Set, Register(0), result);
        self.push(0x95, Register(0), Register(0), 0, 0);
    }

    /// It is run at `hook` for every process in or below the cgroup, until that is removed.
    pub fn attach(self, cgroup: &File, hook: u32) -> io::Result<()> {
        const SOCKET_ADDRESS: u32 = 18;
        const BESIDE_OTHERS: u32 = 2;
        let program = self.load(SOCKET_ADDRESS, hook, c"Apache-2.0")?;
        let both = pair(cgroup.as_raw_fd() as u32, program.as_raw_fd() as u32);
        // SAFETY: it holds no pointer.
        unsafe { bpf(PROG_ATTACH, &mut [both, pair(hook, BESIDE_OTHERS)]) }.map(drop)
    }

    /// It is run for every process of the machine. The `license` decides which helpers it may call.
    pub fn trace(self, tracepoint: &CStr, license: &CStr) -> io::Result<Tracer> {
        const RAW_TRACEPOINT: u32 = 17;
        let program = self.load(RAW_TRACEPOINT, 0, license)?;
        let mut attributes = [tracepoint.as_ptr() as u64, program.as_raw_fd() as u64];
        // SAFETY: the name outlives the call, which makes a descriptor.
        let link = unsafe { make(RAW_TRACEPOINT_OPEN, &mut attributes) }?;
        Ok(Tracer { program, _link: link })
    }

    fn load(mut self, kind: u32, hook: u32, license: &CStr) -> io::Result<OwnedFd> {
        for (at, label) in self.jumps {
            let distance = self.labels[label] as isize - at as isize - 1;
            let distance = i16::try_from(distance).map_err(io::Error::other)?;
            self.code[at][2..4].copy_from_slice(&distance.to_le_bytes());
        }
        let mut load = [0; 9];
        load[0] = pair(kind, self.code.len() as u32);
        (load[1], load[2]) = (self.code.as_ptr() as u64, license.as_ptr() as u64);
        load[8] = pair(0, hook);
        // The kernel's check of a program gives way to any signal.
        loop {
            // SAFETY: both pointers outlive the call, which makes a descriptor.
            match unsafe { make(PROG_LOAD, &mut load) } {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(program) => return Ok(program),
                Err(error) => {
                    let mut log = vec![0u8; 1 << 20];
                    (load[3], load[4]) = (pair(1, log.len() as u32), log.as_mut_ptr() as u64);
                    // SAFETY: as above, and the log has the length that is given.
                    drop(unsafe { make(PROG_LOAD, &mut load) });
                    let log = String::from_utf8_lossy(&log);
                    let lines = Vec::from_iter(log.trim_end_matches('\0').lines());
                    let end = lines[lines.len().saturating_sub(4)..].join("; ");
                    tracing::info!("the kernel refused an eBPF program: {end}");
                    return Err(error);
                }
            }
        }
    }
}

impl Tracer {
    /// How often the kernel has skipped it, since it was already running on that processor.
    pub fn misses(&self) -> io::Result<u64> {
        // A `struct bpf_prog_info`, up to its `recursion_misses`.
        let mut info = [0; 27];
        let asked = pair(self.program.as_raw_fd() as u32, size_of_val(&info) as u32);
        // SAFETY: `info` has the length that is given, and asks for no list.
        unsafe { bpf(GET_INFO, &mut [asked, info.as_mut_ptr() as u64]) }.map(|_| info[26])
    }
}

impl Map {
    /// A hash table.
    pub fn new(key_bytes: u32, value_bytes: u32) -> io::Result<Self> {
        let (hash, as_needed) = (1, 1);
        Self::create(hash, (key_bytes, value_bytes), 1 << 14, as_needed)
    }

    /// Its keys are numbers of 32 bits, and its values start as zeros.
    pub fn array(value_bytes: u32, length: u32) -> io::Result<Self> {
        Self::create(2, (4, value_bytes), length, 0)
    }

    /// Under the key 0, each processor has a value of its own.
    pub fn for_each_processor(value_bytes: u32) -> io::Result<Self> {
        Self::create(6, (4, value_bytes), 1, 0)
    }

    pub(super) fn ring(bytes: u32) -> io::Result<Self> {
        Self::create(27, (0, 0), bytes, 0)
    }

    fn create(kind: u32, (key, value): (u32, u32), entries: u32, flags: u32) -> io::Result<Self> {
        let mut attributes = [pair(kind, key), pair(value, entries), pair(flags, 0)];
        // SAFETY: it holds no pointer, and the call makes a descriptor.
        unsafe { make(MAP_CREATE, &mut attributes) }.map(Self)
    }

    /// # Safety
    ///
    /// The key and the value must be as long as the map's.
    pub unsafe fn set(&self, key: &[u8], value: &[u8]) -> io::Result<()> {
        // SAFETY: the caller vouches for the lengths, and the value is only read.
        unsafe { self.ask(MAP_UPDATE, key, value.as_ptr()) }
    }

    /// # Safety
    ///
    /// The key and the value must be as long as the map's.
    pub unsafe fn get<const N: usize>(&self, key: &[u8]) -> Option<[u8; N]> {
        let mut value = [0; N];
        // SAFETY: the caller vouches for the lengths.
        unsafe { self.ask(MAP_LOOKUP, key, value.as_mut_ptr()) }.ok().map(|()| value)
    }

    /// # Safety
    ///
    /// The key and the value must be as long as the map's.
    pub unsafe fn remove<const N: usize>(&self, key: &[u8]) -> Option<[u8; N]> {
        let mut value = [0; N];
        // SAFETY: the caller vouches for the lengths.
        unsafe { self.ask(MAP_LOOKUP_AND_DELETE, key, value.as_mut_ptr()) }.ok().map(|()| value)
    }

    unsafe fn ask(&self, command: usize, key: &[u8], value: *const u8) -> io::Result<()> {
        let mut attributes = [self.0.as_raw_fd() as u64, key.as_ptr() as u64, value as u64, 0];
        // SAFETY: the caller vouches for the key and the value.
        unsafe { bpf(command, &mut attributes) }.map(drop)
    }
}

impl AsFd for Map {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Two fields of 32 bits. Both processors that forkspec runs on are little-endian.
fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

/// # Safety
///
/// Each address among the attributes must be good for what the command does there.
unsafe fn bpf(command: usize, attributes: &mut [u64]) -> io::Result<usize> {
    let (address, length) = (attributes.as_mut_ptr() as usize, size_of_val(attributes));
    // SAFETY: the caller vouches for the attributes.
    unsafe { call(libc::SYS_bpf, [command, address, length]) }
}

/// # Safety
///
/// As for [`bpf`], and the command must give a new descriptor.
unsafe fn make(command: usize, attributes: &mut [u64]) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for both.
    unsafe { Ok(OwnedFd::from_raw_fd(bpf(command, attributes)? as i32)) }
}
