//! Which of the project's files a fork's harness reads.
//!
//! The kernel tells of every file that is opened. It says nothing of listings, stats and missing
//! paths, so the harness writes those in a journal, which is part of the fork's disk.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read as _, Seek, SeekFrom, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use forkspec_context::Read;
use forkspec_model::Logged;
use forkspec_model::journal::JournalLine;
use forkspec_sandbox::opens::{FileWatcher, OpenedFile};
use forkspec_sandbox::{Container, Fork};
use serde::{Deserialize, Serialize};

use crate::footprint::Footprint;
use crate::observer::{Observer, Scene};

/// In the harness's container. sdk/src/core/reads/journal.ts writes it.
pub const JOURNAL: &str = "/.forkspec/reads";
const UNKNOWN: &str = "the suite counts as reading every file";
/// How much of the journal has been taken. A snapshot has it too, so its forks go on from there.
const TAKEN: &str = "/.forkspec/reads-taken";
/// Folders of the harness's root: forkspec's own, and one that is mounted read-only.
const NOT_THE_SUITES: [&str; 2] = [".forkspec", "usr"];

fn path_of(bytes: &str) -> PathBuf {
    OsString::from_vec(bytes.chars().map(|byte| byte as u8).collect()).into()
}

fn read_of(line: &JournalLine) -> Option<Read> {
    match line {
        JournalLine::File(path) => Some(Read::File(path_of(path))),
        JournalLine::Listing(path) => Some(Read::Listing(path_of(path))),
        JournalLine::Status(path) => Some(Read::Status(path_of(path))),
        JournalLine::Times(path) => Some(Read::Times(path_of(path))),
        JournalLine::Everything => Some(Read::Everything),
        JournalLine::Boot(line) => read_of(line),
        JournalLine::Attached(_) | JournalLine::Booted(_) => None,
    }
}

fn line_of(read: &Read) -> JournalLine {
    let bytes = |path: &Path| path.as_os_str().as_bytes().iter().copied().map(char::from).collect();
    match read {
        Read::File(path) => JournalLine::File(bytes(path)),
        Read::Listing(path) => JournalLine::Listing(bytes(path)),
        Read::Status(path) => JournalLine::Status(bytes(path)),
        Read::Times(path) => JournalLine::Times(bytes(path)),
        Read::Everything => JournalLine::Everything,
    }
}

pub(crate) struct ReadsObserver {
    /// None where the kernel refuses, and then nothing is known.
    opens: Option<FileWatcher>,
}

impl ReadsObserver {
    /// What a restored harness read before this is in its journal.
    pub fn start(scene: &Scene) -> Self {
        Self { opens: FileWatcher::watch(&scene.harness, Read::MOUNT).or_log(UNKNOWN) }
    }
}

impl Observer for ReadsObserver {
    fn amend(&self, scene: &Scene, footprint: &mut Footprint) {
        self.after(scene, footprint);
    }

    /// All that was read since the last take, here or before the snapshot that this fork is of.
    fn after(&self, Scene { harness, fork, .. }: &Scene, footprint: &mut Footprint) {
        let mut reads = BTreeSet::new();
        match self.opens.as_ref().and_then(|opens| opens.take().or_log(UNKNOWN)) {
            Some(opens) => reads.extend(opens.iter().map(|OpenedFile { path, .. }| {
                path.strip_prefix(Read::MOUNT).map_or(Read::Everything, |p| Read::File(p.into()))
            })),
            _ => drop(reads.insert(Read::Everything)),
        }
        let mark = inside(harness, fork, TAKEN);
        let taken = fs::read_to_string(&mark).ok().and_then(|text| text.parse().ok()).unwrap_or(0);
        match lines(&inside(harness, fork, JOURNAL), taken) {
            Some((lines, end)) => {
                reads.extend(lines.iter().filter_map(read_of));
                // If this fails, the next take only repeats some.
                if end > taken {
                    fs::write(mark, end.to_string()).or_log("some reads will count again");
                }
            }
            None => {
                tracing::warn!("{UNKNOWN}: its journal can't be read");
                reads.insert(Read::Everything);
            }
        }
        footprint.reads.extend(reads);
    }
}

