//! The files of Unix sockets that have been renamed or linked, as supervisord's is. CRIU binds a
//! socket where it first was, and the file that clients use would lead nowhere.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::net::{SocketAddrUnix, getpeername, getsockname};
use serde::{Deserialize, Serialize};

use crate::criu::{FilesImage, UnixSocket};
use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes, enter};
use crate::system::call;

const SIOCUNIXFILE: usize = 0x89e0;
const LONGEST_NAME: usize = 108;

#[derive(Clone, Serialize, Deserialize)]
pub struct SocketFile {
    /// Where CRIU binds it.
    origin: PathBuf,
    /// Where it belongs.
    paths: Vec<PathBuf>,
    /// Else it was linked.
    was_renamed: bool,
}

/// Has CRIU bind each such socket where [`repair`] finds it.
pub fn capture(handles: &OpenHandles, image: &mut FilesImage) -> io::Result<Vec<SocketFile>> {
    let mut moved: Vec<SocketFile> = Vec::new();
    for socket in handles.sockets.iter().filter(|socket| socket.family == libc::AF_UNIX) {
        let file = handles.processes.open(socket.slot)?;
        let name = SocketAddrUnix::try_from(getsockname(&file)?)?;
        let Some(name) = name.path_bytes().filter(|name| !name.is_empty()) else { continue };
        // An accepted connection has its listener's name.
        if socket.kind != libc::SOCK_DGRAM && getpeername(&file).is_ok() {
            continue;
        }
        let FdSlot { process, fd } = socket.slot;
        let folder = image.file(process, fd)?.unix_socket.and_then(|socket| socket.folder);
        let origin = Path::new("/").join(as_path(&folder.unwrap_or_default())).join(as_path(name));
        let (last, meta) = file_of(&file)?;
        let (paths, is_free) = enter::root(&handles.processes, || {
            let is_free =
                origin.symlink_metadata().is_err() && origin.parent().is_some_and(Path::is_dir);
            Ok((links_to(&meta, &origin, &last), is_free))
        })?;
        if paths.is_empty() || paths == std::slice::from_ref(&origin) {
            continue;
        }
        let mut edit = UnixSocket { is_deleted: Some(false), ..UnixSocket::default() };
        let mut own = SocketFile { was_renamed: paths.contains(&last), origin, paths };
        let is_free = is_free && moved.iter().all(|other| other.origin != own.origin);
        if !is_free && !own.paths.contains(&own.origin) {
            own.origin = own.paths[0].clone();
            let name = [own.origin.as_os_str().as_bytes(), b"\0"].concat();
            if name.len() > LONGEST_NAME {
                return Err(io::Error::other(format!("{} is too long", own.origin.display())));
            }
            (edit.name, edit.folder) = (Some(name), Some(b"/".into()));
        }
        image.edit_unix_socket(process, fd, edit)?;
        moved.push(own);
    }
    Ok(moved)
}

pub fn repair(files: &[SocketFile], processes: &Processes) -> io::Result<()> {
    files.iter().try_for_each(|SocketFile { origin, paths, was_renamed }| {
        enter::root(processes, || {
            let others: Vec<_> = paths.iter().filter(|path| *path != origin).collect();
            for path in &others {
                // CRIU has removed the dead file if an older socket had that name.
                if path.symlink_metadata().is_ok() {
                    fs::remove_file(path)?;
                }
                fs::hard_link(origin, path)?;
            }
            match others.first() {
                _ if paths.contains(origin) => Ok(()),
                // The kernel then knows its path, so that the next snapshot needn't search.
                Some(path) if *was_renamed => fs::remove_file(path).and(fs::rename(origin, path)),
                _ => fs::remove_file(origin),
            }
        })
    })
}

/// The last path that the kernel knows of a socket's file.
fn file_of(socket: &File) -> io::Result<(PathBuf, Metadata)> {
    let file = open_file_of(socket)?;
    Ok((fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?, file.metadata()?))
}

pub fn open_file_of(socket: &File) -> io::Result<File> {
    // SAFETY: the request takes no pointer, and nothing else owns the descriptor that it makes.
    unsafe {
        let fd = call(libc::SYS_ioctl, [socket.as_raw_fd() as usize, SIOCUNIXFILE])?;
        Ok(File::from_raw_fd(fd as i32))
    }
}

/// Looks in the likely places first, and only then everywhere.
fn links_to(file: &Metadata, origin: &Path, last: &Path) -> Vec<PathBuf> {
    let is_it = |path: &Path| {
        path.symlink_metadata().is_ok_and(|own| (own.dev(), own.ino()) == (file.dev(), file.ino()))
    };
    // The origin may lead through symbolic links.
    let is_origin = |path: &Path| origin.canonicalize().is_ok_and(|real| real == path);
    let mut found: Vec<PathBuf> = is_it(origin).then(|| origin.into()).into_iter().collect();
    let mut folders: VecDeque<PathBuf> =
        last.parent().into_iter().chain([Path::new("/")]).map(PathBuf::from).collect();
    while (found.len() as u64) < file.nlink()
        && let Some(folder) = folders.pop_front()
    {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_dir() && !path.starts_with("/proc") && !path.starts_with("/sys") {
                folders.push_back(path);
            } else if kind.is_socket()
                && is_it(&path)
                && !is_origin(&path)
                && !found.contains(&path)
            {
                found.push(path);
            }
        }
    }
    found
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
