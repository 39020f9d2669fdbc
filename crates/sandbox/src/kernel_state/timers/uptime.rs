//! A container's monotonic clocks stand still from late in its dump to early in its restore, and so
//! for another time in each container. A fork's own wall clock is one for all. Programs such as
//! Erlang reckon it from a monotonic one, so the two must not drift apart.

use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

use prost::Message;
use serde::{Deserialize, Serialize};

use crate::clock::{Nanoseconds, SECOND, host_now, since_1970};
use crate::criu::{HEADER, put};
use crate::kernel_state::inspect::{Processes, read_text, unreadable};

/// How far its monotonic clock, and then that of its boot, are ahead of the host's wall clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Uptime([Nanoseconds; 2]);

#[derive(prost::Message)]
struct DumpedClocks {
    #[prost(message, required, tag = "1")]
    monotonic: DumpedTime,
    #[prost(message, required, tag = "2")]
    boot: DumpedTime,
}

#[derive(prost::Message)]
struct DumpedTime {
    #[prost(uint64, required, tag = "1")]
    seconds: u64,
    #[prost(uint64, required, tag = "2")]
    nanoseconds: u64,
}

/// The time by a monotonic clock, for the runner and for a container.
pub fn now(processes: &Processes, is_of_boot: bool) -> io::Result<(Nanoseconds, Nanoseconds)> {
    let (clock, name) = match is_of_boot {
        true => (libc::CLOCK_BOOTTIME, "boottime"),
        false => (libc::CLOCK_MONOTONIC, "monotonic"),
    };
    let offset = |offsets: String| {
        let line = offsets.lines().find_map(|line| line.strip_prefix(name))?;
        let mut numbers = line.split_whitespace().map(|word| word.parse::<Nanoseconds>().ok());
        Some(numbers.next()?? * SECOND + numbers.next()??)
    };
    let ours = offset(read_text("/proc/self/timens_offsets")?);
    let theirs = offset(processes.agent()?.read("timens_offsets")?);
    let now = forkspec_agent::clock::real(clock).as_nanos() as Nanoseconds;
    ours.zip(theirs).map(|(ours, theirs)| (now, now - ours + theirs)).ok_or_else(unreadable)
}

impl Uptime {
    /// As it would be if its clocks had not lost `lag` in the last restore.
    pub fn of(processes: &Processes, lag: Nanoseconds) -> io::Result<Self> {
        let ahead = |is_of_boot| now(processes, is_of_boot).map(|(_, it)| it - host_now() + lag);
        Ok(Self([ahead(false)?, ahead(true)?]))
    }

    /// Has each restore start from the time that it was when the container was frozen.
    pub fn save(self, images: &Path, frozen: SystemTime) -> io::Result<()> {
        let frozen = since_1970(frozen);
        let [monotonic, boot] = self.0.map(|ahead| {
            let time = frozen + ahead;
            DumpedTime { seconds: (time / SECOND) as u64, nanoseconds: (time % SECOND) as u64 }
        });
        let mut files = fs::read_dir(images)?.flatten();
        let file = files.find(|it| it.file_name().as_encoded_bytes().starts_with(b"timens-"));
        let path = file.ok_or(io::ErrorKind::NotFound)?.path();
        let mut bytes = fs::read(&path)?;
        bytes.truncate(HEADER);
        put(&mut bytes, &DumpedClocks { monotonic, boot }.encode_to_vec());
        fs::write(path, bytes)
    }

    /// What a restored container has lost against a wall clock that stood still for `delay`.
    pub fn lag(self, processes: &Processes, delay: Nanoseconds) -> io::Result<Nanoseconds> {
        Ok((self.0[0] - delay - Self::of(processes, 0)?.0[0]).max(0))
    }
}
