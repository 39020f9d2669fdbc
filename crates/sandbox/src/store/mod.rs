//! Snapshots that outlive their run. Their memory lies on the host's file system, where a full disk
//! is a plain error and pages are cached once. Their roots are read-only subvolumes on the disk.

mod checksums;
mod manifest;
mod memory;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkspec_agent::protocol::PROGRAM;
use forkspec_model::{Context, Logged, Problem, Result, problem};

use self::checksums::Checksums;
use self::manifest::{Manifest, Provenance, damaged, foreign};
use self::memory::NOT_STORED;
use crate::container::{MountPlan, MountSource};
use crate::disk::ForkFiles;
use crate::disk::snapshot_folders::SnapshotFolders;
use crate::disk::subvolume::{self, Seal};
use crate::fork::snapshot::Snapshot;
use crate::sandbox::Sandbox;
use crate::system::parallel;

const MANIFEST: &str = "manifest";

#[derive(Clone)]
pub struct SnapshotStore {
    sandbox: Arc<Sandbox>,
    folders: SnapshotFolders,
    provenance: Provenance,
    /// The entries whose memory this run has read in full.
    verified: Arc<Mutex<HashSet<String>>>,
}

/// While this or a snapshot from it lives, no run removes its files.
pub struct StoredSnapshot {
    store: SnapshotStore,
    lock: Arc<File>,
    manifest: Manifest,
    label: Vec<u8>,
}

impl SnapshotStore {
    pub fn open(sandbox: &Arc<Sandbox>) -> Result<Self> {
        let failed = "could not open the stored snapshots";
        let folders = SnapshotFolders::open(&sandbox.disk).context(failed)?;
        let provenance = Provenance::current();
        Ok(Self { sandbox: sandbox.clone(), folders, provenance, verified: Arc::default() })
    }

    /// Other runs see all of it or nothing. It replaces what had this name.
    pub fn put(&self, name: &str, snapshot: &Snapshot, label: &[u8]) -> Result<()> {
        check_name(name)?;
        let disk = &self.sandbox.disk;
        disk.make_room(snapshot.memory_bytes())?;
        let (id, lock) = self.folders.begin(name).context(NOT_STORED)?;
        let outcome =
            self.write(&id, lock, snapshot, label).map_err(|problem| disk.explain(problem));
        // What it replaced, or what there is of it. The next eviction tries again.
        self.folders.collect().or_log("a replaced state stays");
        outcome
    }

    fn write(&self, id: &str, lock: File, snapshot: &Snapshot, label: &[u8]) -> Result<()> {
        let (from, into) = (&snapshot.files, self.files(id, lock.into()));
        let disks = parallel(from.roots().context(NOT_STORED)?, |name| {
            fs::create_dir_all(into.disk.join(&name))
                .and_then(|()| subvolume::snapshot(&from.root(&name), &into.root(&name)))
                .and_then(|()| Seal::put_on(&into.root(&name)))
                .map(|seal| (name, seal))
                .context(NOT_STORED)
        })?;
        let manifest = Manifest {
            id: id.into(),
            provenance: self.provenance.clone(),
            criu: self.sandbox.criu.get().cloned(),
            contents: snapshot.contents.clone(),
            memory: memory::copy(snapshot, &into)?,
            disks: BTreeMap::from_iter(disks),
        };
        let json = serde_json::to_vec(&manifest).context(NOT_STORED)?;
        fs::write(self.folders.folder(id).join(MANIFEST), manifest::encode(&json, label))
            .context(NOT_STORED)?;
        if !self.sandbox.disk.is_usable() {
            return Err(Problem::new(NOT_STORED));
        }
        // What it shares with other stored snapshots counts for each.
        let written = |name: &String| {
            let dump = snapshot.contents.dumps.iter().find(|dump| dump.info.name == *name);
            subvolume::written_since(&into.root(name), dump.map_or(0, |dump| dump.info.birth))
        };
        let on_disk =
            manifest.disks.keys().map(written).sum::<io::Result<u64>>().context(NOT_STORED)?;
        self.folders.publish(id, snapshot.memory_bytes() + on_disk).context(NOT_STORED)
    }

