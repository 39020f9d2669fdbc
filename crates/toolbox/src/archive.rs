//! A toolbox with all its parts as one file, for machines that can't make their own.
//!
//! It is a tar file in Zstandard, whose checksum covers all of it. The first entry is its label.

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::iter::successors;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

use forkspec_host::{Progress, digest};
use forkspec_model::{Annotate, Context, Problem, Result, problem};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::parts::{ToolboxPart, builder, criu, harness, node, npm, pasta};
use crate::platform::HOST;
use crate::toolbox::{self, Toolbox};

/// What a toolbox has before any part is added.
const BASE_ENTRIES: [&str; 4] = ["id", "npm.tgz", "debian", "root"];
const LABEL: &str = "toolbox.json";
const LEVEL: i32 = 3;

#[derive(Serialize, Deserialize)]
struct ArchiveLabel {
    /// Of the forkspec that made it. It is only for messages.
    version: String,
    architecture: String,
    /// Stands for all that the archive must hold.
    recipe: String,
}

impl ArchiveLabel {
    fn ours(parts: &[ToolboxPart]) -> Self {
        let names = parts.iter().map(|part| part.name.clone());
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            architecture: HOST.architecture.into(),
            recipe: digest::of_list(names.chain([toolbox::key()])),
        }
    }

    fn admit(&self, theirs: &Self) -> Result<()> {
        let Self { version, architecture, recipe } = self;
        let why = if theirs.architecture != *architecture {
            format!("it is for {}, and this machine is {architecture}", theirs.architecture)
        } else if theirs.recipe != *recipe {
            format!("it was made by another build of forkspec ({})", theirs.version)
        } else {
            return Ok(());
        };
        let machine = std::env::consts::ARCH;
        Err(Problem::new(why)
            .help(format!("take the {machine} toolbox of this forkspec's release, {version}")))
    }
}

/// `manifests` are as for [`Toolbox::packages`].
fn parts<'a>(manifests: &[&'a str]) -> Vec<ToolboxPart<'a>> {
    let packages = manifests.iter().map(|manifest| npm::part(manifest));
    let own = [builder::part(), criu::part(), harness::part(), node::part(), pasta::part()];
    own.into_iter().chain(packages).collect()
}

impl Toolbox {
    /// Makes the parts that it still lacks, and writes all to `into`.
    pub fn pack(&self, manifests: &[&str], into: &File, progress: Progress) -> Result<()> {
        let parts = parts(manifests);
        parts.iter().try_for_each(|part| part.ensure(self, progress).map(drop))?;
        let label =
            serde_json::to_vec(&ArchiveLabel::ours(&parts)).context("can't write the label")?;
        disk::write(&self.folder.join(LABEL), label, 0o644)?;

        progress("Packing the toolbox");
        let mut tar = self.command("tar");
        // Whatever runs in these roots is given a /dev.
        tar.args(["--create", "--numeric-owner", "--sort=name", "--anchored"]);
        tar.args(["--exclude=debian/dev/*", "--exclude=root/dev/*", "--directory"]);
        tar.arg(&self.folder).arg(LABEL).args(BASE_ENTRIES);
        tar.args(parts.iter().map(|part| &part.name)).stdout(Stdio::piped());
        let mut pack = || {
            let mut tar = tar.spawn()?;
            let mut packed = zstd::Encoder::new(into, LEVEL)?;
            packed.include_checksum(true)?;
            packed.long_distance_matching(true)?;
            io::copy(&mut tar.stdout.take().expect("it is piped"), &mut packed)?;
            let status = tar.wait()?;
            if !status.success() {
                return Err(io::Error::other(format!("tar failed ({status})")));
            }
            packed.finish().map(drop)
        };
        pack().context("can't pack the toolbox")
    }

    /// Puts an archive's toolbox in the place of the one in `home`, which stays if that fails. No
    /// run may be using `home`.
    pub fn install(
        home: &Path,
        archive: &Path,
        manifests: &[&str],
        progress: Progress,
    ) -> Result<()> {
        let file = File::open(archive)
            .path_context("can't read", archive)
            .help("give the path of a toolbox's archive")?;
        let folder = toolbox::location(home)?;
        let (_only_maker, work) = toolbox::prepare(&folder, progress)?;
        let unpacked = work.path().join("unpacked");
        disk::make_dir(&unpacked)?;
        progress("Unpacking the toolbox");
        unpack(file, &ArchiveLabel::ours(&parts(manifests)), &unpacked)
            .within(format!("can't use {}", archive.display()))?;
        let how = if folder.exists() { RenameFlags::EXCHANGE } else { RenameFlags::empty() };
        renameat_with(CWD, &unpacked, CWD, &folder, how).context("can't put the toolbox in place")
    }
}

fn unpack(file: File, ours: &ArchiveLabel, into: &Path) -> Result<()> {
    let mut tar = tar::Archive::new(zstd::Decoder::new(file).map_err(damaged)?);
    tar.set_preserve_permissions(true);
    tar.set_preserve_ownerships(true);
    let mut entries = tar.entries().map_err(damaged)?;
    let label = entries.next().and_then(|entry| serde_json::from_reader(entry.ok()?).ok());
    ours.admit(&label.ok_or_else(|| {
        Problem::new("it is not a toolbox, or it is damaged")
            .help("give a release's forkspec-toolbox-*.tar.zst, checked with `sha256sum -c`")
    })?)?;

    let mut folders: Vec<(PathBuf, u64)> = Vec::new();
    let unpack_entry = |entry: io::Result<tar::Entry<_>>| {
        let mut entry = entry?;
        if entry.unpack_in(into)? && entry.header().entry_type().is_dir() {
            folders.push((into.join(entry.path()?), entry.header().mtime()?));
        }
        io::Result::Ok(())
    };
    entries.try_for_each(unpack_entry).map_err(damaged)?;
    // The checksum comes after the last entry.
    io::copy(&mut tar.into_inner(), &mut io::sink()).map_err(damaged)?;
    let finish = || {
        for (folder, time) in folders {
            File::open(folder)?.set_modified(UNIX_EPOCH + Duration::from_secs(time))?;
        }
        fs::set_permissions(into, fs::Permissions::from_mode(0o755))
    };
    finish().context("can't unpack it")
}

/// Unless it is the cache's disk that is at fault.
fn damaged(error: io::Error) -> Problem {
    use io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    match error.kind() {
        StorageFull | QuotaExceeded | ReadOnlyFilesystem => {
            problem!("can't unpack it: {}", error.kind())
                .help("free 2 GB on the cache's disk, or set FORKSPEC_HOME to another")
        }
        _ => {
            // The outer errors name only the file that was being unpacked.
            let causes = successors(Some(&error as &dyn Error), |&outer| outer.source());
            Problem::new("it is damaged")
                .detail(causes.last().unwrap_or(&error).to_string())
                .help("download it again, and check it with `sha256sum -c`")
        }
    }
}
