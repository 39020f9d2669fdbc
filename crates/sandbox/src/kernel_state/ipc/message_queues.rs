//! POSIX message queues, which CRIU doesn't know.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};

use rustix::io::Errno;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{OpenHandles, Processes, enter};
use crate::system::call;

const MQUEUE_MAGIC: u64 = 0x1980_0202;

/// A `struct mq_attr`: flags, the most messages, their largest size, their count, and padding.
type Attributes = [usize; 8];

#[derive(Clone, Serialize, Deserialize)]
pub struct MessageQueue {
    name: Vec<u8>,
    owner: (u32, u32),
    mode: u32,
    attributes: Attributes,
    /// With their priorities, in the order in which they are received.
    messages: Vec<(u32, Vec<u8>)>,
}

/// The processes that have a queue open, each with its name.
pub fn open_ones(handles: &OpenHandles) -> io::Result<Vec<(i32, &str)>> {
    let mut found = Vec::new();
    for descriptor in handles.named("/").filter(|file| !file.link[1..].contains('/')) {
        let system = rustix::fs::fstatfs(handles.processes.open(descriptor.slot)?)?;
        if system.f_type as u64 == MQUEUE_MAGIC {
            found.push((descriptor.slot.process, &*descriptor.link));
        }
    }
    Ok(found)
}

pub fn capture(processes: &Processes) -> io::Result<Vec<MessageQueue>> {
    enter::namespace(processes, "ipc", || {
        let system = match fsopen("mqueue", FsOpenFlags::FSOPEN_CLOEXEC) {
            Err(Errno::NODEV) => return Ok(Vec::new()),
            system => system?,
        };
        fsconfig_create(&system)?;
        let mount = fsmount(&system, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
        let entries = fs::read_dir(format!("/proc/self/fd/{}", mount.as_raw_fd()))?;
        entries.map(|entry| MessageQueue::read(&entry?)).collect()
    })
}

pub fn repair(queues: &[MessageQueue], processes: &Processes) -> io::Result<()> {
    if queues.is_empty() {
        return Ok(());
    }
    // The oldest was listed last.
    enter::namespace(processes, "ipc", || queues.iter().rev().try_for_each(MessageQueue::create))
}

impl MessageQueue {
    /// Messages can only be taken out, so they are put back.
    fn read(entry: &fs::DirEntry) -> io::Result<Self> {
        let mut options = File::options();
        let file =
            options.read(true).write(true).custom_flags(libc::O_NONBLOCK).open(entry.path())?;
        let (fd, meta, mut attributes) = (file.as_raw_fd() as usize, file.metadata()?, [0; 8]);
        // SAFETY: the attributes have the size of the kernel's.
        unsafe { call(libc::SYS_mq_getsetattr, [fd, 0, &raw mut attributes as usize]) }?;
        let [_, _, size, count, ..]: Attributes = attributes;
        let receive = |_| {
            let (mut bytes, mut priority) = (vec![0u8; size], 0u32);
            let arguments = [fd, bytes.as_mut_ptr() as usize, size, &raw mut priority as usize];
            // SAFETY: `bytes` has `size` bytes, and both it and `priority` outlive the call.
            let length = unsafe { call(libc::SYS_mq_timedreceive, arguments) }?;
            Ok((priority, bytes[..length].to_vec()))
        };
        let queue = Self {
            name: entry.file_name().into_vec(),
            owner: (meta.uid(), meta.gid()),
            mode: meta.mode(),
            attributes,
            messages: (0..count).map(receive).collect::<io::Result<_>>()?,
        };
        queue.fill(&file).map(|()| queue)
    }

    fn create(&self) -> io::Result<()> {
        let name = CString::new(self.name.clone())?;
        let flags = libc::O_CREAT | libc::O_EXCL | libc::O_WRONLY | libc::O_NONBLOCK;
        let arguments =
            [name.as_ptr() as usize, flags as usize, 0, self.attributes.as_ptr() as usize];
        // SAFETY: both pointers outlive the call, and nothing else owns the descriptor that it makes.
        let file = unsafe { File::from_raw_fd(call(libc::SYS_mq_open, arguments)? as i32) };
        fchown(&file, Some(self.owner.0), Some(self.owner.1))?;
        file.set_permissions(Permissions::from_mode(self.mode))?;
        self.fill(&file)
    }

    fn fill(&self, file: &File) -> io::Result<()> {
        self.messages.iter().try_for_each(|(priority, bytes)| {
            let fd = file.as_raw_fd() as usize;
            let arguments = [fd, bytes.as_ptr() as usize, bytes.len(), *priority as usize];
            // SAFETY: the length is that of the bytes.
            unsafe { call(libc::SYS_mq_timedsend, arguments) }.map(drop)
        })
    }
}
