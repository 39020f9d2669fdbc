//! Loop devices, which make a disk of a file.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Dev, FileType, Mode, makedev, mknodat};
use rustix::io::Errno;

use crate::system::checked;

const GET_FREE: libc::Ioctl = 0x4c82;
const CONFIGURE: libc::Ioctl = 0x4c0a;
const AUTOCLEAR: u32 = 4;

/// Opening it loads the kernel's module.
pub fn control() -> io::Result<File> {
    open(Path::new("/dev/loop-control"), FileType::CharacterDevice, makedev(10, 237))
}

/// The device is freed once it is neither open nor mounted.
pub fn attach(file: &Path) -> io::Result<(PathBuf, File)> {
    let (control, file) = (control()?, File::options().read(true).write(true).open(file)?);
    // The kernel's `struct loop_config`, of which only `fd` and `info.lo_flags` are set.
    let mut config = [0u32; 76];
    (config[0], config[15]) = (file.as_raw_fd() as u32, AUTOCLEAR);
    loop {
        // SAFETY: this request has no argument.
        let number = checked(unsafe { libc::ioctl(control.as_raw_fd(), GET_FREE) })?;
        let path = PathBuf::from(format!("/dev/loop{number}"));
        let device = open(&path, FileType::BlockDevice, id_of(number)?)?;
        // SAFETY: this request reads a `loop_config`, which is as large as `config`.
        match checked(unsafe { libc::ioctl(device.as_raw_fd(), CONFIGURE, &config) }) {
            // Someone else took it first.
            Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {}
            result => return result.map(|_| (path, device)),
        }
    }
}

/// The minor number isn't the device's own where loop devices may have partitions.
fn id_of(number: libc::c_int) -> io::Result<Dev> {
    let text = fs::read_to_string(format!("/sys/block/loop{number}/dev"))?;
    let numbers = text.trim().split_once(':');
    let id = numbers.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    id.map(|(major, minor)| makedev(major, minor)).ok_or(io::ErrorKind::InvalidData.into())
}

/// A container's /dev has only the devices that the host had when the container started.
fn open(path: &Path, kind: FileType, id: Dev) -> io::Result<File> {
    if !path.exists() {
        match mknodat(CWD, path, kind, Mode::RUSR | Mode::WUSR, id) {
            Err(Errno::EXIST) => {}
            result => result?,
        }
    }
    File::options().read(true).write(true).open(path)
}