/// What a boot has used of the harness.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BootUse {
    /// What setups read. Modules are not among them.
    pub reads: Vec<Read>,
    /// Why the boot can't outlive any edit to the suite's modules.
    pub attached: Option<String>,
    /// Names the code of the suite's own that ran. Without any, a fresh harness will do.
    pub own_code: Option<String>,
    /// What the harness that ran such code can import again.
    fake_files: Vec<Read>,
}

impl BootUse {
    /// Why the boot can't outlive these changes to what its modules read.
    pub fn obstacle(&self, changed: &[&Read]) -> Option<String> {
        let only_fakes = changed.iter().all(|read| self.fake_files.contains(read));
        let own_code = self.own_code.as_ref().filter(|_| !only_fakes);
        self.attached.clone().or_else(|| own_code.map(|what| format!("the boot ran {what}")))
    }
}

/// It changes nothing. Called after the boot's snapshot, it covers all that is in the snapshot.
pub fn boot_use(harness: &Container, fork: &Fork) -> BootUse {
    let (lines, _) = lines(&inside(harness, fork, JOURNAL), 0).unwrap_or_default();
    let reason = lines.iter().find_map(|line| match line {
        JournalLine::Attached(reason) => Some(reason.clone()),
        _ => None,
    });
    let booted = lines.iter().rev().find_map(|line| match line {
        JournalLine::Booted(own_code) => Some(own_code.as_ref()),
        _ => None,
    });
    let other = || match first_written(&fork.root(harness)) {
        Ok(Some(path)) => Some(format!("the suite wrote /{} during the boot", path.display())),
        Ok(None) if booted.is_some() => None,
        _ => Some("what the boot used is not known".into()),
    };
    let fake_files = booted.flatten().into_iter().flat_map(|own| &own.fake_files);
    BootUse {
        reads: setup_reads(&lines),
        attached: reason.or_else(other),
        own_code: booted.flatten().map(|own| own.what.clone()),
        fake_files: fake_files.map(|file| Read::File(path_of(file))).collect(),
    }
}

/// What setups have read so far. None if the suite may have done more than that to a service.
pub fn of_setups(harness: &Container, fork: &Fork) -> Option<Vec<Read>> {
    let (lines, _) = lines(&inside(harness, fork, JOURNAL), 0)?;
    let is_attached = lines.iter().any(|line| matches!(line, JournalLine::Attached(_)));
    (!is_attached).then(|| setup_reads(&lines))
}

/// Counts what setups read in an earlier boot as this one's. The harness must have started.
pub fn inherit(harness: &Container, fork: &Fork, reads: &[Read]) -> io::Result<()> {
    let mut text = String::new();
    for read in reads {
        text += &(serde_json::to_string(&JournalLine::Boot(line_of(read).into()))? + "\n");
    }
    File::options().append(true).open(inside(harness, fork, JOURNAL))?.write_all(text.as_bytes())
}

fn setup_reads(lines: &[JournalLine]) -> Vec<Read> {
    let of_setups = lines.iter().filter(|line| matches!(line, JournalLine::Boot(_)));
    of_setups.filter_map(read_of).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Something on the harness's disk that is newer than the journal. A fresh harness would find it.
fn first_written(root: &Path) -> io::Result<Option<PathBuf>> {
    let start = fs::metadata(root.join(&JOURNAL[1..]))?.created()?;
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (path, found) = (folder.join(entry.file_name()), entry.metadata()?);
            if NOT_THE_SUITES.iter().any(|own| path == Path::new(own)) {
                continue;
            }
            if found.created()? >= start || (found.is_file() && found.modified()? >= start) {
                return Ok(Some(path));
            }
            folders.extend(found.is_dir().then_some(path));
        }
    }
    Ok(None)
}

fn inside(harness: &Container, fork: &Fork, path: &str) -> PathBuf {
    fork.root(harness).join(&path[1..])
}

/// The whole lines from `start` on, and where they end. None if the journal is damaged or gone.
fn lines(journal: &Path, start: u64) -> Option<(Vec<JournalLine>, u64)> {
    let mut file = File::open(journal).ok()?;
    if file.metadata().ok()?.len() < start {
        return None;
    }
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes)).ok()?;
    let length = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    let lines = serde_json::Deserializer::from_slice(&bytes[..length]).into_iter();
    Some((lines.collect::<Result<_, _>>().ok()?, start + length as u64))
}
