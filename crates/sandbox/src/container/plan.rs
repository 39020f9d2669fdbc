//! A container as data: what is asked for, and what is known of it once it runs.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use forkspec_agent::protocol::{FilePlan, MountKind};
use forkspec_model::Problem;
use serde::{Deserialize, Serialize};

use crate::disk::ForkFiles;
use crate::network::NetworkPlan;

#[derive(Debug, Clone)]
pub struct ContainerPlan {
    /// Also its hostname.
    pub name: String,
    /// From [`crate::Disk::image_root_over`].
    pub image: PathBuf,
    pub mounts: Vec<MountPlan>,
    pub files: Vec<FilePlan>,
    pub user: Option<String>,
    pub network: NetworkPlan,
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
    /// An entry in the fork's folder of volumes.
    Volume(String),
    /// The container's own /dev/shm.
    SharedMemory,
}

impl MountSource {
    pub(crate) fn path(&self, files: &ForkFiles, container: &str) -> PathBuf {
        match self {
            Self::Host(path) => path.clone(),
            Self::Volume(name) => files.volumes().join(name),
            Self::SharedMemory => files.shared_memory(container),
        }
    }
}

/// What a restore has to know of a container, beyond its memory and its files.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ContainerInfo {
    pub name: String,
    /// Its place in the fork.
    pub place: usize,
    pub addresses: Vec<Ipv4Addr>,
    /// Their targets are free of symbolic links.
    pub mounts: Vec<MountPlan>,
    /// The same targets, as they were planned.
    pub planned: Vec<PathBuf>,
    /// When its root was copied from its image, as btrfs counts time.
    pub birth: u64,
}

impl ContainerInfo {
    pub fn failed(&self, verb: &str, problem: Problem) -> Problem {
        problem.within(format!("service {:?} can't be {verb}", self.name))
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
