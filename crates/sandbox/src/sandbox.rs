//! What one run owns on the machine: a folder on the disk, a tmpfs and a cgroup.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use forkspec_model::{Context, Logged, Result};
use rustix::mount::{MountFlags, mount};

use crate::cgroup::Cgroup;
use crate::disk::Disk;
use crate::isolate::COMMAND_ID;
use crate::limits::Limits;
use crate::subvolume;

pub(crate) const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent"));
pub(crate) const GATEWAY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/gateway"));
/// Locked while its run lives. It holds the path of the run's cgroup.
const CLAIM: &str = "claim";
/// How many this command has made.
static SANDBOXES: AtomicU32 = AtomicU32::new(0);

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
        let id = format!("{}-{}", *COMMAND_ID, SANDBOXES.fetch_add(1, Ordering::Relaxed));
        let (folder, cgroup) = (disk.path.join("runs").join(&id), cgroup_of(&id)?);
        let failed = "could not prepare the run's folder";
        claim(&folder, &cgroup).context(failed)?;
        let sandbox = Self {
            folder,
            cgroup: Cgroup::create(cgroup)?,
            disk: disk.clone(),
            criu: OnceLock::new(),
            limits,
            count: AtomicU32::new(0),
        };
        sandbox.fill_memory().context(failed)?;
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
        [(self.agent(), AGENT), (self.gateway(), GATEWAY)].into_iter().try_for_each(
            |(path, program)| {
                fs::write(&path, program)?;
                fs::set_permissions(path, fs::Permissions::from_mode(0o755))
            },
        )
    }
}

fn claim(folder: &Path, cgroup: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join(CLAIM), cgroup.to_string_lossy().as_bytes())?;
    let claim = File::open(folder.join(CLAIM))?;
    claim.lock()?;
    // Forks are torn down in the background, so only the end of the process ends the claim.
    std::mem::forget(claim);
    Ok(())
}

/// Removes what runs that have ended left behind, however they ended.
pub fn sweep(disk: &Disk) -> Result<()> {
    disk.lock().map(|_lock| remove_ended(disk))
}

/// For the supervisor, once its worker has gone. A disk that has failed may have lost their claims.
pub fn remove_own_cgroups() -> Result<()> {
    let prefix = format!("forkspec-{}-", *COMMAND_ID);
    let all = fs::read_dir(Cgroup::current()?.path).context("could not list the cgroups")?;
    let mut own = all.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(&prefix));
    own.try_for_each(|it| Cgroup { path: it.path() }.remove()).context("could not remove a cgroup")
}

/// The caller holds the disk's lock.
pub(crate) fn remove_ended(disk: &Disk) {
    for run in fs::read_dir(disk.path.join("runs")).into_iter().flatten().flatten() {
        let claim = run.path().join(CLAIM);
        if File::open(&claim).is_ok_and(|claim| claim.try_lock().is_err()) {
            continue;
        }
        // A full host loses the claim's text. The run's supervisor is in the cgroup above its own.
        let noted = fs::read_to_string(&claim).ok().filter(|path| path.starts_with('/'));
        let guessed = || cgroup_of(&run.file_name().to_string_lossy()).ok();
        let cgroup = noted.map(PathBuf::from).or_else(guessed);
        // What can't go now is tried again by the next run.
        let removed = cgroup.map_or(Ok(()), |path| Cgroup { path }.remove());
        removed
            .and_then(|()| subvolume::remove_all(&run.path()))
            .or_log("an ended run's remains stay");
    }
}

fn cgroup_of(run: &str) -> Result<PathBuf> {
    Ok(Cgroup::current()?.path.join(format!("forkspec-{run}")))
}
