//! Drives CRIU over its RPC socket: one process for each dump or restore of one container.

mod donor;
mod failure;
mod files;
mod images;
mod messages;
mod pages;
mod preloads;
pub(crate) mod reservations;

use std::ffi::{CStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use forkspec_model::{Context, Logged, Problem, Result};
use prost::Message;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

pub(crate) use self::donor::Donor;
pub(crate) use self::files::{FilesImage, UnixSocket};
use self::messages::{Options, Request, Response};
pub(crate) use self::pages::find_words;
use crate::cgroup::Cgroup;
use crate::container::{Container, Member};
use crate::kernel;
use crate::launch::{Launch, Owned};
use crate::sandbox::Sandbox;
use crate::storage::Storage;

const LOG: &str = "criu.log";
/// What CRIU has learnt of the kernel, in its /run.
const PROBE: &str = "criu.kdat";
const PATIENCE: Duration = Duration::from_secs(300);
/// The largest deleted but open file that a snapshot takes along.
const GHOST_LIMIT: u32 = 512 << 20;
/// Options that the RPC has no field for. A root is snapshotted with its memory, so reading each
/// mapped file's build id would prove nothing.
const CONFIG: &str = "file-validation filesize\n";

pub struct Criu {
    argv: Vec<OsString>,
    /// CRIU's /run, where it caches what it has learnt of the kernel.
    run: PathBuf,
}

impl Criu {
    /// `argv` starts CRIU. It probes the kernel now, so that no dump has to.
    pub fn new(sandbox: &Sandbox, argv: Vec<OsString>) -> Result<Self> {
        let criu = Self { argv, run: sandbox.memory().join("criu") };
        let failed = "could not start CRIU";
        fs::create_dir_all(&criu.run).context(failed)?;
        fs::write(criu.run.join("config"), CONFIG).context(failed)?;
        for (name, library) in preloads::LIBRARIES {
            fs::write(criu.run.join(name), library).context(failed)?;
        }
        let program = criu.argv.last().map(Path::new).unwrap_or(Path::new(""));
        let meta = program.metadata().context(failed)?;
        let build = format!("{program:?} {} {}", meta.len(), meta.mtime());
        // The disk doesn't outlive the kernel's boot, so what is on it is true of this kernel.
        let libraries = preloads::LIBRARIES.map(|(_, library)| library).concat();
        let prober = crc32fast::hash(&[build.as_bytes(), &libraries].concat());
        let kept = sandbox.disk.path.join(format!("{PROBE}-{prober:x}"));
        let is_known = fs::copy(&kept, criu.run.join(PROBE)).is_ok();
        if !is_known {
            kernel::check_snapshots()?;
        }
        let mut call = criu.call(&sandbox.cgroup, &criu.run).context(failed)?;
        let probe =
            Request { kind: messages::FEATURE_CHECK, features: Some(()), ..Request::default() };
        call.send(&probe).context(failed)?;
        call.finish().map_err(|problem| problem.within("CRIU can't work on this kernel"))?;
        if !is_known {
            let whole = sandbox.folder.join(PROBE);
            let copied = fs::copy(criu.run.join(PROBE), &whole);
            copied.and_then(|_| fs::rename(whole, kept)).or_log("CRIU will probe the kernel again");
        }
        tracing::info!("using the CRIU at {}", program.display());
        sandbox.criu.get_or_init(|| build);
        Ok(criu)
    }

    /// Begins to dump a frozen container, which stays alive.
    pub(crate) fn dump(
        &self,
        sandbox: &Sandbox,
        container: &Container,
        into: &Storage,
    ) -> Result<Call> {
        let mounts = container.member.mounts.iter().enumerate();
        let options = Options {
            pid: Some(container.init.pid),
            leave_running: true,
            ghost_limit: GHOST_LIMIT,
            freeze_cgroup: container.cgroup.path.to_string_lossy().into(),
            external: mounts
                .map(|(n, mount)| format!("mnt[{}]:m{n}", mount.target.display()))
                .collect(),
            ..self.options()
        };
        let folder = into.criu_folder(container.name());
        self.call(&sandbox.cgroup, &folder)
            .and_then(|call| call.begin(messages::DUMP, options, &folder))
            .context("could not start CRIU")
    }

    /// Begins to restore a container, whose processes inherit CRIU's cgroup.
    pub(crate) fn restore(
        &self,
        member: &Member,
        from: &Storage,
        donor: Option<&Donor>,
        onto: &Storage,
        cgroup: &Cgroup,
    ) -> Result<Call> {
        let root = onto.root(&member.name);
        let sources = member.mounts.iter().map(|mount| mount.source.path(onto, &member.name));
        let options = Options {
            root: root.to_string_lossy().into(),
            external: sources
                .enumerate()
                .map(|(n, path)| format!("mnt[m{n}]:{}", path.display()))
                .collect(),
            ..self.options()
        };
        let images = donor.map_or_else(|| from.criu_folder(&member.name), |own| own.images.clone());
        Call::new(&onto.criu_folder(&member.name), |log, rpc| match donor {
            Some(donor) => donor.fork(log, rpc, cgroup, &root),
            // The root has to be a mount point.
            None => self.start(cgroup, log, rpc, &[(&root, &root)], preloads::FOR_RESTORE),
        })
        .and_then(|call| call.begin(messages::RESTORE, options, &images))
        .context("could not start CRIU")
    }

    /// forkspec itself makes and blocks the network, and owns the cgroups.
    fn options(&self) -> Options {
        Options {
            ext_unix_sk: true,
            tcp_established: true,
            file_locks: true,
            link_remap: true,
            notify_scripts: true,
            log_file: LOG.into(),
            log_level: Some(if std::env::var_os("FORKSPEC_CRIU_DEBUG").is_some() { 4 } else { 2 }),
            config_file: self.run.join("config").to_string_lossy().into(),
            manage_cgroups_mode: Some(messages::IGNORE_CGROUPS),
            network_lock: Some(messages::SKIP_NETWORK_LOCK),
            empty_ns: libc::CLONE_NEWNET as u32,
            ..Options::default()
        }
    }

    fn call(&self, cgroup: &Cgroup, folder: &Path) -> io::Result<Call> {
        Call::new(folder, |log, rpc| self.start(cgroup, log, rpc, &[], preloads::FOR_DUMP))
    }

    fn start(
        &self,
        cgroup: &Cgroup,
        log: &File,
        rpc: BorrowedFd,
        binds: &[(&Path, &Path)],
        preloads: &CStr,
    ) -> io::Result<Owned> {
        let null = File::open("/dev/null")?;
        self.launch(cgroup, &[null.as_fd(), log.as_fd(), log.as_fd(), rpc], binds, preloads)
    }

    fn launch(
        &self,
        cgroup: &Cgroup,
        fds: &[BorrowedFd],
        binds: &[(&Path, &Path)],
        preloads: &CStr,
    ) -> io::Result<Owned> {
        Launch {
            argv: &[&self.argv[..], &["swrk".into(), "3".into()]].concat(),
            namespaces: libc::CLONE_NEWNS,
            cgroup,
            fds,
            binds: &[binds, &[(&self.run, Path::new("/run"))]].concat(),
            variable: Some(preloads),
        }
        .start()
    }
}

/// Our end, then theirs.
fn socket_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (ours, theirs) =
        net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    set_socket_timeout(&ours, Timeout::Recv, Some(PATIENCE))?;
    set_socket_timeout(&ours, Timeout::Send, Some(PATIENCE))?;
    Ok((ours, theirs))
}

