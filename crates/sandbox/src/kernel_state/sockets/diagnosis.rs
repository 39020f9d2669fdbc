//! What the kernel's `sock_diag` says of a Unix socket.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use crate::network::{Body, NetNamespace, Netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const SHOW_PEER: u32 = 4;
const PEER: u16 = 2;
const SHUTDOWN: u16 = 6;
/// The size of a `struct unix_diag_msg`, after which the attributes come.
const FIXED_BYTES: usize = 16;

pub struct Diagnosis {
    pub inode: u32,
    /// That of the network namespace which it was made in. For an accepted one, it is its client's.
    pub namespace: u64,
    /// Its peer's inode. That is 0 if the peer is closed, or has not been accepted yet.
    pub peer: Option<u32>,
    /// 1 if it receives no more, and 2 if it sends no more.
    pub shutdown: u8,
}

/// Keeps a netlink socket for each namespace that it has asked in.
#[derive(Default)]
pub struct Diagnoser(HashMap<u64, Netlink>);

impl Diagnoser {
    pub fn ask(&mut self, socket: &File) -> io::Result<Diagnosis> {
        let (home, inode) = (NetNamespace::of_socket(socket)?, socket.metadata()?.ino() as u32);
        let namespace = home.inode()?;
        let netlink = match self.0.entry(namespace) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(home.visit(Netlink::for_sockets)?),
        };
        // A `struct unix_diag_req`, for any state and with no cookie.
        let family = u32::from_ne_bytes([libc::AF_UNIX as u8, 0, 0, 0]);
        let request = Body::of_words(&[family, !0, inode, SHOW_PEER, !0, !0]);
        let reply = netlink.get(SOCK_DIAG_BY_FAMILY, request)?;
        let mut found = Diagnosis { inode, namespace, peer: None, shutdown: 0 };
        let mut rest = &reply[FIXED_BYTES..];
        while let Some(&[a, b, c, d, ref value @ ..]) = rest.first_chunk::<8>()
            && let length @ 1.. = usize::from(u16::from_ne_bytes([a, b]))
        {
            match u16::from_ne_bytes([c, d]) {
                PEER => found.peer = Some(u32::from_ne_bytes(*value)),
                SHUTDOWN => found.shutdown = value[0],
                _ => {}
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        Ok(found)
    }
}
