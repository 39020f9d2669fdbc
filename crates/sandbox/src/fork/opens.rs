//! The files that a fork's services open or look up. Each container is watched before any of its
//! processes runs, or goes on from a snapshot, so that nothing is missed.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use forkspec_host::settings::NO_WATCHING;
use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

use crate::container::Container;
use crate::container::opens::FileWatcher;
use crate::lookups::{Lookup, LookupWatch};

/// There is one for a whole fork, since the kernel gives a user only 128 watchers.
#[derive(Default)]
pub struct ForkOpens {
    watcher: OnceLock<io::Result<FileWatcher>>,
    /// The name of the service that has each mount, and whether as its root, by the mount's id.
    owners: Mutex<HashMap<u64, (String, bool)>>,
    /// By the service's name, unless it is ignored.
    lookups: Mutex<HashMap<String, io::Result<LookupWatch>>>,
    /// Why a container is not watched.
    fault: OnceLock<String>,
}

pub struct ServiceFile {
    pub service: String,
    /// Or else in a volume.
    pub is_in_root: bool,
    /// Open for reading, even if it has been renamed or deleted since.
    pub file: File,
}

impl ForkOpens {
    pub(super) fn add(&self, container: &Container) {
        if NO_WATCHING.is_set() {
            self.fault.get_or_init(|| format!("{NO_WATCHING} is set"));
            return;
        }
        if container.info.has_service {
            let watch = LookupWatch::start(container);
            self.lookups.lock().unwrap().insert(container.name().into(), watch);
        }
        let add = || {
            let watcher = self.watcher.get_or_init(FileWatcher::new).as_ref();
            let watcher = watcher.map_err(|error| io::Error::other(error.to_string()))?;
            for mount in container.mounts_of_files(true) {
                let path = container.mount_point(mount);
                let id = statx(CWD, &path, AtFlags::empty(), StatxFlags::MNT_ID)?.stx_mnt_id;
                let owner = (container.name().into(), mount.parent().is_none());
                self.owners.lock().unwrap().insert(id, owner);
                watcher.add(&path)?;
            }
            io::Result::Ok(())
        };
        if let Some(Err(error)) = container.info.has_service.then(add) {
            let name = container.name();
            self.fault.get_or_init(|| format!("the kernel won't watch service {name:?}: {error}"));
        }
    }

    /// Spares the work of watching what a service looks up.
    pub fn ignore_lookups(&self, service: &str) {
        self.lookups.lock().unwrap().remove(service);
    }

    /// A service's since the last call. An error means that some are lost.
    pub fn take_lookups(&self, service: &str) -> io::Result<Vec<Lookup>> {
        match self.lookups.lock().unwrap().get_mut(service) {
            Some(Ok(watch)) => watch.take(),
            Some(Err(error)) => Err(io::Error::other(error.to_string())),
            None => Ok(Vec::new()),
        }
    }

    /// The paths that a service has opened since its look-ups were last taken, and how often.
    pub fn count_opens(&self, service: &str) -> Vec<(Vec<u8>, u32)> {
        let watches = self.lookups.lock().unwrap();
        watches.get(service).into_iter().flatten().flat_map(LookupWatch::count_opens).collect()
    }

    /// Returns when an open waits to be read, or after `limit`.
    pub fn wait(&self, limit: Duration) {
        match self.watcher.get() {
            Some(Ok(watcher)) => watcher.wait(limit),
            _ => std::thread::sleep(limit),
        }
    }

    /// Gives the opens that wait now, but not the runner's own. An error means that some are lost.
    pub fn read(&self, mut each: impl FnMut(ServiceFile) -> io::Result<()>) -> io::Result<()> {
        if let Some(Ok(watcher)) = self.watcher.get() {
            watcher.read_each(|pid, file| {
                if pid == std::process::id() {
                    return Ok(());
                }
                let id = statx(&file, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id;
                let owner = self.owners.lock().unwrap().get(&id).cloned();
                let (service, is_in_root) =
                    owner.ok_or_else(|| io::Error::other("a file is in no service"))?;
                each(ServiceFile { service, is_in_root, file })
            })?;
        }
        self.fault.get().map_or(Ok(()), |why| Err(io::Error::other(why.clone())))
    }
}
