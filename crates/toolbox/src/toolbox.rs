//! Finding the toolbox in the cache, making it, and running its programs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs};

use forkspec_host::{Progress, digest};
use forkspec_model::{Annotate, Context, Logged, Problem, Result, problem};
use tempfile::TempDir;

use crate::bootstrap::{self, BootstrapRoot};
use crate::disk::{self, FileLock};
use crate::mirror;
use crate::platform::{self, HOST, NpmPackage};
use crate::process::{self, without_logins};

/// Raise it when the way of making the toolbox changes but none of the constants in its key do.
const FORMAT: &str = "2";

/// Builds run the first four. From `libbsd0` on, these are what the pinned CRIU links to.
const PACKAGES: &str =
    "crun git jq xz-utils btrfs-progs mount libbsd0 libgnutls30t64 libnftables1 libprotobuf-c1";

/// For `forkspec/node`. Debian's own npm is some 350 packages, and takes minutes to install.
const NPM: NpmPackage = NpmPackage {
    name: "npm",
    version: "10.9.4",
    sha512: "OnUG836FwboQIbqtefDNlyR0gTHzIfwRfE3DuiNewBvnMnWEpB0VEXwBlFVgqpNzIgYo/MHh3d2Hel/pszapAA==",
};

#[derive(Debug, Clone)]
pub struct Toolbox {
    pub folder: PathBuf,
    /// Differs between two makings of one recipe, as Debian's packages may.
    pub id: String,
    pub(crate) criu: Arc<OnceLock<Result<Vec<OsString>>>>,
}

impl Toolbox {
    pub fn is_made(home: &Path) -> bool {
        home.join("toolbox").join(key()).join("id").exists()
    }

    /// Opens the toolbox in `home`, making it first if need be.
    pub fn ensure(home: &Path, progress: Progress) -> Result<Self> {
        let folder = location(home)?;
        if !Self::is_made(home) {
            let (_only_maker, work) = prepare(&folder, progress)?;
            if !Self::is_made(home) {
                let made = make(work.path(), progress).and_then(|it| disk::rename(&it, &folder));
                made.within("can't make the toolbox")?;
            }
        }
        let id = fs::read_to_string(folder.join("id")).context("can't open the toolbox")?;
        disk::mark_used(&folder);
        Ok(Self { folder, id, criu: Arc::default() })
    }

    /// The Debian that has the programs.
    pub fn root(&self) -> PathBuf {
        self.folder.join("root")
    }

    /// The minimal Debian that the built-in images start from.
    pub fn debian(&self) -> PathBuf {
        self.folder.join("debian")
    }

    /// Runs one of the toolbox's programs on the host's files.
    pub fn command(&self, program: &str) -> Command {
        let files =
            ["usr/local/bin", "usr/sbin", "usr/bin"].map(|it| self.root().join(it).join(program));
        let argv = self.loader(&[], files.iter().find(|file| file.exists()).unwrap_or(&files[2]));
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env("LC_ALL", "C").env_remove("LD_PRELOAD").stdin(Stdio::null());
        command
    }

    /// `libraries` come before the root's own.
    pub(crate) fn loader(&self, libraries: &[PathBuf], program: &Path) -> Vec<OsString> {
        let own = self.root().join(HOST.libraries);
        let folders: Vec<_> = libraries.iter().chain([&own]).map(|dir| dir.as_os_str()).collect();
        let path = folders.join(":".as_ref());
        vec![own.join(HOST.loader).into(), "--library-path".into(), path, program.into()]
    }

    /// The mirror that the user names, or else the one that the toolbox was made from. Only the
    /// host knows that one's login.
    pub(crate) fn mirror(&self) -> Result<String> {
        if let Some(chosen) = mirror::chosen() {
            return Ok(chosen);
        }
        let sources = fs::read_to_string(self.debian().join("etc/apt/sources.list"))
            .context("can't read the toolbox's mirror")?;
        let first = sources.split(' ').nth(1).unwrap_or_default();
        let known = mirror::on_host().into_iter().find(|own| without_logins(own) == first);
        Ok(known.unwrap_or(first.into()))
    }
}

