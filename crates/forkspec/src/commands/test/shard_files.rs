//! What a shard's record says of the project's files, so that `merge` can tell whether all shards
//! ran the same code.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use forkspec_host::{Caller, Repository, short_hash};
use forkspec_model::run::{RunRecord, ShardFiles};

/// `common` are the files that every test depends on, and `reports` what the run itself writes.
pub fn describe(
    root: &Path,
    record: &RunRecord,
    common: &BTreeSet<String>,
    reports: &[PathBuf],
    began: SystemTime,
) -> ShardFiles {
    // Each machine makes its own ignored files, and two builds of one commit may differ.
    let ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let ignored = record.git.as_ref().map(|_| Repository::new(root, Caller::find()).git(&ignored));
    let ignored =
        String::from_utf8_lossy(&ignored.and_then(Result::ok).unwrap_or_default()).into_owned();
    let ignored: HashSet<_> = ignored.split_terminator('\0').map(Path::new).collect();
    let counts = |path: &&String| {
        !path.ends_with(".log") && !Path::new(path).ancestors().any(|path| ignored.contains(path))
    };
    let reached = record.reach.iter().flat_map(|reach| &reach.paths).filter(counts);
    let hashed = reached.map(|path| (path.clone(), hash(&root.join(path), began)));
    let (common, others) = hashed.partition(|(path, _)| common.contains(path));
    let reports = reports.iter().filter_map(|path| path.strip_prefix(root).ok());
    let reports = reports.map(|path| path.display().to_string()).collect();
    ShardFiles { common, others, reports }
}

/// The run had the file as it was at its start. If it has changed since, it equals no other shard's.
fn hash(file: &Path, began: SystemTime) -> String {
    let content = fs::read_link(file).map(|link| link.into_os_string().into_encoded_bytes());
    let hash =
        content.map(|link| short_hash(&link[..])).or_else(|_| fs::File::open(file).map(short_hash));
    let changed = |it: fs::Metadata| Duration::new(it.ctime() as u64, it.ctime_nsec() as u32);
    let is_old = file.symlink_metadata().is_ok_and(|it| UNIX_EPOCH + changed(it) <= began);
    let unknown = || short_hash(format!("{began:?}").as_bytes()).unwrap_or_default();
    hash.flatten().ok().filter(|_| is_old).unwrap_or_else(unknown)
}
