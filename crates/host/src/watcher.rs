//! Notices changes to a project's files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::ops::Bound::{Excluded, Unbounded};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use forkspec_model::{Annotate, Context, Problem, Result, problem};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// A save is over when nothing has happened for this long.
const QUIET: Duration = Duration::from_millis(30);
/// What never comes to rest must not hold a round back.
const LONGEST_BURST: Duration = Duration::from_secs(2);
const IGNORED_FOLDERS: [&str; 5] = [".git", ".hg", ".jj", ".forkspec", "node_modules"];
/// Not MODIFY: a log that is kept open in the project would start rounds for ever.
const EVENTS: WatchFlags = WatchFlags::CLOSE_WRITE
    .union(WatchFlags::ATTRIB)
    .union(WatchFlags::CREATE)
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::ONLYDIR)
    .union(WatchFlags::DONT_FOLLOW);

pub struct Watcher {
    inotify: OwnedFd,
    root: PathBuf,
    /// Files and folders whose changes don't count.
    ignored: Vec<PathBuf>,
    folders: HashMap<i32, PathBuf>,
    /// The paths that have changed, each with whether it began by being made.
    pending: BTreeMap<PathBuf, bool>,
    /// Those of them that are folders which were made or deleted.
    pending_folders: BTreeSet<PathBuf>,
}

impl Watcher {
    /// All paths are absolute, and free of symbolic links.
    pub fn watch(root: &Path, mut ignored: Vec<PathBuf>) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
            .context("could not watch the project")
            .help("raise the sysctl fs.inotify.max_user_instances")?;
        ignored.retain(|path| !root.starts_with(path));
        let (folders, pending, pending_folders) = Default::default();
        let mut changes =
            Self { inotify, root: root.into(), ignored, folders, pending, pending_folders };
        changes.add_folder(root)?;
        changes.pending.clear();
        changes.pending_folders.clear();
        Ok(changes)
    }

    /// Waits up to `patience` for a change, and gives the paths from the root that have changed
    /// since the last call. `heads_up` is called as soon as it seems that there will be any.
    pub fn take(
        &mut self,
        patience: Duration,
        heads_up: impl FnOnce(),
    ) -> Result<BTreeSet<PathBuf>> {
        self.read(patience)?;
        if self.pending.is_empty() {
            return Ok(BTreeSet::new());
        }
        heads_up();
        let (start, mut latest) = (Instant::now(), Instant::now());
        while latest.elapsed() < QUIET && start.elapsed() < LONGEST_BURST {
            if self.read(QUIET.saturating_sub(latest.elapsed()))? {
                latest = Instant::now();
            }
        }
        let mut changed = std::mem::take(&mut self.pending);
        // What came and went was somebody's temporary file.
        changed.retain(|path, is_new| !*is_new || path.symlink_metadata().is_ok());
        // Such a folder is named only if it is empty, and so nothing in it tells of it.
        for folder in std::mem::take(&mut self.pending_folders) {
            let mut below = changed.range::<Path, _>((Excluded(&*folder), Unbounded));
            let is_told = match folder.read_dir() {
                Ok(mut entries) => entries.next().is_some() && changed.get(&folder) == Some(&true),
                Err(_) => below.next().is_some_and(|(path, _)| path.starts_with(&folder)),
            };
            if is_told {
                changed.remove(&folder);
            }
        }
        let changed = changed.keys().filter(|path| !self.is_ignored(path));
        Ok(changed.filter_map(|path| path.strip_prefix(&self.root).ok()).map(Into::into).collect())
    }

    /// Gives whether any of the events counts.
    fn read(&mut self, patience: Duration) -> Result<bool> {
        let limit = Timespec::try_from(patience).ok();
        let _ = poll(&mut [PollFd::new(&self.inotify, PollFlags::IN)], limit.as_ref());
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut events = Vec::new();
        while let Ok(event) = reader.next() {
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
            events.push((event.wd(), event.events(), name));
        }
        let mut counts = false;
        for (watch, what, name) in events {
            if what.contains(ReadFlags::QUEUE_OVERFLOW) {
                self.add_folder(&self.root.clone())?;
                counts = true;
            } else if what.contains(ReadFlags::IGNORED) {
                if self.folders.remove(&watch).is_some_and(|folder| folder == self.root) {
                    return Err(problem!("{} is gone", self.root.display()));
                }
            } else if let (Some(folder), Some(name)) = (self.folders.get(&watch), name) {
                counts |= self.note(folder.join(name), what)?;
            }
        }
        Ok(counts)
    }

    fn note(&mut self, path: PathBuf, what: ReadFlags) -> Result<bool> {
        if self.is_ignored(&path) {
            return Ok(false);
        }
        if !what.contains(ReadFlags::ISDIR) || what.contains(ReadFlags::ATTRIB) {
            self.pending.entry(path).or_insert(what.contains(ReadFlags::CREATE));
        } else if what.contains(ReadFlags::DELETE) {
            self.note_folder(path, false);
        } else if what.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) {
            // It may be gone again before it can be watched.
            self.note_folder(path.clone(), true);
            self.add_folder(&path)?;
        } else if what.contains(ReadFlags::MOVED_FROM) {
            for (watch, _) in self.folders.extract_if(|_, folder| folder.starts_with(&path)) {
                let _ = inotify::remove_watch(&self.inotify, watch);
            }
            self.pending.insert(path, false);
        }
        Ok(true)
    }

    fn note_folder(&mut self, path: PathBuf, is_new: bool) {
        self.pending.entry(path.clone()).or_insert(is_new);
        self.pending_folders.insert(path);
    }

    /// Its files count as changed, since they may have come before the watch.
    fn add_folder(&mut self, top: &Path) -> Result<()> {
        let mut folders = vec![top.to_owned()];
        while let Some(folder) = folders.pop() {
            let watch = match inotify::add_watch(&self.inotify, &folder, EVENTS) {
                Ok(watch) => watch,
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) if folder != self.root => {
                    continue;
                }
                Err(Errno::NOSPC) => {
                    return Err(Problem::new("the project has more folders than can be watched")
                        .help("raise the sysctl fs.inotify.max_user_watches"));
                }
                Err(error) => {
                    return Err(error).context(format!("could not watch {}", folder.display()));
                }
            };
            for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    self.pending.entry(entry.path()).or_insert(true);
                } else if !self.is_ignored(&entry.path()) {
                    folders.push(entry.path());
                }
            }
            self.note_folder(folder.clone(), true);
            self.folders.insert(watch, folder);
        }
        Ok(())
    }

    fn is_ignored(&self, path: &Path) -> bool {
        let is_ignored = |place: &Path| {
            IGNORED_FOLDERS.iter().any(|name| place.ends_with(name))
                || self.ignored.iter().any(|ignored| place == ignored)
                || place.join("CACHEDIR.TAG").exists()
        };
        is_an_editors(&path.file_name().unwrap_or_default().to_string_lossy())
            || path.ancestors().take_while(|&place| place != self.root).any(is_ignored)
    }
}

