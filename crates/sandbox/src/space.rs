//! Keeps stored snapshots and unpacked images within the cache's limit, and the host from filling.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use forkspec_model::{Context, Problem, Result};

use crate::disk::{Disk, IMAGES};
use crate::shelf::Rack;
use crate::subvolume;

const VARIABLE: &str = "FORKSPEC_CACHE_LIMIT";
const DEFAULT_LIMIT: u64 = 20_000_000_000;
/// Less than this on the host counts as full: btrfs in a sparse file can't tell, and loses writes.
const RESERVE: u64 = 256_000_000;

/// Something that can be made again.
pub(crate) struct Item {
    pub used: SystemTime,
    pub bytes: u64,
    pub kind: Kind,
}

pub(crate) enum Kind {
    State(String),
    Image(PathBuf),
}

impl Disk {
    /// Removes the least recently used until the rest are within the limit, and would be with
    /// `coming` bytes more. What a run is using stays.
    pub(crate) fn evict(&self, coming: u64) -> Result<()> {
        let failed = "could not free space in the cache";
        let rack = Rack::open(self).context(failed)?;
        rack.collect().context(failed)?;
        let mut items = rack.items();
        items.extend(self.images());
        items.sort_by_key(|item| item.used);
        let held: u64 = items.iter().map(|item| item.bytes).sum();
        let room = (held + self.host_room()).saturating_sub(RESERVE);
        let limit = chosen_limit()?.unwrap_or(DEFAULT_LIMIT.min(room / 2)).min(room);
        let mut excess = (held + coming).saturating_sub(limit);
        for item in items {
            if excess == 0 {
                break;
            }
            let is_gone = match &item.kind {
                Kind::State(id) => rack.discard(id),
                Kind::Image(root) => discard_image(root),
            };
            if is_gone.context(failed)? {
                excess = excess.saturating_sub(item.bytes);
            }
        }
        Ok(())
    }

    /// Fails if the host can't take `bytes` more, even after eviction.
    pub(crate) fn make_room(&self, bytes: u64) -> Result<()> {
        chosen_limit()?;
        if self.host_room() < bytes + RESERVE {
            // On a full disk this may fail, and the error below says more.
            let _ = self.evict(bytes);
        }
        match self.host_room() < bytes + RESERVE {
            true => Err(self.full(bytes)),
            false => Ok(()),
        }
    }

    /// A full host shows as any error at all, such as a read-only file system or a dead service.
    pub fn explain(&self, problem: Problem) -> Problem {
        if self.host_room() < RESERVE {
            let full = self.full(0);
            if full.message == problem.message { problem } else { full.detail(problem.message) }
        } else if !self.is_sound() {
            Problem::new(format!("the cache's disk in {} is damaged", self.home().display()))
                .detail("a write to it failed, as when the host is full, or a checksum did")
                .detail(problem.message)
                .help("run again: the next run makes a new one")
        } else {
            problem
        }
    }

    fn full(&self, bytes: u64) -> Problem {
        let (free, needed) = (self.host_room() / 1_000_000, (bytes + RESERVE) / 1_000_000);
        Problem::new(format!("the disk that holds {} is full", self.home().display()))
            .detail(format!("{free} MB are free, and forkspec needs {needed} MB"))
            .help("free some space, run `forkspec cache prune`, or set FORKSPEC_HOME to a larger disk")
    }

    fn host_room(&self) -> u64 {
        rustix::fs::statvfs(self.home()).map_or(u64::MAX / 2, |host| host.f_bavail * host.f_frsize)
    }

    fn images(&self) -> Vec<Item> {
        let item = |lock: PathBuf| {
            let used = lock.metadata().ok()?.modified().ok()?;
            let root = lock.with_extension("");
            Some(Item { used, bytes: image_bytes(&root), kind: Kind::Image(root) })
        };
        let entries = fs::read_dir(self.path.join(IMAGES)).into_iter().flatten().flatten();
        let locks = entries.map(|entry| entry.path());
        locks.filter(|path| path.extension() == Some("lock".as_ref())).filter_map(item).collect()
    }
}

/// Measured once.
fn image_bytes(root: &Path) -> u64 {
    let note = root.with_extension("size");
    if !root.exists() {
        return 0;
    }
    fs::read_to_string(&note).ok().and_then(|text| text.parse().ok()).unwrap_or_else(|| {
        let bytes = taken_by(root);
        let _ = fs::write(&note, bytes.to_string());
        bytes
    })
}

/// Says whether it went.
fn discard_image(root: &Path) -> io::Result<bool> {
    let Ok(lock) = File::open(root.with_extension("lock")) else { return Ok(true) };
    let is_used = || File::open(root).is_ok_and(|root| root.try_lock().is_err());
    if lock.try_lock().is_err() || lock.metadata()?.nlink() == 0 || is_used() {
        return Ok(false);
    }
    for extension in ["", "partial", "size", "lock"] {
        subvolume::remove_all(&root.with_extension(extension))?;
    }
    Ok(true)
}

pub(crate) fn taken_by(path: &Path) -> u64 {
    let Ok(meta) = path.symlink_metadata() else { return 0 };
    if !meta.is_dir() {
        return meta.blocks() * 512 / meta.nlink().max(1);
    }
    fs::read_dir(path).into_iter().flatten().flatten().map(|entry| taken_by(&entry.path())).sum()
}

fn chosen_limit() -> Result<Option<u64>> {
    size_from(VARIABLE)
}

/// The size that an environment variable gives, if it is set.
pub(crate) fn size_from(variable: &str) -> Result<Option<u64>> {
    let Some(text) = std::env::var_os(variable).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    text.to_str().and_then(parse_size).map(Some).ok_or_else(|| {
        Problem::new(format!("{variable} is {text:?}, which is not a size"))
            .help("give a number with a unit, such as 500M or 20G")
    })
}

fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number: f64 = number.trim().parse().ok().filter(|number| *number >= 0.0)?;
    let unit = unit.strip_suffix('B').unwrap_or(unit);
    let (unit, base) = unit.strip_suffix('I').map_or((unit, 1000f64), |unit| (unit, 1024.0));
    // A bare 20 is far more likely a forgotten unit than twenty bytes.
    let power = ["K", "M", "G", "T"].iter().position(|known| *known == unit);
    let power = power.or((number == 0.0 && unit.is_empty()).then_some(0))?;
    Some((number * base.powi(power as i32 + 1)) as u64)
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn a_size_needs_a_unit() {
        let sizes = [("20G", 20e9), ("1.5 gb", 1.5e9), ("2MiB", 2097152.0), ("0", 0.0)];
        for (text, bytes) in sizes {
            assert_eq!(parse_size(text), Some(bytes as u64), "{text}");
        }
        for text in ["20", "G", "-1G", "1X", "1e3", "NaN", "1é", "1GG", " "] {
            assert_eq!(parse_size(text), None, "{text}");
        }
    }
}
