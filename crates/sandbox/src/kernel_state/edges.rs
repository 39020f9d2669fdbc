//! The edges that `epoll` has already reported. CRIU adds each target anew, so an edge-triggered
//! one would be reported again. An edge that is lost makes a program hang, so in any doubt it stays.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use libc::{EPOLLET, EPOLLEXCLUSIVE, EPOLLONESHOT};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};

use super::holdings::Holdings;
use super::processes::{Processes, Slot};
use super::{enter, signalfds};
use crate::syscall::call;

const KCMP_EPOLL_TFD: usize = 7;
const LINK: &str = "anon_inode:[eventpoll]";

#[derive(Clone, Serialize, Deserialize)]
pub struct Poller {
    slot: Slot,
    /// Those that make each `signalfd` look ready.
    signals: u64,
    /// The targets that have nothing new to report.
    reported: Vec<(i32, Condition)>,
}

/// What a target is ready for, and its unread bytes.
type Condition = (u16, Option<u64>);

pub struct Target {
    pub fd: i32,
    pub events: u32,
    pub data: u64,
}

pub fn capture(holdings: &Holdings) -> io::Result<Vec<Poller>> {
    let (processes, mut pollers) = (&holdings.processes, Vec::new());
    let signals = signalfds::signals(holdings)?;
    // Nothing shows whether one of these has news by the time of a restore.
    let opaque: Vec<_> =
        holdings.named(LINK).chain(holdings.named(signalfds::LINK)).map(|own| own.slot).collect();
    for slot in holdings.named(LINK).map(|descriptor| descriptor.slot) {
        let targets = targets(processes, slot)?;
        let mut reported = Vec::new();
        if targets.iter().any(Target::is_edge_triggered) && can_be_asked(holdings, slot, &targets)?
        {
            for &Target { fd, .. } in targets.iter().filter(|target| target.is_edge_triggered()) {
                if !opaque.contains(&Slot { fd, ..slot }) {
                    reported
                        .extend(condition(processes, Slot { fd, ..slot })?.map(|own| (fd, own)));
                }
            }
        }
        if !reported.is_empty() {
            let waiting = ask(processes, slot, &targets, signals, |_| Ok(true))?;
            reported.retain(|(fd, _)| !waiting.contains(fd));
            pollers.push(Poller { slot, signals, reported });
        }
    }
    Ok(pollers)
}

pub fn repair(pollers: &[Poller], processes: &Processes) -> io::Result<()> {
    pollers.iter().try_for_each(|&Poller { slot, signals, ref reported }| {
        let is_new = |fd| {
            let Ok(place) = reported.binary_search_by_key(&fd, |(fd, _)| *fd) else {
                return Ok(true);
            };
            Ok(condition(processes, Slot { fd, ..slot })? != Some(reported[place].1))
        };
        ask(processes, slot, &targets(processes, slot)?, signals, is_new).map(drop)
    })
}

impl Target {
    /// From a line of `fdinfo`.
    pub fn parse(line: &str) -> Option<Self> {
        let ["tfd:", fd, _, events, _, data, ..] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (events, data) = (u32::from_str_radix(events, 16), u64::from_str_radix(data, 16));
        Some(Self { fd: fd.parse().ok()?, events: events.ok()?, data: data.ok()? })
    }

    fn is_edge_triggered(&self) -> bool {
        self.events & (EPOLLET | EPOLLONESHOT) as u32 == EPOLLET as u32
    }

    fn is_used_up_by_a_report(&self) -> bool {
        self.events & (EPOLLET | EPOLLONESHOT) as u32 != 0
    }
}

/// In the order of their descriptors.
fn targets(processes: &Processes, slot: Slot) -> io::Result<Vec<Target>> {
    let mut all: Vec<_> = processes.fdinfo(slot)?.lines().filter_map(Target::parse).collect();
    all.sort_by_key(|target| target.fd);
    Ok(all)
}

