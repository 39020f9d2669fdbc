//! Reads a service's Go counters: from the memory of a process that runs, and from the file that
//! one wrote as it exited.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use forkspec_coverage::FileCoverage;
use forkspec_coverage::go::{Binary, Build, Meta, Sources, counters};
use rustix::fs::OFlags;

use super::artifacts::go_binary;
use super::cache::Program;
use super::install::REPORTS;
use super::listing::is_jvm_code;
use super::opens::code_of;
use super::processes::{self, Process};
use super::subject::Subject;

const META: &str = "covmeta.";
const COUNTERS: &str = "covcounters.";
/// Each of the two is written under this prefix, and then renamed.
const UNFINISHED: &str = "tmp.";
/// How long a process may take to get through its start or its exit.
const PATIENCE: Duration = Duration::from_millis(500);
/// A read makes no sense if a function is first entered in the middle of it.
const MOST_READS: usize = 20;

pub fn is_go_report(path: &Path) -> bool {
    let name = name_of(path);
    [META, COUNTERS].iter().any(|it| name.trim_start_matches(UNFINISHED).starts_with(it))
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl Subject<'_> {
    /// Every run of a program must be accounted for: it goes on, or it has left its counters.
    pub fn take_go(&mut self, was_stopped: bool) {
        let (root, deadline) = (self.root.clone(), Instant::now() + PATIENCE);
        let mut reported = Vec::new();
        let why = loop {
            let opens = self.usage.opens.len();
            let mut live = BTreeMap::new();
            for process in processes::live(&root) {
                let path = PathBuf::from(process.path().unwrap_or_default());
                live.extend(
                    self.go_program(&path).is_ok().then_some((process.pid, (process, path))),
                );
            }
            let read = |(process, path): &(Process, PathBuf)| self.read_memory(process, path).err();
            let unread = Vec::from_iter(live.values().filter_map(read)).pop();
            // After their memory, so that one which exits meanwhile is not counted twice.
            reported.extend(self.read_counter_files());
            // A service that starts again has the same process ids.
            live.retain(|pid, (it, _)| {
                !reported.contains(pid) || was_stopped && it.path().is_some()
            });
            let live = BTreeSet::from_iter(live.into_keys());
            let lost = self.ended_runs(&live, was_stopped) > reported.len();
            let lost =
                lost.then(|| "a Go process panicked, was killed or lacked GOCOVERDIR".into());
            self.collect_opens();
            let newer = Vec::from_iter(self.usage.opens[opens..].iter().filter(|it| it.is_exec));
            let is_settled = newer.iter().all(|open| self.go_program(&open.path).is_err());
            let busy = (!is_settled).then(|| "its Go processes never stopped starting".into());
            let why = unread.or(lost).or(busy);
            if why.is_none() || Instant::now() >= deadline {
                self.state.go.processes = live;
                break why;
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        why.into_iter().for_each(|why| self.give_up(why));
        self.add_programs();
    }

    /// How many runs have ended, of those that went on at the last take or have begun since.
    fn ended_runs(&self, live: &BTreeSet<u32>, was_stopped: bool) -> usize {
        // The kernel joins two opens of one file, so it hides a program that goes on as itself.
        // But each run also writes a new file.
        let mut runs = BTreeMap::<u32, (usize, usize)>::new();
        for open in &self.usage.opens {
            if open.is_exec && self.go_program(&open.path).is_ok() {
                runs.entry(open.pid).or_default().0 += 1;
            } else if open.path.starts_with(REPORTS) && name_of(&open.path).contains(META) {
                runs.entry(open.pid).and_modify(|(_, files)| *files += 1);
            }
        }
        let mut going_on = match was_stopped {
            true => BTreeSet::new(),
            false => live & &self.state.go.processes,
        };
        going_on.extend(runs.keys().filter_map(|&it| processes::inner_pid(it)));
        let begun: usize = runs.values().map(|&(execs, files)| execs.max(files)).sum();
        (self.state.go.processes.len() + begun).saturating_sub((live & &going_on).len())
    }

    fn go_program(&self, path: &Path) -> Arc<Program> {
        let key = (self.service.name().to_owned(), path.into(), self.root.stamp(path), None);
        self.cache.go_programs.get(key, || go_binary(&self.root, path))
    }

    fn go_files(&self, prefix: &str) -> Vec<PathBuf> {
        let files = self.root.walk(REPORTS.as_ref(), &|_| false).into_iter().map(|file| file.0);
        files.filter(|path| name_of(path).starts_with(prefix)).collect()
    }

    fn go_sources(&self, meta: &Path) -> Arc<Result<Sources, String>> {
        let key = (meta.into(), self.root.stamp(meta).map(|stamp| stamp.0));
        self.cache.go_sources.get(key, || {
            let read =
                self.root.read(meta).ok_or("it has gone".into()).and_then(|it| Meta::read(&it));
            let read = read.map_err(|why| format!("the report {meta:?} can't be read: {why}"))?;
            Ok(Sources::new(read, self.origins()))
        })
    }

    /// The descriptions that a program may have written. The first call that finds one adds its files.
    fn metas_of(&mut self, path: &Path, binary: &Binary) -> Vec<PathBuf> {
        let stamp = self.root.stamp(path);
        if let Some((_, metas)) = self.state.go.programs.get(path).filter(|it| it.0 == stamp) {
            return metas.clone();
        }
        let all = self.go_files(META).into_iter().map(|meta| (self.go_sources(&meta), meta));
        let all = Vec::from_iter(all);
        let mut read = Vec::new();
        for (sources, meta) in &all {
            match &**sources {
                Ok(sources) => read.push((sources, meta)),
                Err(why) => self.give_up(why.clone()),
            }
        }
        let own = binary.find_own(&Vec::from_iter(read.iter().map(|it| &it.0.meta)));
        own.iter().for_each(|&at| self.add_program(path, binary, read[at].0));
        let metas = Vec::from_iter(own.into_iter().map(|at| read[at].1.clone()));
        // The state is kept as JSON.
        if !metas.is_empty() && path.to_str().is_some() {
            self.state.go.programs.insert(path.into(), (stamp, metas.clone()));
        }
        metas
    }

    /// A program has all its files loaded.
    fn add_program(&mut self, path: &Path, binary: &Binary, sources: &Sources) {
        let mut files = sources.loaded();
        files
            .extend(sources.uncounted(binary, self.origins()).into_iter().map(FileCoverage::whole));
        let mut listed = BTreeSet::from_iter(files.iter().map(|file| file.path.clone()));
        // They are never compiled into it, so an edit to one can't be what has changed it.
        let all = self.origins().with_extension("go");
        listed.extend(all.filter(|file| name_of(file).ends_with("_test.go")).cloned());
        if let Some(file) = &sources.generated {
            listed.clear();
            self.note_once(format!(
                "Any edit to the code of {path:?} in service {:?} runs every test, since its build \
                 wrote {file:?}. To select by function, keep that file in the project.",
                self.service.name()
            ));
        }
        let artifacts = self.artifacts();
        if artifacts.contains_key(path) {
            self.take.outputs.insert(path.into(), listed);
        } else {
            // It may be any of the image's, under a new name.
            let programs = artifacts.iter().filter(|(path, _)| !is_jvm_code(path));
            self.take.texts.extend(programs.flat_map(|(_, it)| it.sources.iter().cloned()));
        }
        self.take.files.extend(files);
    }

    /// Those that have run, and those that were opened to be read.
    fn add_programs(&mut self) {
        let artifacts = self.artifacts();
        let is_inside = processes::is_inside(&self.usage.opens);
        let opens = self.usage.opens.iter().filter(|open| {
            open.is_exec || artifacts.contains_key(&code_of(&open.path)) && is_inside(open.pid)
        });
        for (path, is_exec) in BTreeSet::from_iter(opens.map(|it| (it.path.clone(), it.is_exec))) {
            // One that has run and was then deleted can't be asked either.
            if !is_exec || self.go_program(&path).is_err() {
                let read = artifacts.get(&code_of(&path)).filter(|_| !is_jvm_code(&code_of(&path)));
                self.take.texts.extend(read.iter().flat_map(|it| it.sources.iter().cloned()));
            }
            match &*self.go_program(&path) {
                _ if !is_exec => {}
                Ok(binary) if self.metas_of(&path, binary).is_empty() => {
                    self.give_up(format!("{path:?} ran without the service's GOCOVERDIR"));
                }
                Err(Build::Covered) => {
                    self.give_up(format!(
                        "{path:?} is from a version of Go that forkspec can't read"
                    ));
                }
                // Beside a program of the project's, it is taken for a tool such as gosu.
                Err(Build::Plain) if artifacts.is_empty() => self.advise(&format!(
                    "a program with counters: add -cover to the `go build` that makes {}",
                    path.display()
                )),
                _ => {}
            }
        }
    }

    fn read_memory(&mut self, process: &Process, path: &Path) -> Result<(), String> {
        let Ok(binary) = &*self.go_program(path) else { return Ok(()) };
        let metas = self.metas_of(path, binary);
        let [meta] = &metas[..] else {
            return Err(format!("{} runs without the service's GOCOVERDIR", process.describe()));
        };
        let sources = self.go_sources(meta);
        let sources = sources.as_ref().as_ref().map_err(String::clone)?;
        let counts = take_counters(process, binary, &sources.meta).map_err(|error| {
            format!("the counters of {} can't be read: {error}", process.describe())
        })?;
        self.take.files.extend(sources.cover(&counts));
        Ok(())
    }

    /// Reads those that are new, and gives the processes that wrote them.
    fn read_counter_files(&mut self) -> Vec<u32> {
        let mut pids = Vec::new();
        for path in self.go_files(COUNTERS) {
            let [_, hash, pid, _time] = Vec::from_iter(name_of(&path).split('.'))[..] else {
                continue;
            };
            if !self.state.go.read.insert(name_of(&path).into()) {
                continue;
            }
            pids.extend(pid.parse::<u32>());
            let sources = self.go_sources(&path.with_file_name(format!("{META}{hash}")));
            let files = sources.as_ref().as_ref().map_err(String::clone).and_then(|sources| {
                let bytes = self.root.read(&path).ok_or("it has gone".into());
                let counts = bytes.and_then(|bytes| counters::in_file(&bytes, &sources.meta));
                let counts =
                    counts.map_err(|why| format!("the report {path:?} can't be read: {why}"));
                Ok(sources.cover(&counts?))
            });
            match files {
                Ok(files) => self.take.files.extend(files),
                Err(why) => self.give_up(why),
            }
        }
        pids
    }
}

/// Clears only those that it has seen set, so none that is set meanwhile is lost.
fn take_counters(
    process: &Process,
    binary: &Binary,
    meta: &Meta,
) -> io::Result<Vec<counters::Counts>> {
    let entry = process.entry().ok_or(io::ErrorKind::NotFound)?;
    let start = binary.counters.start.wrapping_add(entry.wrapping_sub(binary.entry));
    let memory = process.open("mem", OFlags::RDWR)?;
    let mut bytes = vec![0; (binary.counters.end - binary.counters.start) as usize];
    for _ in 0..MOST_READS {
        memory.read_exact_at(&mut bytes, start)?;
        let Some((counts, set)) = counters::in_memory(&bytes, meta) else { continue };
        for range in set {
            bytes[range.clone()].fill(0);
            memory.write_all_at(&bytes[range.clone()], start + range.start as u64)?;
        }
        return Ok(counts);
    }
    Err(io::Error::other("they don't fit the program"))
}