/// Swap, lock and backup files, which are written while a person is still typing.
fn is_an_editors(name: &str) -> bool {
    let is_swap = [".swp", ".swo", ".swx", ".kate-swp"].iter().any(|end| name.ends_with(end));
    name.starts_with('.') && is_swap
        || name.starts_with('#') && name.ends_with('#')
        || name.starts_with(".#")
        || name.ends_with('~')
        || name == ".DS_Store"
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn sees_what_a_person_changed_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        let run = |script: &str| {
            let script = format!("mkdir -p project; cd project; {script}");
            let status = Command::new("sh").args(["-ec", &script]).current_dir(&folder).status();
            assert!(status.unwrap().success(), "{script}");
        };
        run("mkdir src .git; touch src/a.ts");
        let mut changes = Watcher::watch(&root, vec![root.join("out/run.json")]).unwrap();
        let cases = [
            ("true", ""),
            ("echo 1 >src/a.ts", "src/a.ts"),
            ("echo 2 >src/a.tmp; mv src/a.tmp src/a.ts", "src/a.ts"),
            ("touch src/4913; rm src/4913; mv src/a.ts src/a.ts~; echo 3 >src/a.ts", "src/a.ts"),
            ("touch src/.a.ts.swp 'src/#a.ts#' .git/index; cat src/a.ts >/dev/null", ""),
            ("mkdir -p out .forkspec/runs; touch out/run.json .forkspec/runs/1", ""),
            ("mkdir target; touch target/CACHEDIR.TAG target/big", ""),
            ("mkdir -p db/new; touch db/new/1.sql", "db/new/1.sql"),
            ("chmod +x db/new/1.sql; ln -s 1.sql db/new/link", "db/new/1.sql db/new/link"),
            ("rm db/new/link; mv db data", "data/new/1.sql db db/new/link"),
            ("echo 4 >data/new/1.sql", "data/new/1.sql"),
            ("mv data ../away", "data"),
            ("echo 5 >../away/new/1.sql", ""),
            ("rm -r src", "src/a.ts"),
            ("mkdir src; touch src/b.ts", "src/b.ts"),
            ("chmod 700 src", "src"),
            ("mkdir -p src/empty/inner", "src/empty/inner"),
            ("rmdir src/empty/inner", "src/empty/inner"),
            ("mkdir src/brief; rmdir src/brief", ""),
        ];
        for (script, expected) in cases {
            run(script);
            let changed = changes.take(Duration::ZERO, || ()).unwrap();
            let changed: Vec<_> = changed.iter().map(|path| path.to_str().unwrap()).collect();
            assert_eq!(changed.join(" "), expected, "{script}");
        }
        run("cd ..; rm -r project");
        assert!(changes.take(Duration::ZERO, || ()).unwrap_err().message.ends_with("is gone"));
    }
}
