//! What a shard's record says of the project's files, so that `merge` can tell whether all shards
//! ran the same code.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use forkspec_context::Project;
use forkspec_host::{Caller, Repository};
use forkspec_model::run::ShardFiles;

/// `common` are the files that every test depends on, and `reports` what the run itself writes.
pub fn describe(
    project: &Project,
    common: &BTreeSet<String>,
    others: &[String],
    reports: &[PathBuf],
) -> ShardFiles {
    let root = project.root();
    // Each machine makes its own ignored files, and two builds of one commit may differ.
    let ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let ignored = Repository::new(root, Caller::find()).git(&ignored).unwrap_or_default();
    let ignored = String::from_utf8_lossy(&ignored);
    let ignored: HashSet<_> = ignored.split_terminator('\0').map(Path::new).collect();
    let counts = |path: &&String| {
        !path.ends_with(".log") && !Path::new(path).ancestors().any(|path| ignored.contains(path))
    };
    let hashed = common.iter().chain(others).filter(counts).filter_map(|path| {
        let file = project
            .reach_file(path.as_ref())
            .into_iter()
            .find(|file| file.path == Path::new(path))?;
        // Long enough to tell two versions of a file apart.
        Some((path.clone(), file.hash[..4].iter().map(|byte| format!("{byte:02x}")).collect()))
    });
    let (common, others) = hashed.partition(|(path, _)| common.contains(path));
    let reports = reports.iter().filter_map(|path| path.strip_prefix(root).ok());
    let reports = reports.map(|path| path.display().to_string()).collect();
    ShardFiles { common, others, reports }
}
