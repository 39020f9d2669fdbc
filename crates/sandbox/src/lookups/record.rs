//! What the kernel's programs write for each file that a call names.

use super::calls::Purpose;

// Where a record has its fields.
pub const CGROUP: i16 = 0;
/// The id of the mount that the caller has as its root.
pub const ROOT_MOUNT: i16 = 8;
pub const PURPOSE: i16 = 12;
/// Of the text.
pub const LENGTH: i16 = 16;
/// The path. If that is relative, the names of the folder at which it starts, from the last to the
/// first. Each ends in a NUL.
pub const TEXT: i16 = 20;

#[derive(Debug, PartialEq)]
pub struct Lookup {
    pub purpose: Purpose,
    /// As the caller gave it, with any links and `..`. It is absolute if it names a file.
    pub path: Vec<u8>,
    /// Whether the caller has a mount namespace of its own.
    pub is_apart: bool,
}

pub fn cgroup(record: &[u8]) -> Option<u64> {
    field(record, CGROUP).map(u64::from_le_bytes)
}

/// `root_mount` is that of the caller's container.
pub fn decode(record: &[u8], root_mount: u32) -> Option<Lookup> {
    let purpose = Purpose::from_number(u32::from_le_bytes(field(record, PURPOSE)?))?;
    let is_apart = u32::from_le_bytes(field(record, ROOT_MOUNT)?) != root_mount;
    let mut parts = record.get(TEXT as usize..)?.strip_suffix(&[0])?.split(|byte| *byte == 0);
    let mut path = parts.next()?.to_vec();
    if !path.starts_with(b"/") && !matches!(purpose, Purpose::Target | Purpose::FileSystem) {
        let names = [&[][..]].into_iter().chain(parts.rev()).chain([&path[..]]);
        path = Vec::from_iter(names).join(&b'/');
    }
    Some(Lookup { purpose, path, is_apart })
}

fn field<const N: usize>(record: &[u8], at: i16) -> Option<[u8; N]> {
    record.get(at as usize..)?.first_chunk().copied()
}
