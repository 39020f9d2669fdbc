//! CRIU forgets that an eventfd is a semaphore, and all but 32 bits of its count.

use std::fs::File;
use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::criu::FilesImage;
use crate::kernel_state::inspect::{FdSlot, OpenHandles, Processes, field, hex_field};

/// The count that CRIU's preload makes an empty semaphore of.
const SEMAPHORE: u32 = u32::MAX;

#[derive(Clone, Serialize, Deserialize)]
pub struct Eventfd {
    slot: FdSlot,
    count: u64,
    is_semaphore: bool,
}

/// Also says whether it had to write to any, which `epoll` takes for news.
pub fn capture(handles: &OpenHandles) -> io::Result<(Vec<Eventfd>, bool)> {
    let (mut all, mut has_written) = (Vec::new(), false);
    for slot in handles.slots("anon_inode:[eventfd]") {
        let fdinfo = handles.processes.fdinfo(slot)?;
        let count = count_in(&fdinfo)?;
        let flag = field(&fdinfo, "eventfd-semaphore");
        has_written |= flag.is_none();
        let is_semaphore = match flag {
            Some(flag) => flag == "1",
            None => acts_as_semaphore(&handles.processes.open(slot)?, count)?,
        };
        if is_semaphore || count >= SEMAPHORE.into() {
            all.push(Eventfd { slot, count, is_semaphore });
        }
    }
    Ok((all, has_written))
}

/// They are restored empty.
pub fn mark(all: &[Eventfd], image: &mut FilesImage) -> io::Result<()> {
    all.iter().try_for_each(|Eventfd { slot, is_semaphore, .. }| {
        image.set_eventfd_count(slot.process, slot.fd, if *is_semaphore { SEMAPHORE } else { 0 })
    })
}

pub fn repair(all: &[Eventfd], processes: &Processes) -> io::Result<()> {
    for &Eventfd { slot, count, .. } in all {
        match count_in(&processes.fdinfo(slot)?)? {
            // Also when another of its descriptors came first.
            found if found == count => {}
            0 => add(&processes.open(slot)?, count)?,
            _ => return Err(io::Error::other("this CRIU can't make a semaphore of an eventfd")),
        }
    }
    Ok(())
}

fn count_in(fdinfo: &str) -> io::Result<u64> {
    hex_field(fdinfo, "eventfd-count")
}

/// Linux tells only since 6.5. A read takes 1 from a semaphore, and all from any other.
fn acts_as_semaphore(eventfd: &File, count: u64) -> io::Result<bool> {
    let lent = if count < 2 { 2 } else { 0 };
    add(eventfd, lent)?;
    let taken = take(eventfd)?;
    match (taken, lent) {
        (1, 0) => add(eventfd, 1)?,
        (1, _) => drop(take(eventfd)?),
        _ => add(eventfd, count)?,
    }
    Ok(taken == 1)
}

fn add(mut eventfd: &File, count: u64) -> io::Result<()> {
    if count == 0 { Ok(()) } else { eventfd.write_all(&count.to_ne_bytes()) }
}

fn take(mut eventfd: &File) -> io::Result<u64> {
    let mut count = [0; 8];
    eventfd.read_exact(&mut count).map(|()| u64::from_ne_bytes(count))
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsRawFd;

    use rustix::event::{EventfdFlags, eventfd};

    use super::*;

    #[test]
    fn a_semaphore_is_told_by_its_reads_and_keeps_its_count() {
        for (flags, count) in [EventfdFlags::empty(), EventfdFlags::SEMAPHORE]
            .into_iter()
            .flat_map(|flags| (0..4).map(move |count| (flags, count)))
        {
            let file = File::from(eventfd(count, flags).unwrap());
            assert_eq!(acts_as_semaphore(&file, count.into()).unwrap(), !flags.is_empty());
            let fdinfo = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd()));
            assert_eq!(count_in(&fdinfo.unwrap()).unwrap(), u64::from(count));
        }
    }
}
