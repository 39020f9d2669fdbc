//! Drives CRIU over its RPC socket: one process for each dump or restore of one container.

mod donor;
mod extras;
mod failure;
mod files;
mod images;
mod messages;
mod operation;
mod pages;
mod preloads;
mod reservations;

use std::ffi::{CStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use forkspec_host::settings::CRIU_DEBUG;
use forkspec_model::{Annotate, Context, Logged, Result};

pub use self::donor::{Content, Donor, Withheld};
use self::extras::DumpNotes;
pub use self::extras::RestoreExtras;
pub use self::files::{FilesImage, UnixSocket};
pub use self::images::{HEADER, put};
use self::messages::{DUMP, FEATURE_CHECK, Options, RESTORE, Request};
pub use self::operation::CriuOperation;
pub use self::pages::DumpedMemory;
use self::preloads::order::SOCKET;
use self::preloads::{FOR_DONOR, FOR_DUMP, FOR_RESTORE, LIBRARIES};
use crate::container::{Container, ContainerInfo, settings};
use crate::disk::ForkFiles;
use crate::kernel;
use crate::sandbox::Sandbox;
use crate::system::{Cgroup, Launch, OwnedProcess};

const NOT_STARTED: &str = "could not start CRIU";
/// What CRIU has learnt of the kernel, in its /run.
const PROBE: &str = "criu.kdat";
/// The largest deleted but open file that a snapshot takes along.
const GHOST_LIMIT: u32 = 512 << 20;
/// Options that the RPC has no field for. A root is snapshotted with its memory, so reading each
/// mapped file's build id would prove nothing.
const CONFIG: &str = "file-validation filesize\n";

pub struct Criu {
    argv: Vec<OsString>,
    /// CRIU's /run, where it caches what it has learnt of the kernel.
    run: PathBuf,
    /// The run's own, outside every container's.
    cgroup: Cgroup,
}

/// A container's finished dump. CRIU still holds the container.
pub struct Dumped<'a> {
    pub operation: CriuOperation,
    withheld: &'a Withheld,
    notes: DumpNotes,
    images: &'a Path,
}

impl Criu {
    /// `argv` starts CRIU. It probes the kernel now, so that no dump has to.
    pub fn new(sandbox: &Sandbox, argv: Vec<OsString>) -> Result<Self> {
        let run = sandbox.memory().join("criu");
        let criu = Self { argv, run, cgroup: sandbox.cgroup.clone() };
        fs::create_dir_all(&criu.run).context(NOT_STARTED)?;
        fs::write(criu.run.join("config"), CONFIG).context(NOT_STARTED)?;
        for (name, library) in LIBRARIES {
            fs::write(criu.run.join(name), library).context(NOT_STARTED)?;
        }
        let program = criu.argv.last().map(Path::new).unwrap_or(Path::new(""));
        let meta = program.metadata().context(NOT_STARTED)?;
        let build = format!("{program:?} {} {}", meta.len(), meta.mtime());
        // The disk doesn't outlive the kernel's boot, so what is on it is true of this kernel.
        let libraries = LIBRARIES.map(|(_, library)| library).concat();
        let prober = crc32fast::hash(&[build.as_bytes(), &libraries].concat());
        let kept = sandbox.disk.path.join(format!("{PROBE}-{prober:x}"));
        let is_known = fs::copy(&kept, criu.run.join(PROBE)).is_ok();
        if !is_known {
            kernel::check_snapshots()?;
        }
        let notes = DumpNotes::new(&[], &[]).context(NOT_STARTED)?;
        let mut operation = criu.start_dumper(&criu.run, &notes).context(NOT_STARTED)?;
        let probe = Request { kind: FEATURE_CHECK, features: Some(()), ..Request::default() };
        operation.send(&probe).context(NOT_STARTED)?;
        operation.finish().within("CRIU can't work on this kernel")?;
        if !is_known {
            let whole = sandbox.folder.join(PROBE);
            let copied = fs::copy(criu.run.join(PROBE), &whole);
            copied.and_then(|_| fs::rename(whole, kept)).or_log("CRIU will probe the kernel again");
        }
        tracing::info!("using the CRIU at {}", program.display());
        sandbox.criu.get_or_init(|| build);
        Ok(criu)
    }