/// Whether each target can be armed again, through the descriptor that it was added by.
fn can_be_asked(holdings: &Holdings, slot: Slot, targets: &[Target]) -> io::Result<bool> {
    let pid = holdings.processes.get(slot.process)?.pid as usize;
    let is_plain = |target: &Target| {
        let place = [slot.fd, target.fd, 0];
        let arguments = [pid, pid, KCMP_EPOLL_TFD, target.fd as usize, place.as_ptr() as usize];
        // SAFETY: `place` is a `struct kcmp_epoll_slot`, which outlives the call.
        matches!(unsafe { call(libc::SYS_kcmp, arguments) }, Ok(0))
            && !(target.is_used_up_by_a_report() && target.events & EPOLLEXCLUSIVE as u32 != 0)
    };
    Ok(targets.iter().all(is_plain) && targets.is_sorted_by(|a, b| a.fd < b.fd))
}

/// Gives nothing if it isn't ready, or has bytes on their way out, whose leaving may be awaited.
fn condition(processes: &Processes, slot: Slot) -> io::Result<Option<Condition>> {
    let (file, mut unsent) = (processes.open(slot)?, 0i32);
    let asked = PollFlags::IN | PollFlags::OUT | PollFlags::PRI | PollFlags::RDHUP;
    let mut fds = [PollFd::new(&file, asked)];
    rustix::io::retry_on_intr(|| poll(&mut fds, Some(&Timespec::default())))?;
    let arguments = [file.as_raw_fd() as usize, libc::TIOCOUTQ as usize, &raw mut unsent as usize];
    // SAFETY: the request writes one number, for the files that know it.
    let _ = unsafe { call(libc::SYS_ioctl, arguments) };
    let ready = fds[0].revents().bits();
    Ok((ready != 0 && unsent == 0).then(|| (ready, rustix::io::ioctl_fionread(&file).ok())))
}

/// Gives the targets whose events wait, and leaves those events that `must_stay` says.
fn ask(
    processes: &Processes,
    slot: Slot,
    targets: &[Target],
    signals: u64,
    must_stay: impl Fn(i32) -> io::Result<bool> + Sync,
) -> io::Result<Vec<i32>> {
    let mut data: Vec<_> = signalfds::as_if_ready(signals, || {
        let mut events = Vec::with_capacity(targets.len());
        let room = rustix::buffer::spare_capacity(&mut events);
        epoll::wait(processes.open(slot)?, room, Some(&Timespec::default()))?;
        Ok(events.iter().map(|event| ({ event.data }).u64()).collect())
    })?;
    data.sort_unstable();
    let waiting = targets.iter().filter(|target| data.binary_search(&target.data).is_ok());
    let mut again = Vec::new();
    for target in waiting.clone().filter(|target| target.is_used_up_by_a_report()) {
        again.extend(must_stay(target.fd)?.then_some(target));
    }
    if !again.is_empty() {
        arm(processes, slot, &again, signals)?;
    }
    Ok(waiting.map(|target| target.fd).collect())
}

/// A target is known by its file and its descriptor's number, so a thread takes on those numbers.
fn arm(processes: &Processes, slot: Slot, targets: &[&Target], signals: u64) -> io::Result<()> {
    let above = targets.iter().map(|target| target.fd).max().unwrap_or_default() + 1;
    let pid = processes.get(slot.process)?.pid as usize;
    enter::empty_table(|| {
        signalfds::hold(signals)?;
        let lift = |fd: usize| {
            // SAFETY: the descriptor is new, so nothing else owns it.
            let file = unsafe { File::from_raw_fd(fd as i32) };
            rustix::io::fcntl_dupfd_cloexec(file, above)
        };
        // SAFETY: none of these calls takes a pointer, and no descriptor below `above` has an owner.
        unsafe {
            let process = lift(call(libc::SYS_pidfd_open, [pid])?)?;
            let take = |fd: i32| {
                io::Result::Ok(lift(call(
                    libc::SYS_pidfd_getfd,
                    [process.as_raw_fd() as usize, fd as usize],
                )?)?)
            };
            let poller = take(slot.fd)?;
            for &&Target { fd, events, data } in targets {
                call(libc::SYS_dup3, [take(fd)?.as_raw_fd() as usize, fd as usize])?;
                let file = File::from_raw_fd(fd);
                epoll::modify(
                    &poller,
                    file,
                    EventData::new_u64(data),
                    EventFlags::from_bits_retain(events),
                )?;
            }
        }
        Ok(())
    })
}
