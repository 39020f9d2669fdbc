//! Gets and sets any option of a socket, as bytes.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use crate::system::checked;

pub fn get(socket: impl AsFd, level: i32, name: i32) -> io::Result<Vec<u8>> {
    let mut value = [0; 64];
    let length = ask(socket, level, name, &mut value)?;
    Ok(value[..length].to_vec())
}

/// For an option whose value starts as a question. Gives the answer's length.
pub fn ask(socket: impl AsFd, level: i32, name: i32, value: &mut [u8]) -> io::Result<usize> {
    let (fd, mut length) = (socket.as_fd().as_raw_fd(), value.len() as libc::socklen_t);
    // SAFETY: `value` has `length` bytes.
    checked(unsafe { libc::getsockopt(fd, level, name, value.as_mut_ptr().cast(), &mut length) })?;
    Ok(value.len().min(length as usize))
}

pub fn set(socket: impl AsFd, level: i32, name: i32, value: &[u8]) -> io::Result<()> {
    let (fd, length) = (socket.as_fd().as_raw_fd(), value.len() as libc::socklen_t);
    // SAFETY: `value` has `length` bytes.
    checked(unsafe { libc::setsockopt(fd, level, name, value.as_ptr().cast(), length) }).map(drop)
}

pub fn number(socket: impl AsFd, level: i32, name: i32) -> io::Result<i32> {
    let mut value = [0; 4];
    ask(socket, level, name, &mut value).map(|_| i32::from_ne_bytes(value))
}

pub fn set_number(socket: impl AsFd, level: i32, name: i32, value: i32) -> io::Result<()> {
    set(socket, level, name, &value.to_ne_bytes())
}

/// Runs `step` while an option has another value.
pub fn with<T>(
    socket: impl AsFd,
    (level, name, value): (i32, i32, i32),
    step: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let old = number(&socket, level, name)?;
    set_number(&socket, level, name, value)?;
    let outcome = step();
    set_number(&socket, level, name, old).and(outcome)
}