    /// Dumps a frozen container, which stays alive. `hidden` has the inode and the type of each
    /// Unix socket that it is to take for unconnected. The `withheld` pages are left to
    /// [`Criu::take_donor`].
    pub(crate) fn dump<'a>(
        &self,
        container: &Container,
        hidden: &[[u32; 2]],
        withheld: &'a Withheld,
        images: &'a Path,
    ) -> Result<Dumped<'a>> {
        let targets = container.info.mounts.iter().map(|mount| mount.target.display());
        let options = Options {
            pid: Some(container.pid()),
            leave_running: true,
            ghost_limit: GHOST_LIMIT,
            freeze_cgroup: container.cgroup.path.to_string_lossy().into(),
            external: targets.enumerate().map(|(n, path)| format!("mnt[{path}]:m{n}")).collect(),
            ..self.options()
        };
        let notes = DumpNotes::new(hidden, &withheld.mappings).context(NOT_STARTED)?;
        let begun =
            self.start_dumper(images, &notes).and_then(|it| it.begin(DUMP, options, images));
        let mut operation = begun.context(NOT_STARTED)?;
        operation.hold_at("post-dump")?;
        reservations::mark(images).or_log("a large reservation may fail to restore");
        Ok(Dumped { operation, withheld, notes, images })
    }

    /// Restores a container as far as its empty namespaces, and gives the id of its PID 1. That is
    /// the runner's child, and inherits CRIU's cgroup.
    pub(crate) fn restore(
        &self,
        (info, extras): (&ContainerInfo, &RestoreExtras),
        (images, donor): (&Path, Option<&Donor>),
        onto: &ForkFiles,
        cgroup: &Cgroup,
    ) -> Result<(CriuOperation, i32)> {
        let (root, mut external) = (onto.root(&info.name), Vec::new());
        for (n, mount) in info.mounts.iter().enumerate() {
            let path = mount.source.checked_path(onto, &info.name).context(NOT_STARTED)?;
            external.push(format!("mnt[m{n}]:{}", path.display()));
        }
        let options = Options {
            root: root.to_string_lossy().into(),
            external,
            as_sibling: true,
            inherited: extras.inherited(),
            ..self.options()
        };
        let notes = &extras.notes(settings::shows_cgroup(&info.settings)).context(NOT_STARTED)?;
        let mut operation =
            CriuOperation::new(&onto.criu_folder(&info.name), |log, rpc| match donor {
                Some(donor) => donor.fork(notes, log, rpc, cgroup, &root),
                // The root has to be a mount point.
                None => self.start(cgroup, (notes, log), rpc, &[(&root, &root)], FOR_RESTORE),
            })
            .inspect(|operation| settings::raise_limits(&info.settings, operation.pid()))
            .and_then(|operation| operation.begin(RESTORE, options, images))
            .context(NOT_STARTED)?;
        let pid = operation.hold_at("setup-namespaces");
        extras::reap_helper(notes);
        Ok((operation, pid?))
    }

    /// See [`Donor::load`].
    pub(crate) fn load_donor(&self, images: &Path, into: PathBuf) -> io::Result<Option<Donor>> {
        Donor::load(images, into, |log: &File, socket: BorrowedFd| self.start_donor(log, socket))
    }

    /// See [`Donor::take`].
    pub(crate) fn take_donor(
        &self,
        Dumped { withheld, notes, images, .. }: &Dumped,
        spare: PathBuf,
        parent: Option<&Donor>,
    ) -> io::Result<Option<Donor>> {
        let start = |log: &File, socket: BorrowedFd| self.start_donor(log, socket);
        Donor::take((withheld, notes.withheld_runs()?), (images, spare), parent, start)
    }

    /// forkspec itself makes and blocks the network, and owns the cgroups.
    fn options(&self) -> Options {
        Options {
            ext_unix_sk: true,
            tcp_established: true,
            file_locks: true,
            link_remap: true,
            notify_scripts: true,
            log_file: operation::LOG.into(),
            log_level: Some(if CRIU_DEBUG.is_set() { 4 } else { 2 }),
            config_file: self.run.join("config").to_string_lossy().into(),
            manage_cgroups_mode: Some(messages::IGNORE_CGROUPS),
            network_lock: Some(messages::SKIP_NETWORK_LOCK),
            empty_ns: libc::CLONE_NEWNET as u32,
            ..Options::default()
        }
    }

    fn start_donor(&self, log: &File, socket: BorrowedFd) -> io::Result<OwnedProcess> {
        self.start(&self.cgroup, (&File::open("/dev/null")?, log), socket, &[], FOR_DONOR)
    }

    fn start_dumper(&self, folder: &Path, notes: &DumpNotes) -> io::Result<CriuOperation> {
        CriuOperation::new(folder, |log, rpc| {
            self.start(&self.cgroup, (&notes.file, log), rpc, &[], FOR_DUMP)
        })
    }

    fn start(
        &self,
        cgroup: &Cgroup,
        (notes, log): (&File, &File),
        rpc: BorrowedFd,
        binds: &[(&Path, &Path)],
        preloads: &CStr,
    ) -> io::Result<OwnedProcess> {
        let fds: [_; SOCKET as usize + 1] = [notes.as_fd(), log.as_fd(), log.as_fd(), rpc];
        Launch {
            argv: &[&self.argv[..], &["swrk".into(), SOCKET.to_string().into()]].concat(),
            namespaces: libc::CLONE_NEWNS,
            cgroup,
            fds: &fds,
            binds: &[binds, &[(&self.run, Path::new("/run"))]].concat(),
            variable: Some(preloads),
        }
        .start()
    }
}
