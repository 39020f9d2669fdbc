//! What is written down about a stored snapshot.

use std::collections::BTreeMap;
use std::fs;

use forkspec_model::{Problem, Result, problem};
use serde::{Deserialize, Serialize};

use super::checksums::Checksums;
use crate::disk::subvolume::Seal;
use crate::fork::snapshot::SnapshotContents;
use crate::sandbox::{AGENT, GATEWAY};

/// Raise it when an older snapshot would be read or restored wrongly.
const VERSION: u32 = 7;
const MAGIC: &str = "forkspec-snapshot";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// Tells an entry from a copy of another.
    pub id: String,
    pub provenance: Provenance,
    pub criu: Option<String>,
    pub contents: SnapshotContents,
    pub memory: Checksums,
    pub disks: BTreeMap<String, Seal>,
}

/// What a snapshot's processes have learnt or mapped, and would be wrong about elsewhere.
#[derive(Clone, Serialize, Deserialize)]
pub struct Provenance {
    programs: [(usize, u32); 2],
    kernel: String,
    cpu: String,
}

impl Provenance {
    pub fn current() -> Self {
        let system = rustix::system::uname();
        let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let traits = ["model name", "flags", "CPU part", "Features"];
        let first = cpus.lines().take_while(|line| !line.is_empty());
        Self {
            programs: [AGENT, GATEWAY].map(|program| (program.len(), crc32fast::hash(program))),
            kernel: format!("{:?} {:?}", system.release(), system.version()),
            cpu: first.filter(|line| traits.iter().any(|name| line.starts_with(name))).collect(),
        }
    }

    pub fn check(&self, current: &Self) -> Result<()> {
        let differences = [
            (self.programs != current.programs, "by another build of forkspec"),
            (self.kernel != current.kernel, "on another kernel"),
            (self.cpu != current.cpu, "on another kind of CPU"),
        ];
        let first = differences.iter().find(|(differs, _)| *differs);
        first.map_or(Ok(()), |(_, how)| Err(foreign(how)))
    }
}

pub fn foreign(how: &str) -> Problem {
    problem!("its snapshot was made {how}")
}

pub fn damaged(how: impl std::fmt::Display) -> Problem {
    problem!("its snapshot is damaged: {how}")
}

/// A line with the version and a checksum of the rest, a line of JSON, then the label.
pub fn encode(json: &[u8], label: &[u8]) -> Vec<u8> {
    let body = [json, b"\n", label].concat();
    [format!("{MAGIC} {VERSION} {:08x}\n", crc32fast::hash(&body)).as_bytes(), &body].concat()
}

/// The JSON and the label.
pub fn decode(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let unreadable = || damaged("its manifest fails its checksum");
    let (head, body) = split_line(bytes).ok_or_else(unreadable)?;
    match String::from_utf8_lossy(head).split(' ').collect::<Vec<_>>()[..] {
        [MAGIC, version, ..] if version != VERSION.to_string() => {
            Err(foreign("by another version of forkspec"))
        }
        [MAGIC, _, sum] if sum == format!("{:08x}", crc32fast::hash(body)) => {
            split_line(body).ok_or_else(unreadable)
        }
        _ => Err(unreadable()),
    }
}

fn split_line(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    bytes.iter().position(|&byte| byte == b'\n').map(|end| (&bytes[..end], &bytes[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flipped_bit_and_every_cut_is_refused() {
        let good = encode(b"{}", b"two\nlines");
        assert_eq!(decode(&good).unwrap(), (&b"{}"[..], &b"two\nlines"[..]));
        for bit in 0..good.len() * 8 {
            let mut bad = good.clone();
            bad[bit / 8] ^= 1 << (bit % 8);
            assert!(decode(&bad).is_err() && decode(&good[..bit / 8]).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn a_foreign_snapshot_says_what_differs() {
        let here = Provenance::current();
        assert!(here.check(&Provenance::current()).is_ok() && !here.cpu.is_empty());
        let why = |other: Provenance| other.check(&here).unwrap_err().message;
        assert_eq!(
            [
                why(Provenance { programs: [(1, 1); 2], ..here.clone() }),
                why(Provenance { kernel: "5.4".into(), ..here.clone() }),
                why(Provenance { cpu: "8086".into(), ..here.clone() }),
                decode(b"forkspec-snapshot 0 new fields\n").unwrap_err().message,
            ],
            [
                "its snapshot was made by another build of forkspec",
                "its snapshot was made on another kernel",
                "its snapshot was made on another kind of CPU",
                "its snapshot was made by another version of forkspec",
            ]
        );
    }
}
