//! Frees the cache's space.

use std::path::Path;

use forkspec_context::Project;
use forkspec_host::Home;
use forkspec_image::Images;
use forkspec_model::{Logged, Result};
use forkspec_sandbox::{Disk, Host};
use forkspec_toolbox::Toolbox;

/// Drops the images that have not been used for a while, and the disk, whose contents the next
/// run makes again from the images that it needs.
pub fn prune(home: &Home, host: &Host) -> Result<()> {
    discard_disk(home, host)?;
    if Toolbox::is_made(home.path()) {
        Images::open(home.path(), &Toolbox::ensure(home.path(), &|_| {})?)?.prune()?;
    }
    Ok(())
}

pub fn clean(home: &Home, host: &Host) -> Result<()> {
    discard_disk(home, host)?;
    home.empty()
}

fn discard_disk(home: &Home, host: &Host) -> Result<()> {
    home.exclude_runs()?;
    // The disk holds the only note of a killed run's cgroups.
    sweep();
    Disk::discard(home.path(), host)
}

/// Removes what ended runs left on the disk. The supervisor calls it when the worker has gone.
pub fn sweep() {
    forkspec_sandbox::remove_own_cgroups().or_log("the run's cgroups stay");
    if let Some(disk) = Disk::find(&Home::location()) {
        // The next run tries again, and says so if it fails.
        forkspec_sandbox::sweep(&disk).or_log("the run's remains stay");
        let left = "a project's copy stays";
        let withdraw = |folder: &Path| _ = Project::withdraw(folder).or_log(left);
        disk.tidy_projects(Project::is_provisional, withdraw).or_log(left);
    }
}
