//! Keeps stored snapshots and unpacked images within the cache's limit, and the host from filling.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use forkspec_model::{Context, Logged, Problem, Result};
use serde::{Deserialize, Serialize};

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
    Image { root: PathBuf, parent: Option<PathBuf> },
}

impl Item {
    fn is_over(&self, root: &Path) -> bool {
        matches!(&self.kind, Kind::Image { parent: Some(parent), .. } if parent == root)
    }
}

impl Disk {
    /// Removes the least recently used until the rest are within the limit, and would be with
    /// `coming` bytes more. What a run is using stays.
    pub(crate) fn evict(&self, coming: u64) -> Result<()> {
        self.evict_past(chosen_limit()?, coming).context("could not free space in the cache")
    }

    fn evict_past(&self, limit: Option<u64>, coming: u64) -> io::Result<()> {
        let rack = Rack::open(self)?;
        rack.collect()?;
        let mut items = rack.items();
        items.extend(self.images());
        items.sort_by_key(|item| item.used);
        let held: u64 = items.iter().map(|item| item.bytes).sum();
        let room = (held + self.host_room()).saturating_sub(RESERVE);
        let limit = limit.unwrap_or(DEFAULT_LIMIT.min(room / 2)).min(room);
        let mut excess = (held + coming).saturating_sub(limit);
        let mut next = 0;
        while let Some(item) = items.get(next).filter(|_| excess > 0) {
            let is_gone = match &item.kind {
                Kind::State(id) => rack.discard(id)?,
                // A parent's going would free nothing while an image is left that shares its files.
                Kind::Image { root, .. } => {
                    !items.iter().any(|other| other.is_over(root)) && discard_image(root)?
                }
            };
            next += 1;
            if is_gone {
                excess = excess.saturating_sub(items.remove(next - 1).bytes);
                next = 0;
            }
        }
        Ok(())
    }

    /// Fails if the host can't take `bytes` more, even after eviction.
    pub(crate) fn make_room(&self, bytes: u64) -> Result<()> {
        chosen_limit()?;
        let fits = || self.host_room() >= bytes + RESERVE;
        // On a full disk these may fail, and the error below says more. What ended runs wrote comes
        // back first, so that nothing is evicted for its sake.
        for (pause, evicts) in [(0, false), (200, true), (200, false), (2000, false)] {
            if fits() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(pause));
            subvolume::trim(&self.path).or_log("could not hand space back to the host");
            if evicts && !fits() {
                self.evict(bytes).or_log("could not make room in the cache");
            }
        }
        if fits() { Ok(()) } else { Err(self.full(bytes)) }
    }

    /// Whether [`Disk::explain`] would find nothing to blame.
    pub fn is_usable(&self) -> bool {
        self.host_room() >= RESERVE && self.is_sound()
    }

    /// A full host shows as any error at all, such as a read-only file system or a dead service.
    pub fn explain(&self, problem: Problem) -> Problem {
        let cause = if self.host_room() < RESERVE {
            self.full(0)
        } else if !self.is_sound() {
            Problem::new(format!("the cache's disk in {} is damaged", self.home().display()))
                .detail("a write to it failed, as when the host is full, or a checksum did")
                .help("run again: the next run makes a new one")
        } else {
            return problem;
        };
        if cause.message == problem.message { problem } else { cause.detail(problem.message) }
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
            let ImageNote { bytes, parent } = ImageNote::read(&root);
            Some(Item { used, bytes, kind: Kind::Image { root, parent } })
        };
        let entries = fs::read_dir(self.path.join(IMAGES)).into_iter().flatten().flatten();
        let locks = entries.map(|entry| entry.path());
        locks.filter(|path| path.extension() == Some("lock".as_ref())).filter_map(item).collect()
    }
}

/// What eviction has to know of an unpacked image, measured once.
#[derive(Serialize, Deserialize)]
pub(crate) struct ImageNote {
    /// Beyond those that it shares with its parent.
    bytes: u64,
    parent: Option<PathBuf>,
}

impl ImageNote {
    /// `copied` is the root that it is a copy of, and when that was made.
    pub fn of(root: &Path, copied: Option<(PathBuf, SystemTime)>) -> Self {
        let since = copied.as_ref().and_then(|(_, time)| time.duration_since(UNIX_EPOCH).ok());
        // A file's clock lags by up to a tick.
        let since = since.map_or(i64::MIN, |since| since.as_secs() as i64 - 1);
        Self { bytes: taken_since(root, since), parent: copied.map(|(parent, _)| parent) }
    }

    pub fn write(&self, root: &Path) {
        fs::write(root.with_extension("note"), serde_json::to_vec(self).unwrap_or_default())
            .or_log("an image will be measured again");
    }

    fn read(root: &Path) -> Self {
        let text = fs::read(root.with_extension("note")).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_else(|_| {
            let note = Self::of(root, None);
            if root.exists() {
                note.write(root);
            }
            note
        })
    }
}

/// Says whether it went.
fn discard_image(root: &Path) -> io::Result<bool> {
    let Ok(lock) = File::open(root.with_extension("lock")) else { return Ok(true) };
    let is_used = || File::open(root).is_ok_and(|root| root.try_lock().is_err());
    if lock.try_lock().is_err() || lock.metadata()?.nlink() == 0 || is_used() {
        return Ok(false);
    }
    for extension in ["", "partial", "note", "lock"] {
        subvolume::remove_all(&root.with_extension(extension))?;
    }
    Ok(true)
}

pub(crate) fn taken_by(path: &Path) -> u64 {
    taken_since(path, i64::MIN)
}

/// By the files that were changed in this second or later.
fn taken_since(path: &Path, since: i64) -> u64 {
    let Ok(meta) = path.symlink_metadata() else { return 0 };
    if !meta.is_dir() {
        return if meta.ctime() >= since { meta.blocks() * 512 } else { 0 };
    }
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    entries.map(|entry| taken_since(&entry.path(), since)).sum()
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
    use super::*;

    #[test]
    fn the_least_recently_used_go_first_unless_they_are_needed() {
        let home = tempfile::tempdir().unwrap();
        let disk = Disk::at(home.path());
        let rack = Rack::open(&disk).unwrap();
        let image = |name: &str| disk.path.join(IMAGES).join(name);
        for (age, name, parent) in
            [(9, "base", None), (8, "busy", None), (7, "old", None), (6, "top", Some("base"))]
        {
            fs::create_dir_all(image(name)).unwrap();
            ImageNote { bytes: 10, parent: parent.map(image) }.write(&image(name));
            let lock = File::create(image(name).with_extension("lock")).unwrap();
            lock.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        let busy = File::open(image("busy")).unwrap();
        busy.lock_shared().unwrap();
        let [first, _] = ["first", "second"].map(|name| {
            let (id, _lock) = rack.begin(name).unwrap();
            rack.publish(&id, 10).unwrap();
            id
        });
        std::thread::sleep(Duration::from_millis(20));
        rack.mark_used(&first);

        let left = |limit| {
            disk.evict_past(Some(limit), 0).unwrap();
            let images =
                ["base", "busy", "old", "top"].into_iter().filter(|name| image(name).exists());
            images.map(String::from).chain(rack.names()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(left(60), "base busy old top first second");
        assert_eq!(left(50), "base busy top first second");
        assert_eq!(left(30), "busy first second");
        assert_eq!(left(20), "busy first");
        assert_eq!(left(0), "busy");
    }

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
