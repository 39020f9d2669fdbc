//! Which of the host's files are a test's inputs: those that were read and that the run didn't make.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use forkspec_sandbox::host_command::FileEvent;
use forkspec_select::{HostRead, HostUse};

/// The machine's state, and what runners and compilers keep for themselves.
const NEVER: [&str; 5] = ["/proc", "/sys", "/dev", "/run", "/etc"];
const CACHES: [&str; 6] =
    [".git", ".forkspec", ".pytest_cache", "__pycache__", ".last-run.json", "node-compile-cache"];
/// A file's times come from a clock that lags by up to this.
const TICK: Duration = Duration::from_millis(20);

/// What the run has done to files.
pub struct Writes {
    project: PathBuf,
    since: SystemTime,
    files: Mutex<HashMap<PathBuf, Fate>>,
}

#[derive(Default, Clone, Copy)]
struct Fate {
    could_be_written: bool,
    was_read_first: bool,
}

/// What a read turns out to be.
enum Kind {
    Input(HostRead),
    NoInput,
    /// What the test found there is not what is there now.
    Changed(String),
}

impl Writes {
    pub fn from_now(project: &Path) -> Self {
        Self { project: project.into(), since: SystemTime::now() - TICK, files: Mutex::default() }
    }

    pub fn note(&self, event: &FileEvent) {
        if event.is_read || event.could_write {
            let mut files = self.files.lock().unwrap();
            let fate = files.entry(event.path.clone()).or_default();
            fate.was_read_first |= event.is_read && !fate.could_be_written;
            fate.could_be_written |= event.could_write;
        }
    }

    /// Whether a file that is new is the run's.
    pub fn has_made(&self, path: &Path) -> bool {
        self.fate(path).could_be_written
    }

    /// The inputs among reads with absolute paths, as the index names them.
    pub fn inputs_among(&self, used: HostUse) -> HostUse {
        let mut inputs = HostUse { unknown: used.unknown, ..HostUse::default() };
        for read in &used.reads {
            match self.kind_of(read) {
                Kind::Input(input) => drop(inputs.reads.insert(input)),
                Kind::NoInput => {}
                Kind::Changed(name) => {
                    inputs.unknown = Some(format!("{name} changed during its last run"))
                }
            }
        }
        inputs
    }

    fn kind_of(&self, read: &HostRead) -> Kind {
        let Some(path) = read.path().map(source_of).filter(|path| !self.is_ignored(path)) else {
            return Kind::NoInput;
        };
        let (found, fate) = (fs::metadata(&path).ok(), self.fate(&path));
        let is_new = found.as_ref().is_some_and(|it| it.created().is_ok_and(|at| at >= self.since));
        let has_changed = found.as_ref().is_some_and(|it| changed_at(it) >= self.since);
        let is_ours = fate.could_be_written && (has_changed || found.is_none());
        let Ok(inside) = path.strip_prefix(&self.project) else {
            let name = path.to_string_lossy().into_owned();
            return match read {
                HostRead::File(_) if found.is_some() && !has_changed => {
                    Kind::Input(HostRead::File(name))
                }
                HostRead::File(_) if has_changed && !is_ours && !is_scratch(&path) => {
                    Kind::Changed(name)
                }
                _ => Kind::NoInput,
            };
        };
        let name = inside.to_string_lossy().into_owned();
        match read {
            _ if is_ours && (is_new || found.is_none() || !fate.was_read_first) => Kind::NoInput,
            // One of the run's own folders, as for its reports.
            _ if is_new && found.as_ref().is_some_and(Metadata::is_dir) => Kind::NoInput,
            HostRead::Presence(_) if !is_new => Kind::Input(HostRead::Presence(name)),
            _ if has_changed => Kind::Changed(name),
            HostRead::Listing(_) => Kind::Input(HostRead::Listing(name)),
            _ => Kind::Input(HostRead::File(name)),
        }
    }

    fn fate(&self, path: &Path) -> Fate {
        self.files.lock().unwrap().get(path).copied().unwrap_or_default()
    }

    fn is_ignored(&self, path: &Path) -> bool {
        let rest = path.strip_prefix(&self.project).unwrap_or(path);
        let is_cache =
            |name: &str| CACHES.contains(&name) || name.starts_with("playwright-transform-cache");
        NEVER.iter().any(|it| rest.starts_with(it))
            || rest.iter().filter_map(|it| it.to_str()).any(is_cache)
    }
}

/// Python opens only its cache of a module that hasn't changed.
pub fn source_of(path: &Path) -> PathBuf {
    let folder = path.parent().filter(|it| it.ends_with("__pycache__")).and_then(Path::parent);
    let module =
        path.file_name().and_then(|name| name.to_str()?.strip_suffix(".pyc")?.split('.').next());
    folder
        .zip(module)
        .map_or_else(|| path.into(), |(folder, name)| folder.join(format!("{name}.py")))
}

/// Programs rename files into such places, which shows as no write.
fn is_scratch(path: &Path) -> bool {
    let is_hidden = path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    is_hidden || path.starts_with(std::env::temp_dir()) || path.starts_with("/var/cache")
}

fn changed_at(metadata: &Metadata) -> SystemTime {
    UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}
