//! What a dump or a restore needs beyond CRIU's own options. The preloads see to it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::fs::FileExt;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, WaitOptions, waitpid};

use super::messages::Inherited;
use super::preloads::notes::{Notes, Span};

/// Above those that CRIU starts with.
const FIRST_FD: i32 = 16;

/// The descriptors must stay open until CRIU has come to its first callback.
pub struct RestoreExtras<'a> {
    /// The agent's id in the container.
    pub agent: i32,
    /// The network and user namespaces of the container whose network it shares.
    pub shared: Option<[BorrowedFd<'a>; 2]>,
    /// What takes the place of each hidden socket, by its inode.
    pub sockets: Vec<(u32, BorrowedFd<'a>)>,
}

impl RestoreExtras<'_> {
    pub(super) fn notes(&self, has_cgroup_namespace: bool) -> io::Result<File> {
        let fds = self.sockets.iter().map(|(_, fd)| fd).chain(self.shared.iter().flatten());
        let pairs = fds.zip(FIRST_FD..).map(|(fd, number)| [fd.as_raw_fd() as u32, number as u32]);
        let after = |more| self.shared.map_or(0, |_| FIRST_FD + self.sockets.len() as i32 + more);
        let notes = Notes {
            agent: self.agent,
            has_cgroup_namespace: has_cgroup_namespace.into(),
            net_namespace: after(0),
            user_namespace: after(1),
            ..empty()
        };
        write(notes, &pairs.collect::<Vec<_>>(), &[])
    }

    pub(super) fn inherited(&self) -> Vec<Inherited> {
        let sockets = self.sockets.iter().zip(FIRST_FD..);
        sockets.map(|((inode, _), fd)| Inherited { key: format!("socket:[{inode}]"), fd }).collect()
    }
}

/// What CRIU is not to see in a dump.
pub(super) struct DumpNotes {
    pub file: File,
    /// Before the library adds to it.
    length: u64,
}

impl DumpNotes {
    /// `hidden` has the inode and the type of each Unix socket that it is to take for unconnected.
    /// `withheld` has the mappings, in order, that it is to take for empty.
    pub fn new(hidden: &[[u32; 2]], withheld: &[Span]) -> io::Result<Self> {
        let file = write(empty(), hidden, withheld)?;
        Ok(Self { length: file.metadata()?.len(), file })
    }

    /// The runs of pages that the dump lacks, in any order and perhaps more than once.
    pub fn withheld_runs(&self) -> io::Result<Vec<Span>> {
        let mut bytes = vec![0; (self.file.metadata()?.len() - self.length) as usize];
        self.file.read_exact_at(&mut bytes, self.length)?;
        let spans = bytes.as_chunks::<8>().0.as_chunks().0.iter();
        Ok(spans.map(|words| words.map(u64::from_ne_bytes)).collect())
    }
}

/// Reaps the process through which a restore went into another container's user namespace.
pub(super) fn reap_helper(notes: &File) {
    let mut id = [0; 4];
    if notes.read_exact_at(&mut id, 0).is_ok()
        && let Some(helper) = Pid::from_raw(i32::from_ne_bytes(id))
    {
        let _ = waitpid(Some(helper), WaitOptions::empty());
    }
}

fn empty() -> Notes {
    // SAFETY: it holds only numbers.
    unsafe { std::mem::zeroed() }
}

fn write(notes: Notes, pairs: &[[u32; 2]], spans: &[Span]) -> io::Result<File> {
    let (runner, withheld) = (std::process::id() as i32, spans.len() as u32);
    let notes = Notes { runner, pairs: pairs.len() as u32, withheld, ..notes };
    // SAFETY: it holds only numbers, with no gap between them.
    let head: [u8; size_of::<Notes>()] = unsafe { std::mem::transmute(notes) };
    let tail = pairs.as_flattened().iter().flat_map(|word| word.to_ne_bytes());
    let tail = tail.chain(spans.as_flattened().iter().flat_map(|word| word.to_ne_bytes()));
    let mut file = File::from(memfd_create("notes", MemfdFlags::CLOEXEC)?);
    file.write_all(&head.into_iter().chain(tail).collect::<Vec<_>>()).map(|()| file)
}
