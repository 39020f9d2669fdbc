//! What one run owns on the machine: a folder on the disk, a tmpfs and a cgroup.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use forkspec_model::{Context, Logged, Result};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};

use crate::container::limits::Limits;
use crate::disk::{Disk, ForkFiles, runs};
use crate::system::{Cgroup, memory};

pub(crate) const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent"));
pub(crate) const GATEWAY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/gateway"));

/// Nothing is undone when this is dropped. The run's namespaces take its processes and mounts
/// with them, and [`sweep`] removes the rest.
pub struct Sandbox {
    pub(crate) folder: PathBuf,
    pub(crate) cgroup: Cgroup,
    pub(crate) disk: Disk,
    /// Tells the run's CRIU from other builds, once there is one.
    pub(crate) criu: OnceLock<String>,
    pub(crate) limits: Arc<Limits>,
    count: AtomicU32,
}

impl Sandbox {
    /// Call it in the worker of [`crate::isolate`].
    pub fn new(disk: &Disk) -> Result<Arc<Self>> {
        let limits = Limits::enforce()?;
        sweep(disk)?;
        disk.make_room(0)?;
        let _lock = disk.lock()?;
        let (folder, cgroup) = runs::begin(&disk.path)?;
        let (criu, count) = Default::default();
        let sandbox = Self { folder, cgroup, disk: disk.clone(), criu, limits, count };
        sandbox.fill_memory().context("could not prepare the run's folder")?;
        sandbox.mount_sysfs().or_log("containers depend on how the host's /sys is mounted");
        Ok(Arc::new(sandbox))
    }

    /// A folder in memory that lasts as long as the run.
    pub fn memory(&self) -> PathBuf {
        self.folder.join("memory")
    }

    /// The gateway's program, to be mounted into a container.
    pub fn gateway(&self) -> PathBuf {
        self.memory().join("gateway")
    }

    pub(crate) fn agent(&self) -> PathBuf {
        self.memory().join("agent")
    }

    /// A name that no other fork or snapshot of the run has.
    pub(crate) fn new_name(&self) -> String {
        self.count.fetch_add(1, Ordering::Relaxed).to_string()
    }

    pub(crate) fn files_for(&self, name: &str) -> ForkFiles {
        ForkFiles { disk: self.folder.join(name), memory: self.memory().join(name), stored: None }
    }

    /// Memory images of about `bytes` go to the disk if memory is short. Also says whether there is
    /// room for donors.
    pub(crate) fn files_for_snapshot(&self, bytes: u64) -> Result<(ForkFiles, bool)> {
        let name = self.new_name();
        let (mut files, has_room) = (self.files_for(&name), memory::has_room_for(bytes));
        if !has_room {
            let size = bytes >> 20;
            tracing::warn!("memory is short, so a snapshot of {size} MiB goes to the disk");
            self.disk.make_room(bytes)?;
            files.memory = self.folder.join("spilled").join(name);
        }
        Ok((files, has_room))
    }

    /// A user namespace may mount sysfs only like one that is there already, with nothing hidden
    /// and the same rule for access times. The host's may be masked, or `noatime` as on WSL2.
    fn mount_sysfs(&self) -> std::io::Result<()> {
        let folder = self.memory().join("sysfs");
        fs::create_dir(&folder)?;
        Ok(mount("sysfs", folder, "sysfs", MountFlags::RDONLY, None)?)
    }

    fn fill_memory(&self) -> std::io::Result<()> {
        fs::create_dir(self.memory())?;
        let mount =
            |options| mount("forkspec", self.memory(), "tmpfs", MountFlags::empty(), options);
        // Memory images are written, read and freed faster in large pages, where the kernel has them.
        if mount(c"mode=700,size=80%,huge=within_size").or_log("no large pages").is_none() {
            mount(c"mode=700,size=80%")?;
        }
        // A donor has mounts of its own, and has to see the tmpfs of a fork that comes after it.
        mount_change(self.memory(), MountPropagationFlags::SHARED)?;
        for (path, program) in [(self.agent(), AGENT), (self.gateway(), GATEWAY)] {
            fs::write(&path, program)?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
        }
        Ok(())
    }
}

/// Removes what runs that have ended left behind, however they ended.
pub fn sweep(disk: &Disk) -> Result<()> {
    disk.lock().map(|_lock| runs::remove_ended(&disk.path))
}
