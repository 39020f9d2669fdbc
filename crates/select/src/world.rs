//! All that an environment is made from, as hashes.

use std::collections::BTreeMap;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use forkspec_context::Reached;
use forkspec_observe::without_version;
use serde::{Deserialize, Serialize};

use crate::blobs::Blobs;
use crate::digest::Digest;
use crate::table::{FileFacts, Files, Table};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    /// What every test depends on and is no file. Each name is the subject of "… changed".
    pub settings: BTreeMap<String, Digest>,
    /// Files that no coverage judges: Dockerfiles, ignore files, the suite's lockfile, cassettes.
    pub fixed: Table,
    pub services: BTreeMap<String, Given>,
}

/// What a service is given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Given {
    pub built: Table,
    pub mounted: Table,
    /// None as long as nothing is built.
    pub image: Option<Image>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// The images that it starts or copies from. The same on every machine.
    pub bases: Digest,
    /// The list of its system packages.
    pub packages: Digest,
    /// Its inputs, and the cache that built it.
    pub origin: Digest,
    pub id: Digest,
    /// The files that its build wrote, by [`output_key`]. None if no coverage could excuse any.
    pub outputs: Option<Table>,
}

impl World {
    pub fn store(&self, blobs: &mut Blobs) -> Digest {
        let tables = self.services.values().flat_map(|given| {
            let outputs = given.image.as_ref().and_then(|image| image.outputs.as_ref());
            [&given.built, &given.mounted].into_iter().chain(outputs)
        });
        let links: Vec<_> =
            tables.chain([&self.fixed]).flat_map(|table| &table.0).copied().collect();
        blobs.put(self, &links)
    }
}

/// A folder's name ends in a slash.
pub fn files_of(reached: impl IntoIterator<Item = Reached>) -> Files {
    let entry = |Reached { path, is_folder, mode, hash }| {
        let mut path = path.into_os_string().into_vec();
        path.extend(is_folder.then_some(b'/'));
        (path, FileFacts { content: Digest::from_sha256(hash), mode: u64::from(mode) })
    };
    reached.into_iter().map(entry).collect()
}

/// Stands for an absolute path in a container, since the index holds only the project's paths.
pub fn output_key(path: &Path) -> Vec<u8> {
    Digest::of(without_version(path).as_os_str().as_bytes()).bytes().into()
}

/// Whether a file in an image is a log or a cache that a package manager or a compiler leaves, and
/// that differs from one build to the next. Python checks its own cache against the source.
pub fn is_by_product(path: &Path) -> bool {
    const FOLDERS: [&str; 17] = [
        "/var/log/apt/",
        "/var/log/dpkg.log/",
        "/var/log/alternatives.log/",
        "/var/cache/apt/",
        "/var/cache/debconf/",
        "/var/cache/ldconfig/",
        "/var/lib/apt/lists/",
        "/.npm/_logs/",
        "/.npm/_cacache/",
        "/.cache/pip/",
        "/node-compile-cache/",
        "/__pycache__/",
        "/.cache/go-build/",
        "/.config/go/telemetry/",
        "/tmp/hsperfdata_root/",
        "/target/maven-status/",
        "/target/maven-archiver/",
    ];
    let path = format!("{}/", path.display());
    path.ends_with(".tsbuildinfo/") || FOLDERS.iter().any(|folder| path.contains(folder))
}