/// A dump or restore under way. Dropping it kills CRIU, after which its container is of no use.
pub(crate) struct Call {
    socket: OwnedFd,
    process: Owned,
    /// Where the log goes.
    folder: PathBuf,
    /// Whether CRIU waits for leave to go on.
    held: bool,
    /// CRIU opens these through /proc.
    _folders: Vec<File>,
}

impl Call {
    /// `start` gets the log and CRIU's end of the socket.
    fn new(
        folder: &Path,
        start: impl FnOnce(&File, BorrowedFd) -> io::Result<Owned>,
    ) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let (socket, theirs) = socket_pair()?;
        let process = start(&File::create(folder.join(LOG))?, theirs.as_fd())?;
        Ok(Self { socket, process, folder: folder.into(), held: false, _folders: Vec::new() })
    }

    fn begin(mut self, kind: i32, mut options: Options, images: &Path) -> io::Result<Self> {
        let (images, work) = (File::open(images)?, File::open(&self.folder)?);
        options.images_dir_fd = images.as_raw_fd();
        options.work_dir_fd = Some(work.as_raw_fd());
        self._folders = vec![images, work];
        self.send(&Request { kind, options: Some(options), ..Request::default() })?;
        Ok(self)
    }

    /// Lets CRIU run up to one of its callbacks, and holds it there. In a restore, gives the id
    /// of the container's first process.
    pub fn hold_at(&mut self, callback: &str) -> Result<i32> {
        loop {
            match self.next()?.notify {
                Some(notify) if notify.script == callback => return Ok(notify.pid),
                Some(_) => {}
                None => return Err(Problem::new(format!("CRIU ended before {callback}"))),
            }
        }
    }

    pub fn pid(&self) -> i32 {
        self.process.pid
    }

    pub fn finish(mut self) -> Result<()> {
        while self.next()?.notify.is_some() {}
        self.process.wait();
        if let Some(into) = std::env::var_os("FORKSPEC_CRIU_DEBUG") {
            let name = self.folder.iter().rev().take(2).collect::<Vec<_>>().join("-".as_ref());
            fs::copy(self.folder.join(LOG), Path::new(&into).join(name))
                .or_log("CRIU's log is not kept");
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Response> {
        match self.exchange() {
            Ok(response) if response.success => Ok(response),
            outcome => {
                let log = fs::read(self.folder.join(LOG)).unwrap_or_default();
                let last_word =
                    outcome.map_or_else(|error| error.to_string(), |response| response.error);
                Err(failure::explain(&String::from_utf8_lossy(&log), &last_word))
            }
        }
    }

    fn exchange(&mut self) -> io::Result<Response> {
        if self.held {
            self.send(&Request {
                kind: messages::NOTIFY,
                notify_success: Some(true),
                ..Request::default()
            })?;
        }
        let mut bytes = vec![0; 16384];
        let receive = || net::recv(&self.socket, &mut bytes[..], RecvFlags::empty());
        let (length, _) = rustix::io::retry_on_intr(receive)?;
        if length == 0 {
            return Err(io::Error::other("CRIU ended without an answer"));
        }
        let response = Response::decode(&bytes[..length])?;
        self.held = response.kind == messages::NOTIFY;
        Ok(response)
    }

    fn send(&mut self, request: &Request) -> io::Result<()> {
        net::send(&self.socket, &request.encode_to_vec(), SendFlags::NOSIGNAL)?;
        Ok(())
    }
}
