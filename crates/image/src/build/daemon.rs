//! The toolbox's Docker daemon, on our own storage. It runs only while an image is being made, and
//! for one process at a time, whose threads share it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};

use forkspec_host::Progress;
use forkspec_model::{Context, Problem, Result};
use forkspec_toolbox::disk::{self, FileLock};
use forkspec_toolbox::parts::builder;
use forkspec_toolbox::{Enclosure, network};

use super::{step_network, storage};
use crate::registry;
use crate::store::{ImageStore, JobFolder};

const START: &str = include_str!("scripts/daemon.sh");
const RUNTIME: &str = include_str!("scripts/runtime.sh");
const READY: &str = "API listen on";
const CERTIFICATES: &str = "/etc/docker/certs.d";

/// Starts the daemon when it is first needed, and stops it when the last [`DaemonLease`] ends.
pub struct Daemon {
    store: ImageStore,
    state: Mutex<DaemonState>,
}

#[derive(Default)]
struct DaemonState {
    leases: usize,
    /// The daemon runs until this is let go.
    alive: Option<FileLock>,
    thread: Option<JoinHandle<()>>,
}

/// Keeps the daemon, once it has started, and keeps the store from being pruned.
pub struct DaemonLease<'a> {
    daemon: &'a Daemon,
    _not_pruning: Option<FileLock>,
}

/// Runs clients of a daemon that has started.
pub struct DockerClient {
    store: ImageStore,
    programs: PathBuf,
}

impl Daemon {
    pub fn new(store: &ImageStore) -> Arc<Self> {
        Arc::new(Self { store: store.clone(), state: Mutex::default() })
    }

    pub fn lease(&self) -> Result<DaemonLease<'_>> {
        Ok(self.lease_with(Some(FileLock::shared(&self.store.lock_file())?)))
    }

    pub fn lease_to_prune(&self, _alone: &FileLock) -> DaemonLease<'_> {
        self.lease_with(None)
    }

    fn lease_with(&self, _not_pruning: Option<FileLock>) -> DaemonLease<'_> {
        self.state().leases += 1;
        DaemonLease { daemon: self, _not_pruning }
    }

    fn state(&self) -> MutexGuard<'_, DaemonState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl DaemonLease<'_> {
    pub fn client(&self, progress: Progress) -> Result<DockerClient> {
        let store = self.daemon.store.clone();
        let programs = builder::part().ensure(&store.toolbox, progress)?;
        let (client, mut state) = (DockerClient { store, programs }, self.daemon.state());
        if state.alive.is_none() {
            state.stop();
            state.start(&client, progress)?;
        }
        Ok(client)
    }
}

impl Drop for DaemonLease<'_> {
    fn drop(&mut self) {
        let mut state = self.daemon.state();
        state.leases -= 1;
        if state.leases == 0 {
            state.alive = None;
        }
    }
}

impl DaemonState {
    fn start(&mut self, client: &DockerClient, progress: Progress) -> Result<()> {
        let folder = client.store.folder.join("daemon");
        let waiting = || progress("Waiting for another forkspec's builds");
        let only_daemon = FileLock::exclusive(&folder.join("lock"), waiting)?;
        let alive = FileLock::exclusive(&folder.join("alive"), || ())?;
        let toolbox = &client.store.toolbox;
        let enclosure = step_network::equip(client.daemon_enclosure()?, toolbox, progress)?;
        let mut argv = ["unshare", "--cgroup", "sh", "-ec", START, "sh"].map(String::from).to_vec();
        argv.push(format!("--storage-driver={}", storage::driver(&client.store)));
        argv.extend(registry::plain_mirror().map(|host| format!("--insecure-registry={host}")));

        let (tell, outcome) = mpsc::channel();
        self.thread = Some(thread::spawn(move || {
            let exit = enclosure.run(&argv, |line| {
                tracing::trace!("dockerd: {line}");
                if line.contains(READY) {
                    let _ = tell.send(Ok(()));
                }
            });
            drop(only_daemon);
            let _ = tell.send(exit.and_then(|exit| {
                let last = &exit.tail[exit.tail.len().saturating_sub(5)..];
                Err(Problem::new("can't start the image builder").detail(last.join("\n")).help(
                    "check that the cache's disk has space; in a container, use --privileged",
                ))
            }));
        }));
        outcome.recv().context("can't start the image builder")??;
        self.alive = Some(alive);
        Ok(())
    }

    fn stop(&mut self) {
        self.alive = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for DaemonState {
    fn drop(&mut self) {
        self.stop();
    }
}

impl DockerClient {
    pub fn enclosure(&self) -> Enclosure {
        self.store
            .enclosure()
            .bind(&self.programs, "/run/builder")
            .bind(&self.store.folder.join("daemon"), "/run/daemon")
            .env("PATH", "/run/builder:/usr/local/bin:/usr/sbin:/usr/bin")
            .env("DOCKER_HOST", "unix:///run/daemon/socket")
            .env("DOCKER_CONFIG", "/run/client")
            .env("BUILDX_GIT_INFO", "0")
            .env("BUILDX_METADATA_PROVENANCE", "disabled")
            .env("BUILDX_NO_DEFAULT_ATTESTATIONS", "1")
    }

    pub fn enclosure_for(&self, job: &JobFolder) -> Enclosure {
        self.enclosure().bind(&job.path, "/job")
    }

    fn daemon_enclosure(&self) -> Result<Enclosure> {
        let data = storage::folder(&self.store);
        disk::make_dir(&data)?;
        let proxies = network::proxies().into_iter();
        let mut variables: Vec<_> =
            proxies.map(|(name, value)| format!("{name}={}", value.display())).collect();
        variables.extend(network::POINTERS.map(|(name, file)| format!("{name}={file}")));
        let mut enclosure = (self.enclosure().online().bind(&data, "/var/lib/docker"))
            .file("/run/runtime", RUNTIME)
            .file("/run/variables.json", serde_json::Value::from(variables).to_string())
            .env("DOCKER_BUILDKIT_RUNC_COMMAND", "/run/runtime")
            // BuildKit would cut a step's output short, and with it the cause of a failure.
            .env("BUILDKIT_STEP_LOG_MAX_SIZE", "-1")
            .env("BUILDKIT_STEP_LOG_MAX_SPEED", "-1");
        let registries = disk::entries(Path::new(CERTIFICATES));
        for file in registries.iter().flat_map(|registry| disk::entries(registry)) {
            let path = file.to_string_lossy().replacen(CERTIFICATES, "/run/etc/certs.d", 1);
            enclosure = enclosure.file(&path, fs::read(&file).unwrap_or_default());
        }
        Ok(enclosure)
    }
}
