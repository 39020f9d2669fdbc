//! The text files of /proc, such as a thread's `status`.

use std::path::Path;
use std::{fs, io};

/// Names and paths in /proc may be any bytes.
pub fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// Empty once the thread has gone.
pub fn status_of(thread: i32) -> String {
    read_text(format!("/proc/{thread}/status")).unwrap_or_default()
}

/// The value on the line `name: value`.
pub fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

pub fn hex_field(text: &str, name: &str) -> io::Result<u64> {
    field(text, name).and_then(|value| u64::from_str_radix(value, 16).ok()).ok_or_else(unreadable)
}

/// A thread's id in its container.
pub fn inner_id(status: &str) -> Option<i32> {
    second(status, "NSpid")
}

/// Whether it is a thread of its container's PID 1.
pub fn is_of_init(status: &str) -> bool {
    second(status, "NStgid") == Some(1)
}

/// Its effective user and group.
pub fn user(status: &str) -> Option<(u32, u32)> {
    second(status, "Uid").zip(second(status, "Gid"))
}

pub fn is_traced(status: &str) -> bool {
    field(status, "TracerPid").is_some_and(|tracer| tracer != "0")
}

/// Whether the process catches the signal, or ignores it on purpose.
pub fn heeds(status: &str, signal: i32) -> bool {
    let has = |set| hex_field(status, set).is_ok_and(|set| set >> (signal - 1) & 1 != 0);
    has("SigCgt") || has("SigIgn")
}

pub fn unreadable() -> io::Error {
    io::Error::other("a file in /proc has an unknown format")
}

fn second<T: std::str::FromStr>(status: &str, name: &str) -> Option<T> {
    field(status, name)?.split('\t').nth(1)?.parse().ok()
}
