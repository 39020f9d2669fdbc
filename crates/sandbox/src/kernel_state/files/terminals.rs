//! The bytes that wait in a pseudo-terminal. CRIU loses a line that isn't finished, and sends the
//! rest through the terminal again, which echoes and converts it twice. So they are taken out
//! before a dump, and put back after it and after each restore.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios, tcgetattr,
    tcsetattr,
};
use serde::{Deserialize, Serialize};

use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes, field};
use crate::system::call;

const TIOCGPTPEER: usize = 0x5441;
const TIOCGPKT: usize = 0x8004_5438;
/// What a terminal holds of input that it has seen. More waits before it.
const INPUT_BYTES: usize = 4095;

#[derive(Clone, Serialize, Deserialize)]
pub struct TerminalBytes {
    master: FdSlot,
    input: Vec<u8>,
    output: Vec<u8>,
}

pub fn take(handles: &OpenHandles) -> io::Result<Vec<TerminalBytes>> {
    let mut all = Vec::new();
    for descriptor in handles.named("/dev/").filter(|file| file.link.ends_with("/ptmx")) {
        let fdinfo = handles.processes.fdinfo(descriptor.slot)?;
        let name = format!("/dev/pts/{}", field(&fdinfo, "tty-index").unwrap_or_default());
        // To open and close the other end would hang up on one that nobody has open.
        if handles.descriptors.iter().any(|other| other.link == name) {
            let master = handles.processes.open(descriptor.slot)?;
            let (input, output) = (take_input(&other_end(&master)?)?, take_output(&master)?);
            if !input.is_empty() || !output.is_empty() {
                all.push(TerminalBytes { master: descriptor.slot, input, output });
            }
        }
    }
    Ok(all)
}

pub fn put_back(all: &[TerminalBytes], processes: &Processes) -> io::Result<()> {
    for TerminalBytes { master, input, output } in all {
        let master = processes.open(*master)?;
        let (slave, (seen, unseen)) =
            (other_end(&master)?, input.split_at(input.len().min(INPUT_BYTES)));
        let literal = |modes: &mut Termios| {
            modes.input_modes = InputModes::empty();
            modes.output_modes -= OutputModes::OPOST;
            modes.local_modes &= LocalModes::ICANON;
        };
        with_modes(&slave, literal, || {
            (&slave).write_all(output)?;
            // Unlike a write to the master, this is done when it returns.
            seen.iter().try_for_each(|byte| {
                let fd = slave.as_raw_fd() as usize;
                let arguments = [fd, libc::TIOCSTI as usize, std::ptr::from_ref(byte) as usize];
                // SAFETY: the request reads one byte.
                unsafe { call(libc::SYS_ioctl, arguments) }.map(drop)
            })
        })?;
        without_blocking(&master, || (&master).write_all(unseen))?;
    }
    Ok(())
}

fn take_input(slave: &File) -> io::Result<Vec<u8>> {
    let (modes, mut input) = (tcgetattr(slave)?, Vec::new());
    if modes.local_modes.contains(LocalModes::ICANON) {
        while let Some(line) = read_some(slave)? {
            let end_of_file = modes.special_codes[SpecialCodeIndex::VEOF];
            let end = (line.last() != Some(&b'\n')).then_some(end_of_file);
            input.extend(line.into_iter().chain(end));
        }
    }
    let by_byte = |modes: &mut Termios| modes.local_modes -= LocalModes::ICANON;
    with_modes(slave, by_byte, || read_all(slave, 0, &mut input))?;
    Ok(input)
}

fn take_output(master: &File) -> io::Result<Vec<u8>> {
    let (mut output, mut has_headers) = (Vec::new(), 0i32);
    let arguments = [master.as_raw_fd() as usize, TIOCGPKT, &raw mut has_headers as usize];
    // SAFETY: the request writes one number.
    unsafe { call(libc::SYS_ioctl, arguments) }?;
    without_blocking(master, || read_all(master, usize::from(has_headers != 0), &mut output))?;
    Ok(output)
}

/// It doesn't block, and doesn't become the runner's terminal.
fn other_end(master: &File) -> io::Result<File> {
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_NONBLOCK | libc::O_CLOEXEC;
    // SAFETY: the request takes no pointer, and nothing else owns the descriptor that it makes.
    unsafe {
        let fd = call(libc::SYS_ioctl, [master.as_raw_fd() as usize, TIOCGPTPEER, flags as usize])?;
        Ok(File::from_raw_fd(fd as i32))
    }
}

/// Each read starts with `header` bytes that are left out.
fn read_all(end: &File, header: usize, into: &mut Vec<u8>) -> io::Result<()> {
    while let Some(bytes) = read_some(end)?.filter(|bytes| !bytes.is_empty()) {
        into.extend(&bytes[header..]);
    }
    Ok(())
}

fn read_some(mut end: &File) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = [0; INPUT_BYTES + 2];
    match end.read(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
        length => Ok(Some(bytes[..length?].to_vec())),
    }
}

fn with_modes(
    slave: &File,
    change: impl FnOnce(&mut Termios),
    step: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let old = tcgetattr(slave)?;
    let mut new = old.clone();
    change(&mut new);
    tcsetattr(slave, OptionalActions::Now, &new)?;
    step()?;
    Ok(tcsetattr(slave, OptionalActions::Now, &old)?)
}

fn without_blocking(master: &File, step: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let old = fcntl_getfl(master)?;
    fcntl_setfl(master, old | OFlags::NONBLOCK)?;
    step()?;
    Ok(fcntl_setfl(master, old)?)
}
