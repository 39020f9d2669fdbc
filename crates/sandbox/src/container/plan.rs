//! A container as data: what is asked for, and what is known of it once it runs.

use std::fs;
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use forkspec_agent::protocol::{FilePlan, MountKind};
use forkspec_model::Problem;
use forkspec_model::container::ContainerSettings;
use serde::{Deserialize, Serialize};

use crate::clock::{Clock, Keeper};
use crate::disk::ForkFiles;
use crate::network::NetworkPlan;

#[derive(Debug, Clone, Default)]
pub struct ContainerPlan {
    pub name: String,
    /// From [`crate::Disk::image_root_over`].
    pub image: PathBuf,
    pub mounts: Vec<MountPlan>,
    pub files: Vec<FilePlan>,
    pub user: Option<String>,
    /// If it shares another's network, this is that one's.
    pub network: NetworkPlan,
    /// For the files that belong to neither root nor that user.
    pub owners: Vec<(PathBuf, String)>,
    /// The targets of the volumes that the service may not write to.
    pub read_only: Vec<PathBuf>,
    /// Only a service has them. In any other container the agent stays PID 1. A network that they
    /// share must be named by the container that owns it.
    pub settings: Option<ContainerSettings>,
}

impl ContainerPlan {
    /// The container whose network it shares, if any.
    pub(crate) fn network_owner(&self) -> Option<&str> {
        self.settings.as_ref()?.network_owner()
    }

    /// Whether the two have a volume or a network namespace in common.
    pub fn shares_with<'a>(&'a self, other: &'a Self) -> bool {
        let volumes = |plan: &'a Self| plan.mounts.iter().filter_map(|it| it.source.volume());
        let network = |plan: &'a Self| plan.network_owner().unwrap_or(&plan.name);
        network(self) == network(other)
            || volumes(self).any(|own| volumes(other).any(|it| it == own))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MountPlan {
    pub source: MountSource,
    pub target: PathBuf,
    pub kind: MountKind,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum MountSource {
    /// The same in every fork, so it must be read-only.
    Host(PathBuf),
    /// An entry in the fork's folder of volumes, or a path below one.
    Volume(String),
    /// The container's own /dev/shm, or a tmpfs.
    Scratch { index: usize, bytes: Option<u64> },
}

impl MountSource {
    /// The name of the volume that it is, or is a part of.
    pub(crate) fn volume(&self) -> Option<&str> {
        if let Self::Volume(name) = self { name.split('/').next() } else { None }
    }

    /// A part of a volume is made if it is missing. It may not lead through a symbolic link, which a
    /// service could point at the host.
    pub(crate) fn checked_path(&self, files: &ForkFiles, container: &str) -> io::Result<PathBuf> {
        let name = match self {
            Self::Host(path) => return Ok(path.clone()),
            Self::Scratch { index, .. } => return Ok(files.scratch(container, *index)),
            Self::Volume(name) => name,
        };
        let mut path = files.root(&files.home_of(self.volume().unwrap_or_default()));
        for (depth, part) in Path::new(name).components().enumerate() {
            path.push(part);
            if !matches!(part, Component::Normal(_)) || (depth > 0 && path.is_symlink()) {
                return Err(io::Error::other("a volume's subpath leads through a symbolic link"));
            }
            if depth > 0 && fs::create_dir(&path).is_ok() {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o777))?;
            }
        }
        Ok(path)
    }
}

/// What a restore has to know of a container, beyond its memory and its files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ContainerInfo {
    pub name: String,
    /// Its place in the fork.
    pub place: usize,
    pub addresses: Vec<IpAddr>,
    /// Their targets are free of symbolic links.
    pub mounts: Vec<MountPlan>,
    /// The same targets, as they were planned.
    pub planned: Vec<PathBuf>,
    /// When its root was copied from its image, as btrfs counts time.
    pub birth: u64,
    pub settings: ContainerSettings,
    pub has_service: bool,
    /// The mounts that become read-only when the service starts.
    pub sealed: Vec<PathBuf>,
    /// The place of the container whose network it lives in, which is mostly its own.
    pub network_place: usize,
}

impl ContainerInfo {
    pub fn keeper(&self, clock: &Arc<Clock>) -> Arc<Keeper> {
        Keeper::new(clock, &self.name, !self.has_service, self.settings.no_new_privileges).into()
    }

    pub fn failed(&self, verb: &str, problem: Problem) -> Problem {
        problem.within(format!("service {:?} can't be {verb}", self.name))
    }

    pub fn is_guest(&self) -> bool {
        self.network_place != self.place
    }

    /// The name of its agent's abstract Unix socket.
    pub fn socket(&self) -> String {
        format!("{}-{}", forkspec_agent::protocol::NAME, self.place)
    }

    /// Makes the folders of its /dev/shm and its tmpfs mounts.
    pub fn add_scratch(&self, files: &ForkFiles) -> io::Result<()> {
        self.mounts.iter().try_for_each(|mount| match mount.source {
            MountSource::Scratch { index, bytes } => files.add_scratch(&self.name, index, bytes),
            _ => Ok(()),
        })
    }

    /// Gives the host's mount that was planned for `target` another source.
    pub fn rebind(&mut self, target: &Path, source: &Path) {
        for (mount, planned) in self.mounts.iter_mut().zip(&self.planned) {
            if planned == target && matches!(mount.source, MountSource::Host(_)) {
                mount.source = MountSource::Host(source.into());
            }
        }
    }
}
