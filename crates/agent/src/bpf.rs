//! The steps of a classic BPF program, for filters of system calls and of packets.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// A jump skips `yes` steps if its test holds, and otherwise `no`.
pub fn jump(code: u32, k: u32, yes: usize, no: usize) -> sock_filter {
    sock_filter { code: code as u16, jt: yes as u8, jf: no as u8, k }
}

pub fn step(code: u32, k: u32) -> sock_filter {
    jump(code, k, 0, 0)
}

/// Loads the word at this offset.
pub fn load(offset: usize) -> sock_filter {
    step(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

/// Loads what the kernel knows about a packet, such as `SKF_AD_PROTOCOL`.
pub fn load_fact(fact: i32) -> sock_filter {
    load((libc::SKF_AD_OFF + fact) as u32 as usize)
}

pub fn equals(value: u32, yes: usize, no: usize) -> sock_filter {
    jump(BPF_JMP | BPF_JEQ, value, yes, no)
}

pub fn give(verdict: u32) -> sock_filter {
    step(BPF_RET, verdict)
}