    /// An error says why the entry is damaged or foreign, and the entry is then gone.
    pub fn find(&self, name: &str) -> Result<Option<StoredSnapshot>> {
        check_name(name)?;
        let found = self.folders.find(name).context("could not look for a stored snapshot")?;
        let Some((id, lock)) = found else { return Ok(None) };
        let read = || {
            let missing = |_| damaged("its manifest is missing");
            let lock = Arc::new(lock.map_err(missing)?);
            let bytes = fs::read(self.folders.folder(&id).join(MANIFEST)).map_err(missing)?;
            let (json, label) = manifest::decode(&bytes)?;
            let manifest: Manifest = serde_json::from_slice(json)
                .map_err(|_| foreign("by another build of forkspec"))?;
            if manifest.id != id {
                return Err(damaged("its manifest is another's"));
            }
            let stored =
                StoredSnapshot { store: self.clone(), lock, manifest, label: label.into() };
            stored.check().map(|()| Some(stored))
        };
        read().inspect_err(|_| self.withdraw(&id))
    }

    /// Whoever has found it can still use it.
    pub fn remove(&self, name: &str) {
        if let Some(id) = self.folders.id_of(name) {
            self.withdraw(&id);
        }
    }

    /// In alphabetical order.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        self.folders.names().into_iter().filter(|name| name.starts_with(prefix)).collect()
    }

    /// Removes the least recently used snapshots and unpacked images that exceed the cache's limit.
    pub fn evict(&self) -> Result<()> {
        self.sandbox.disk.evict(0)
    }

    fn withdraw(&self, id: &str) {
        // One that stays is refused again, or evicted.
        let removed = self.folders.withdraw(id).and_then(|()| self.folders.discard(id));
        removed.or_log("an outdated state stays");
    }

    fn files(&self, id: &str, lock: Arc<File>) -> ForkFiles {
        let memory = self.folders.folder(id).join("memory");
        ForkFiles { disk: self.folders.disks(id), memory, stored: Some(lock) }
    }
}

impl StoredSnapshot {
    pub fn label(&self) -> &[u8] {
        &self.label
    }

    /// Since its processes were frozen. One from the future, by a clock set back, is as old as can be.
    pub fn age(&self) -> Duration {
        self.manifest.contents.made.elapsed().unwrap_or(Duration::MAX)
    }

    /// Each mount from the host takes the source of the one in `host_mounts` with its target, or
    /// else keeps its own. An error says why the entry is of no use, and the entry is then gone.
    pub fn open(&self, host_mounts: &[MountPlan]) -> Result<Snapshot> {
        let Self { store, manifest, .. } = self;
        self.check().and_then(|()| self.verify()).inspect_err(|_| store.withdraw(&manifest.id))?;
        store.folders.mark_used(&manifest.id);
        let mut contents = manifest.contents.clone();
        for dump in &mut contents.dumps {
            dump.info.rebind(PROGRAM.as_ref(), &store.sandbox.agent());
            for mount in host_mounts {
                if let MountSource::Host(source) = &mount.source {
                    dump.info.rebind(&mount.target, source);
                }
            }
        }
        Ok(Snapshot::new(&store.sandbox, self.files(), contents))
    }

    /// All that is quick to check.
    fn check(&self) -> Result<()> {
        let Self { store, manifest, .. } = self;
        manifest.provenance.check(&store.provenance)?;
        if store.sandbox.criu.get().is_some_and(|own| Some(own) != manifest.criu.as_ref()) {
            return Err(foreign("by another build of CRIU"));
        }
        if !store.sandbox.disk.is_sound() {
            return Err(damaged("a write or a checksum has failed on the cache's disk"));
        }
        let files = self.files();
        for (name, seal) in &manifest.disks {
            if Seal::of(&files.root(name)).ok().as_ref() != Some(seal) {
                return Err(damaged(format!("the files of {name:?} are changed or missing")));
            }
        }
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        let Self { store, manifest, .. } = self;
        if !store.verified.lock().unwrap().contains(&manifest.id) {
            let found = Checksums::of(&self.files().memory).map_err(|why| damaged(why.message))?;
            if let Some(file) = manifest.memory.difference(&found) {
                return Err(damaged(format!("{file} fails its checksum")));
            }
            store.verified.lock().unwrap().insert(manifest.id.clone());
        }
        Ok(())
    }

    fn files(&self) -> ForkFiles {
        self.store.files(&self.manifest.id, self.lock.clone())
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    match (1..=200).contains(&name.len()) && name.bytes().all(is_plain) {
        true => Ok(()),
        false => Err(problem!("{name:?} can't be the name of a stored snapshot")),
    }
}
