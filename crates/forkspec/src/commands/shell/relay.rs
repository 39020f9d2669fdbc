//! Carries bytes between this process's streams and a command's, unchanged.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use forkspec_model::{Context, Problem, Result};
use forkspec_runner::Exit;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::stdio::{dup2_stdin, stderr, stdout};
use rustix::termios::{self, OptionalActions, Termios, Winsize};

use crate::output;

/// How soon a new window size or the command's end is noticed.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// More than a pipe holds. Whatever comes beyond it after the command's end is a stray child's.
const MOST_LEFT_OVER: usize = 2 << 20;

/// Standard input, out of reach of the builds that come before the command.
pub struct Keyboard(Arc<OwnedFd>);

impl Keyboard {
    pub fn take() -> Result<Self> {
        let take = || {
            let input = io::stdin().as_fd().try_clone_to_owned()?;
            dup2_stdin(File::open("/dev/null")?)?;
            io::Result::Ok(Self(Arc::new(input)))
        };
        take().context("could not read standard input")
    }

    pub fn is_terminal(&self) -> bool {
        self.0.is_terminal()
    }
}

/// While it lives, each key goes to the command as it is pressed, Ctrl-C too.
struct RawMode(Arc<OwnedFd>, Termios);

impl RawMode {
    fn enter(terminal: Arc<OwnedFd>) -> rustix::io::Result<Self> {
        let before = termios::tcgetattr(&terminal)?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(&terminal, OptionalActions::Now, &raw)?;
        Ok(Self(terminal, before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(&self.0, OptionalActions::Now, &self.1);
    }
}

/// Columns and rows.
pub fn window_size() -> (u16, u16) {
    let size = termios::tcgetwinsize(stdout()).map(|size| (size.ws_col, size.ws_row));
    size.ok().filter(|&(columns, rows)| columns > 0 && rows > 0).unwrap_or((80, 24))
}

/// Returns when the command has ended, or with nothing if this process is interrupted.
/// `ends` are a terminal's master, or the pipes of standard input, output and error.
pub fn relay(
    ends: Vec<OwnedFd>,
    wait: impl FnOnce() -> Result<Exit> + Send + 'static,
    Keyboard(keyboard): Keyboard,
) -> Result<Option<Exit>> {
    let mut ends = ends.into_iter().map(Arc::new);
    let input = ends.next().expect("an attached command has streams");
    let mut outputs: Vec<_> = ends.zip([stdout(), stderr()]).collect();
    let master = outputs.is_empty().then(|| input.clone());
    outputs.extend(master.clone().map(|master| (master, stdout())));
    let raw = master.as_ref().map(|_| RawMode::enter(keyboard.clone())).transpose();
    let _raw = raw.context("could not set the terminal up")?;

    // Its end closes the command's input.
    std::thread::spawn(move || while carry(&keyboard, input.as_fd()).is_ok_and(|n| n > 0) {});
    let ending = std::thread::spawn(wait);
    let work = move |_: &_| {
        let (mut left_over, mut size) = (0, None);
        loop {
            let has_ended = ending.is_finished();
            let now = window_size();
            if let Some(master) = master.as_ref().filter(|_| size.replace(now) != Some(now)) {
                let size = Winsize { ws_col: now.0, ws_row: now.1, ws_xpixel: 0, ws_ypixel: 0 };
                let _ = termios::tcsetwinsize(master, size);
            }
            let carried = carry_outputs(&mut outputs)?;
            left_over += if has_ended { carried } else { 0 };
            if has_ended && (carried == 0 || left_over > MOST_LEFT_OVER) {
                return ending.join().unwrap_or_else(|_| Err(Problem::new("forkspec crashed")));
            }
        }
    };
    output::drive(work, |_| ()).transpose()
}

/// Waits a tick at most. An output whose reader has gone is closed, as in a pipeline.
fn carry_outputs(outputs: &mut Vec<(Arc<OwnedFd>, BorrowedFd)>) -> Result<usize> {
    let mut fds: Vec<_> =
        outputs.iter().map(|(from, _)| PollFd::new(from, PollFlags::IN)).collect();
    while poll(&mut fds, Some(&TICK)) == Err(Errno::INTR) {}
    let ready: Vec<_> = (0..fds.len()).filter(|&index| !fds[index].revents().is_empty()).collect();
    let mut carried = 0;
    for index in ready.into_iter().rev() {
        let (from, to) = &outputs[index];
        match carry(from, *to) {
            Ok(0) | Err(Errno::PIPE) => drop(outputs.remove(index)),
            Ok(count) => carried += count,
            Err(error) => return Err(error).context("could not write the command's output"),
        }
    }
    Ok(carried)
}

/// Reads once and writes it all. Gives 0 at the end, which for a terminal is an error.
fn carry(from: &OwnedFd, to: BorrowedFd) -> rustix::io::Result<usize> {
    let mut bytes = [0; 1 << 16];
    let read = || rustix::io::read(from, &mut bytes);
    let count = patiently(from.as_fd(), PollFlags::IN, read).unwrap_or(0);
    let mut rest = &bytes[..count];
    while !rest.is_empty() {
        rest = &rest[patiently(to, PollFlags::OUT, || rustix::io::write(to, rest))?..];
    }
    Ok(count)
}

/// The caller's streams, like the master, may be non-blocking.
fn patiently(
    fd: BorrowedFd,
    until: PollFlags,
    mut step: impl FnMut() -> rustix::io::Result<usize>,
) -> rustix::io::Result<usize> {
    loop {
        match step() {
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&fd, until)], None)),
            result => return result,
        }
    }
}
