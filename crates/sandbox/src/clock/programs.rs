//! Programs that can't run as they should under a fork's own clock.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use crate::system::status::{field, status_of, user};

pub const LOST_RIGHTS: &str = "it is setuid or setgid, or has file capabilities, and no program \
    gains rights after a test has moved the clock\nhelp: give the environment a `clock.start`";

pub fn check_width(thread: i32) -> io::Result<()> {
    let mut head = [0; 5];
    File::open(format!("/proc/{thread}/exe"))?.read_exact(&mut head)?;
    match head[4] {
        object::elf::ELFCLASS64 => Ok(()),
        _ => Err(io::Error::other("it is not a 64-bit program")),
    }
}

/// Whether a program that has just started lacks the rights that its file would give it. A
/// process that is given the filter while it runs has to forgo those.
pub fn has_lost_rights(thread: i32) -> bool {
    let (status, program) = (status_of(thread), format!("/proc/{thread}/exe"));
    let (Some((uid @ 1.., gid)), Ok(file)) = (user(&status), fs::metadata(&program)) else {
        return false;
    };
    let set_group = libc::S_ISGID | libc::S_IXGRP;
    field(&status, "NoNewPrivs") == Some("1")
        && (file.mode() & libc::S_ISUID != 0 && file.uid() != uid
            || file.mode() & set_group == set_group && file.gid() != gid
            || rustix::fs::getxattr(&program, "security.capability", &mut [0u8; 32][..]).is_ok())
}
