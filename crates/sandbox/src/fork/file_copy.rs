//! A copy of the services' files at one moment, to read while their fork goes on or after its end.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forkspec_model::{Context, Result};

use super::Fork;
use crate::container::{Container, MountSource};
use crate::disk::{ForkFiles, subvolume};

/// Dropping it deletes the copy.
pub struct FileCopy {
    files: ForkFiles,
    /// A volume that several services share is here once.
    pub mounts: Vec<CopiedMount>,
}

/// A service's root, or one of its volumes or tmpfs mounts.
pub struct CopiedMount {
    pub service: String,
    pub target: PathBuf,
    /// On the host. Symbolic links in there must not be followed.
    pub path: PathBuf,
    /// Only a root has one.
    birth: Option<u64>,
}

impl Fork {
    /// The fork stands still meanwhile.
    pub fn copy_files(&self) -> Result<FileCopy> {
        let mut services = self.containers();
        services.retain(|container| container.info.has_service);
        let names = Vec::from_iter(services.iter().map(|it| it.name()));
        let sources = services.iter().flat_map(|it| &it.info.mounts).map(|it| &it.source);
        let volumes = Vec::from_iter(sources.filter_map(MountSource::volume));
        let files = self.sandbox.files_for(&self.sandbox.new_name());
        let copied = self
            .set_paused(true)
            .and_then(|()| files.copy_some(&self.resources.files, &names, &volumes));
        self.set_paused(false).and(copied)?;
        let mounts = mounts(&services, &files).context("could not find a fork's volumes")?;
        Ok(FileCopy { files, mounts })
    }
}

fn mounts(services: &[Arc<Container>], files: &ForkFiles) -> io::Result<Vec<CopiedMount>> {
    let (mut all, mut volumes) = (Vec::new(), BTreeMap::new());
    for info in services.iter().map(|container| &container.info) {
        let copied = |target: &Path, path, birth| {
            let (service, target) = (info.name.clone(), target.into());
            CopiedMount { service, target, path, birth }
        };
        all.push(copied(Path::new("/"), files.root(&info.name), Some(info.birth)));
        for (mount, planned) in info.mounts.iter().zip(&info.planned) {
            let copy = copied(&mount.target, mount.source.checked_path(files, &info.name)?, None);
            match &mount.source {
                MountSource::Host(_) => {}
                MountSource::Scratch { .. } => all.push(copy),
                // It is listed under the first service that may write to it.
                MountSource::Volume(_) if info.sealed.contains(planned) => {}
                MountSource::Volume(name) => drop(volumes.entry(name).or_insert(copy)),
            }
        }
    }
    all.extend(volumes.into_values());
    Ok(all)
}

impl FileCopy {
    /// A folder on the same disk that goes when the copy does.
    pub fn folder(&self) -> &Path {
        &self.files.disk
    }
}

impl CopiedMount {
    /// The inodes that may differ from the image's, with the folders that lead to them. None if
    /// any may.
    pub fn touched(&self) -> io::Result<Option<HashSet<u64>>> {
        self.birth.map(|birth| subvolume::touched_since(&self.path, birth)).transpose()
    }
}
