//! The edges that `epoll` has already reported. CRIU adds each target anew, so an edge-triggered
//! one would be reported again. An edge that is lost makes a program hang, so in any doubt it stays.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};

use libc::{EPOLLET, EPOLLEXCLUSIVE, EPOLLONESHOT};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFlags, Timespec};
use rustix::io::fcntl_dupfd_cloexec;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use serde::{Deserialize, Serialize};

use super::signalfds;
use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes, enter, readiness, unreadable};
use crate::system::call;

const KCMP_EPOLL_TFD: usize = 7;
const LINK: &str = "anon_inode:[eventpoll]";

#[derive(Clone, Serialize, Deserialize)]
pub struct Poller {
    slot: FdSlot,
    /// Those that make each `signalfd` look ready.
    signals: u64,
    /// The targets that have nothing new to report.
    reported: Vec<(i32, Condition)>,
}

/// What a target is ready for, and its unread bytes.
type Condition = (u16, Option<u64>);

pub struct EpollTarget {
    pub fd: i32,
    pub events: u32,
    pub data: u64,
}

pub fn capture(handles: &OpenHandles) -> io::Result<Vec<Poller>> {
    let (processes, mut pollers) = (&handles.processes, Vec::new());
    let signals = signalfds::signals(handles)?;
    // Nothing shows whether one of these has news by the time of a restore.
    let opaque: Vec<_> = handles.slots(LINK).chain(handles.slots(signalfds::LINK)).collect();
    for slot in handles.slots(LINK) {
        let targets = targets(processes, slot)?;
        let mut reported = Vec::new();
        if targets.iter().any(EpollTarget::is_edge_triggered)
            && can_be_asked(handles, slot, &targets)?
        {
            for &EpollTarget { fd, .. } in targets.iter().filter(|it| it.is_edge_triggered()) {
                let target = FdSlot { fd, ..slot };
                if !opaque.contains(&target) {
                    reported.extend(condition(processes, target)?.map(|own| (fd, own)));
                }
            }
        }
        if !reported.is_empty() {
            let mut poller = Poller { slot, signals, reported };
            let waiting = poller.ask(processes, &targets, |_| Ok(true))?;
            poller.reported.retain(|(fd, _)| !waiting.contains(fd));
            pollers.push(poller);
        }
    }
    Ok(pollers)
}

pub fn repair(pollers: &[Poller], processes: &Processes) -> io::Result<()> {
    pollers.iter().try_for_each(|poller @ &Poller { slot, ref reported, .. }| {
        let is_new = |fd| {
            let Ok(place) = reported.binary_search_by_key(&fd, |(fd, _)| *fd) else {
                return Ok(true);
            };
            Ok(condition(processes, FdSlot { fd, ..slot })? != Some(reported[place].1))
        };
        poller.ask(processes, &targets(processes, slot)?, is_new).map(drop)
    })
}

impl EpollTarget {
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
fn targets(processes: &Processes, slot: FdSlot) -> io::Result<Vec<EpollTarget>> {
    let mut all: Vec<_> = processes.fdinfo(slot)?.lines().filter_map(EpollTarget::parse).collect();
    all.sort_by_key(|target| target.fd);
    Ok(all)
}

/// Whether each target can be armed again, through the descriptor that it was added by.
fn can_be_asked(handles: &OpenHandles, slot: FdSlot, targets: &[EpollTarget]) -> io::Result<bool> {
    let pid = handles.processes.get(slot.process)?.pid as usize;
    let is_plain = |target: &EpollTarget| {
        let place = [slot.fd, target.fd, 0];
        let arguments = [pid, pid, KCMP_EPOLL_TFD, target.fd as usize, place.as_ptr() as usize];
        // SAFETY: `place` is a `struct kcmp_epoll_slot`, which outlives the call.
        matches!(unsafe { call(libc::SYS_kcmp, arguments) }, Ok(0))
            && !(target.is_used_up_by_a_report() && target.events & EPOLLEXCLUSIVE as u32 != 0)
    };
    Ok(targets.iter().all(is_plain) && targets.is_sorted_by(|a, b| a.fd < b.fd))
}

/// Gives nothing if it isn't ready, or has bytes on their way out, whose leaving may be awaited.
fn condition(processes: &Processes, slot: FdSlot) -> io::Result<Option<Condition>> {
    let (file, mut unsent) = (processes.open(slot)?, 0i32);
    let ready = readiness(&file, PollFlags::IN | PollFlags::OUT)?.bits();
    let arguments = [file.as_raw_fd() as usize, libc::TIOCOUTQ as usize, &raw mut unsent as usize];
    // SAFETY: the request writes one number, for the files that know it.
    let _ = unsafe { call(libc::SYS_ioctl, arguments) };
    Ok((ready != 0 && unsent == 0).then(|| (ready, rustix::io::ioctl_fionread(&file).ok())))
}

impl Poller {
    /// Gives the targets whose events wait, and leaves those events that `must_stay` says.
    fn ask(
        &self,
        processes: &Processes,
        targets: &[EpollTarget],
        must_stay: impl Fn(i32) -> io::Result<bool> + Sync,
    ) -> io::Result<Vec<i32>> {
        let mut data: Vec<_> = signalfds::as_if_ready(self.signals, || {
            let mut events = Vec::with_capacity(targets.len());
            let room = rustix::buffer::spare_capacity(&mut events);
            epoll::wait(processes.open(self.slot)?, room, Some(&Timespec::default()))?;
            Ok(events.iter().map(|event| ({ event.data }).u64()).collect())
        })?;
        data.sort_unstable();
        let waiting = targets.iter().filter(|target| data.binary_search(&target.data).is_ok());
        let mut again = Vec::new();
        for target in waiting.clone().filter(|target| target.is_used_up_by_a_report()) {
            again.extend(must_stay(target.fd)?.then_some(target));
        }
        if !again.is_empty() {
            self.arm(processes, &again)?;
        }
        Ok(waiting.map(|target| target.fd).collect())
    }

    /// A target is known by its file and its descriptor's number, so a thread takes on those numbers.
    fn arm(&self, processes: &Processes, targets: &[&EpollTarget]) -> io::Result<()> {
        let above = targets.iter().map(|target| target.fd).max().unwrap_or_default() + 1;
        let pid = Pid::from_raw(processes.get(self.slot.process)?.pid).ok_or_else(unreadable)?;
        enter::empty_table(|| {
            signalfds::hold(self.signals)?;
            let lift = |fd| fcntl_dupfd_cloexec(fd, above);
            let process = lift(pidfd_open(pid, PidfdFlags::empty())?)?;
            let take = |fd| lift(pidfd_getfd(&process, fd, PidfdGetfdFlags::empty())?);
            let poller = take(self.slot.fd)?;
            for &&EpollTarget { fd, events, data } in targets {
                // SAFETY: the call takes no pointer, and no descriptor below `above` has an owner.
                let file = unsafe {
                    call(libc::SYS_dup3, [take(fd)?.as_raw_fd() as usize, fd as usize])?;
                    File::from_raw_fd(fd)
                };
                let (data, events) =
                    (EventData::new_u64(data), EventFlags::from_bits_retain(events));
                epoll::modify(&poller, file, data, events)?;
            }
            Ok(())
        })
    }
}
