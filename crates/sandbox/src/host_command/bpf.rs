//! As much of eBPF as one small program on a cgroup needs.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use crate::system::call;

const MAP_CREATE: usize = 0;
const PROG_LOAD: usize = 5;
const PROG_ATTACH: usize = 8;
const MAP_LOOKUP_AND_DELETE: usize = 21;

/// 0 has a result, 1 to 5 are a call's arguments, 6 to 9 survive it, and 10 points above the stack.
#[derive(Clone, Copy)]
pub struct Register(pub u8);

/// The operations on 32 bits and a constant.
#[derive(Clone, Copy)]
pub enum Operation {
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

/// A hash table that the program and the runner share.
pub struct Map(OwnedFd);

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

    /// 32 bits, from memory.
    pub fn read(&mut self, to: Register, (base, offset): (Register, i16)) {
        self.push(0x61, to, base, offset, 0);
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

    fn branch(&mut self, code: u8, register: Register, value: u32, label: &'static str) {
        self.jumps.push((self.code.len(), label));
        self.push(code, register, Register(0), 0, value);
    }

    /// Calls one of the kernel's helpers, by its number.
    pub fn call(&mut self, helper: u32) {
        self.push(0x85, Register(0), Register(0), 0, helper);
    }

    /// Adds a key and a value, both on the stack. The result is 0 unless the key was there.
    pub fn insert(&mut self, map: &Map, key: i16, value: i16) {
        const MAP_UPDATE: u32 = 2;
        const ONLY_NEW: u32 = 1;
        self.push(0x18, Register(1), Register(1), 0, map.0.as_raw_fd() as u32);
        self.code.push([0; 8]);
        for (register, offset) in [(Register(2), key), (Register(3), value)] {
            self.copy(register, Register(10));
            self.push(0x07, register, Register(0), 0, i32::from(offset) as u32);
        }
        self.apply(Operation::Set, Register(4), ONLY_NEW);
        self.call(MAP_UPDATE);
    }

    pub fn exit(&mut self, result: u32) {
        self.apply(Operation::Set, Register(0), result);
        self.push(0x95, Register(0), Register(0), 0, 0);
    }

    /// It is run at `hook` for every process in or below the cgroup, until that is removed.
    pub fn attach(mut self, cgroup: &File, hook: u32) -> io::Result<()> {
        const SOCKET_ADDRESS: u32 = 18;
        const BESIDE_OTHERS: u32 = 2;
        for (at, label) in self.jumps {
            let distance = i16::try_from(self.labels[label] - at - 1).map_err(io::Error::other)?;
            self.code[at][2..4].copy_from_slice(&distance.to_le_bytes());
        }
        let mut load = [0; 9];
        load[0] = pair(SOCKET_ADDRESS, self.code.len() as u32);
        (load[1], load[2]) = (self.code.as_ptr() as u64, c"Apache-2.0".as_ptr() as u64);
        load[8] = pair(0, hook);
        // SAFETY: both pointers outlive the call, which makes a descriptor.
        let program = unsafe { OwnedFd::from_raw_fd(bpf(PROG_LOAD, &load)? as i32) };
        let both = pair(cgroup.as_raw_fd() as u32, program.as_raw_fd() as u32);
        // SAFETY: it holds no pointer.
        unsafe { bpf(PROG_ATTACH, &[both, pair(hook, BESIDE_OTHERS)]) }.map(drop)
    }
}

impl Map {
    pub fn new(key_bytes: u32, value_bytes: u32) -> io::Result<Self> {
        let (hash, entries, as_needed) = (1, 1 << 14, 1);
        let attributes = [pair(hash, key_bytes), pair(value_bytes, entries), pair(as_needed, 0)];
        // SAFETY: it holds no pointer, and the call makes a descriptor.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(bpf(MAP_CREATE, &attributes)? as i32) }))
    }

    /// # Safety
    ///
    /// The key and the value must be as long as the map's.
    pub unsafe fn remove<const N: usize>(&self, key: &[u8]) -> Option<[u8; N]> {
        let mut value = [0; N];
        let attributes =
            [self.0.as_raw_fd() as u64, key.as_ptr() as u64, value.as_mut_ptr() as u64, 0];
        // SAFETY: the caller vouches for the lengths.
        unsafe { bpf(MAP_LOOKUP_AND_DELETE, &attributes) }.ok().map(|_| value)
    }
}

/// Two fields of 32 bits. Both processors that forkspec runs on are little-endian.
fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) | u64::from(second) << 32
}

/// # Safety
///
/// Each address among the attributes must be good for what the command does there.
unsafe fn bpf(command: usize, attributes: &[u64]) -> io::Result<usize> {
    // SAFETY: the caller vouches for the attributes.
    unsafe { call(libc::SYS_bpf, [command, attributes.as_ptr() as usize, size_of_val(attributes)]) }
}
