//! Which files the processes of a fork's services open, as the kernel tells it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use forkspec_sandbox::opens::{FileWatcher, OpenedFile};
use rustix::process::{Pid, test_kill_process};

use super::log::LOG;
use crate::observer::ServiceView;
use crate::observer::shares_volume;

/// By the service's name.
#[derive(Default)]
pub struct ServiceOpens(HashMap<String, io::Result<FileWatcher>>);

impl ServiceOpens {
    /// The files of a service with no coverage are not judged by coverage. So such a service is
    /// watched only where another can hand it a file.
    pub fn watch(views: &[ServiceView]) -> Self {
        let services: Vec<_> = views.iter().map(|view| view.definition).collect();
        if services.iter().all(|service| service.coverage.is_empty()) {
            return Self::default();
        }
        let watches =
            views.iter().filter_map(|ServiceView { definition: service, container, .. }| {
                let opts_in = !service.coverage.is_empty();
                (opts_in || shares_volume(service, &services))
                    .then(|| (service.name.clone(), FileWatcher::watch_volumes(container, opts_in)))
            });
        Self(watches.collect())
    }

    /// Those since the last call. None if the service isn't watched.
    pub(super) fn take(&self, service: &str) -> Option<Result<Vec<OpenedFile>, String>> {
        let unknown = |error: &io::Error| format!("the files that it opens can't be seen: {error}");
        let opens = self.0.get(service)?.as_ref().map_err(unknown);
        Some(opens.and_then(|opens| opens.take().map_err(|error| unknown(&error))))
    }
}

/// The processes without a hook that opened a file.
#[derive(Clone, Copy, Default)]
pub struct Openers {
    pub all: u32,
    /// Whether one of them has started and ended since the last take, and so is no server.
    pub has_command: bool,
}

/// For each file that was opened. A hook shows itself by writing to the log, and it lasts until its
/// process goes on as another program.
pub fn count_unhooked(opens: &[OpenedFile]) -> BTreeMap<PathBuf, Openers> {
    let (mut execs, mut hooked) = (HashMap::<u32, u32>::new(), HashSet::new());
    let mut openers = BTreeMap::<PathBuf, BTreeSet<_>>::new();
    for open in opens.iter().filter(|open| open.pid != std::process::id()) {
        let count = execs.entry(open.pid).or_default();
        *count += u32::from(open.is_exec);
        if open.path == Path::new(LOG) {
            hooked.insert((open.pid, *count));
        } else {
            // The kernel opens a script to find its interpreter, which then opens it again.
            let opener = (!open.is_exec).then_some((open.pid, *count));
            openers.entry(code_of(&open.path)).or_default().extend(opener);
        }
    }
    let unhooked = |mut all: BTreeSet<(u32, u32)>| {
        all.retain(|one| !hooked.contains(one));
        let has_command =
            all.iter().any(|&(pid, count)| count > 0 && (count < execs[&pid] || has_ended(pid)));
        Openers { all: all.len() as u32, has_command }
    };
    openers.into_iter().map(|(path, all)| (path, unhooked(all))).collect()
}

fn has_ended(pid: u32) -> bool {
    Pid::from_raw(pid as i32).is_none_or(|pid| test_kill_process(pid).is_err())
}

/// The file of code that a path stands for: Python's bytecode and a source map stand for theirs.
pub fn code_of(path: &Path) -> PathBuf {
    let bytes = path.as_os_str().as_bytes();
    let bytes = bytes.strip_suffix(b" (deleted)").unwrap_or(bytes);
    let path = Path::new(std::ffi::OsStr::from_bytes(bytes.strip_suffix(b".map").unwrap_or(bytes)));
    let name = path.file_name().and_then(|name| name.to_str()).filter(|it| it.contains(".pyc"));
    let Some(((module, _), folder)) = name.and_then(|name| name.split_once('.')).zip(path.parent())
    else {
        return path.into();
    };
    let above = folder.parent().filter(|_| folder.ends_with("__pycache__"));
    above.unwrap_or(folder).join(format!("{module}.py"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_answers_only_for_the_program_that_it_is_in() {
        let pid = std::process::id();
        let opens = [
            // A shell reads one file, and goes on as Node.js, which loads two.
            (pid + 1, "/bin/sh", true),
            (pid + 1, "/app/read.js", false),
            (pid + 1, "/app/cli", true),
            (pid + 1, "/bin/node", true),
            (pid + 1, "/app/loaded.js", false),
            (pid + 1, LOG, false),
            (pid + 2, "/app/__pycache__/jobs.cpython-312.pyc", false),
            (pid + 2, "/app/read.js.map (deleted)", false),
            (pid, "/app/loaded.js", false),
        ];
        let opens =
            opens.map(|(pid, path, is_exec)| OpenedFile { pid, path: path.into(), is_exec });
        let counts = count_unhooked(&opens);
        let paths = ["/app/read.js", "/app/cli", "/app/loaded.js", "/app/jobs.py"];
        assert_eq!(paths.map(|path| counts[Path::new(path)].all), [2, 0, 0, 1]);
        assert_eq!(
            paths.map(|path| counts[Path::new(path)].has_command),
            [true, false, false, false]
        );
    }
}
