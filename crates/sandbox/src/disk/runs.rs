//! Each run's folder on the disk and its cgroup, and their removal however the run has ended.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use forkspec_model::{Context, Logged, Result};

use super::subvolume;
use crate::system::Cgroup;
use crate::system::isolate::COMMAND_ID;

const RUNS: &str = "runs";
/// Locked while its run lives. It holds the path of the run's cgroup.
const CLAIM: &str = "claim";
/// How many this command has begun.
static BEGUN: AtomicU32 = AtomicU32::new(0);

/// Makes a new run's folder and cgroup. The caller holds the disk's lock.
pub fn begin(disk: &Path) -> Result<(PathBuf, Cgroup)> {
    let id = format!("{}-{}", *COMMAND_ID, BEGUN.fetch_add(1, Ordering::Relaxed));
    let (folder, cgroup) = (disk.join(RUNS).join(&id), cgroup_of(&id)?);
    let claim = || {
        fs::create_dir_all(&folder)?;
        fs::write(folder.join(CLAIM), cgroup.to_string_lossy().as_bytes())?;
        let claim = File::open(folder.join(CLAIM))?;
        claim.lock().map(|()| claim)
    };
    // Forks are torn down in the background, so only the end of the process ends the claim.
    std::mem::forget(claim().context("could not prepare the run's folder")?);
    Ok((folder, Cgroup::create(cgroup)?))
}

/// For the supervisor, once its worker has gone. A disk that has failed may have lost their claims.
pub fn remove_own_cgroups() -> Result<()> {
    let prefix = format!("forkspec-{}-", *COMMAND_ID);
    let all = fs::read_dir(Cgroup::current()?.path).context("could not list the cgroups")?;
    let mut own = all.flatten().filter(|it| it.file_name().to_string_lossy().starts_with(&prefix));
    own.try_for_each(|it| Cgroup { path: it.path() }.remove()).context("could not remove a cgroup")
}

/// The caller holds the disk's lock.
pub fn remove_ended(disk: &Path) {
    for run in fs::read_dir(disk.join(RUNS)).into_iter().flatten().flatten() {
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
