//! Frees the cache's space.

use forkspec_host::Home;
use forkspec_image::{Images, Toolbox};
use forkspec_model::Result;
use forkspec_sandbox::{Disk, Host};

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
    crate::sweep();
    Disk::discard(home.path(), host)
}