pub fn location(home: &Path) -> Result<PathBuf> {
    Ok(std::path::absolute(home).context("can't find the cache")?.join("toolbox").join(key()))
}

/// The sole right to fill the toolbox's `folder`, and a folder to work in.
pub fn prepare(folder: &Path, progress: Progress) -> Result<(FileLock, TempDir)> {
    let all = folder.parent().unwrap_or(folder);
    disk::make_private_dir(all)?;
    let waiting = || progress("Waiting for another forkspec that is making the toolbox");
    let lock = FileLock::exclusive(&all.join("lock"), waiting)?;
    let is_unfinished = |path: &PathBuf| path.is_dir() && !path.join("id").exists();
    for remains in disk::entries(all).into_iter().filter(is_unfinished) {
        fs::remove_dir_all(remains).or_log("could not remove an unfinished toolbox");
    }
    // Under a new name, since the apt of a run that was killed may still be at work.
    let work = tempfile::tempdir_in(all).context("can't make the toolbox")?;
    Ok((lock, work))
}

pub fn key() -> String {
    let mut recipe = vec![FORMAT, bootstrap::SUITE, PACKAGES, HOST.bun.sha512, NPM.sha512];
    recipe.extend(bootstrap::BASE_OPTIONS);
    recipe.extend(bootstrap::BASE_FILES.iter().flat_map(|(path, text, _)| [*path, *text]));
    digest::of_list(recipe)[..16].to_owned()
}

/// Makes a toolbox somewhere under `work`, and says where.
fn make(work: &Path, progress: Progress) -> Result<PathBuf> {
    check_host()?;
    let made = work.join("made");
    let root = made.join("root");
    disk::make_dir(&made)?;

    progress("Downloading mmdebstrap and npm");
    let first = BootstrapRoot::download(work, progress)?;
    let bun = first.npm_pack(&HOST.bun, progress)?;
    disk::rename(&first.npm_pack(&NPM, progress)?, &made.join("npm.tgz"))?;
    progress("Making a minimal Debian");
    first.make_debian("made/debian", progress)?;

    progress("Installing crun, Git, btrfs-progs and Bun");
    let mut copy = Command::new("cp");
    copy.arg("-a").arg(made.join("debian")).arg(&root);
    process::run(copy, progress)?.or_fail("can't copy Debian")?;
    let install = format!(
        "$APT update; $APT install --no-install-recommends {PACKAGES}
        rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin"
    );
    bootstrap::with_apt(&root, &first.mirror)
        .sh(&install, &[], progress)?
        .or_fail("can't install Debian's packages")?;
    let mut untar = Command::new("tar");
    untar.arg("-xzf").arg(bun).arg("-C").arg(root.join("usr/local/bin"));
    untar.args(["--no-same-owner", "--strip-components=2", "package/bin/bun"]);
    process::run(untar, progress)?.or_fail("can't unpack Bun")?;
    disk::set_mode(&root.join("usr/local/bin/bun"), 0o755)?;

    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    disk::write(&made.join("id"), digest::of_list([key(), now.as_nanos().to_string()]), 0o644)?;
    Ok(made)
}

fn check_host() -> Result<()> {
    if !platform::IS_SUPPORTED {
        return Err(problem!("this machine is {}", env::consts::ARCH)
            .help("run forkspec on an x86-64 or arm64 machine"));
    }
    if !rustix::process::geteuid().is_root() {
        return Err(Problem::new("it takes root").help("run forkspec with sudo"));
    }
    if process::answer(Command::new("apt-get").arg("--version")).is_none() {
        return Err(Problem::new("this machine has no apt-get")
            .help("download a release's toolbox, and run `forkspec toolbox install FILE`"));
    }
    Ok(())
}
