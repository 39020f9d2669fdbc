//! The lcov and V8 reports that a service writes itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use forkspec_coverage::{CAP_MIB, LineMap, lcov, path_of_url, v8};
use forkspec_host::digest;
use forkspec_model::coverage::ScriptRun;
use forkspec_sandbox::Process;

use super::go::is_go_report;
use super::install::REPORTS;
use super::log::over_the_cap;
use super::processes;
use super::subject::Subject;

const FLUSH_LIMIT: Duration = Duration::from_secs(30);

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

impl Subject<'_> {
    /// Nothing tells what a process ran between its last report and its end.
    pub fn check_processes(&mut self) {
        let now: BTreeSet<_> = processes::live(&self.root).iter().map(|one| one.pid).collect();
        let before = std::mem::replace(&mut self.state.reports.processes, now);
        if let Some(pid) = before.difference(&self.state.reports.processes).next() {
            self.give_up(format!("process {pid} ended, perhaps before it reported"));
        }
    }

    pub fn flush(&mut self, command: &[String]) {
        let process = Process { command: command.into(), ..self.service.process.clone() };
        self.collect_opens();
        let outcome = self.service.container.agent.exec(process, None, Some(FLUSH_LIMIT));
        // A tool reads the sources to write its report.
        self.opens.take(self.service.name());
        let how = match outcome {
            Ok(done) if done.timed_out => format!("did not end in {} s", FLUSH_LIMIT.as_secs()),
            Ok(done) if done.exit.code() == 0 => return,
            Ok(done) => match done.stderr.trim().lines().last() {
                Some(line) => format!("{}: {line:.200}", done.exit),
                None => done.exit.to_string(),
            },
            Err(problem) => format!("failed: {}", problem.message),
        };
        self.give_up(format!("its flush command {how}"));
    }

    /// Reads those that are new or changed, and tells if there was one.
    pub fn read_reports(&mut self) -> bool {
        let mut files = self.root.walk(REPORTS.as_ref(), &|folder| !is_hidden(folder));
        files.retain(|(path, _)| !is_hidden(path) && !is_go_report(path));
        files.sort();
        let earlier = std::mem::take(&mut self.state.reports.read);
        let mut fresh = Vec::new();
        for (path, _) in files {
            let Some(stamp) = self.root.stamp(&path) else { continue };
            let key = format!("{:.16}", digest::of(path.as_os_str().as_encoded_bytes()));
            if earlier.get(&key) != Some(&stamp) {
                fresh.push((path, key.clone(), stamp.0));
            }
            self.state.reports.read.insert(key, stamp);
        }
        if fresh.iter().fold(0_u64, |sum, file| sum.saturating_add(file.2)) > CAP_MIB << 20 {
            self.give_up(over_the_cap());
            return true;
        }
        for (path, key, _) in &fresh {
            if let Err(why) = self.read_report(path, key) {
                self.give_up(format!("the report {path:?} can't be read: {why}"));
            }
        }
        !fresh.is_empty()
    }

    fn read_report(&mut self, path: &Path, key: &str) -> Result<(), String> {
        let bytes = self.root.read(path).ok_or("it has gone")?;
        match bytes.trim_ascii_start().first() {
            None => return Err("it is empty".into()),
            Some(b'{' | b'[') => {
                let is_own = |url: &str| {
                    (url.starts_with("file:") || url.starts_with('/'))
                        && !url.contains("/node_modules/")
                };
                for v8::ScriptReport { url, functions } in v8::read(&bytes)? {
                    if is_own(&url) {
                        let loaded = v8::was_loaded(&functions).then(|| path_of_url(&url));
                        self.usage.reported.extend(loaded);
                        self.add_script(
                            &ScriptRun { url, functions, ..ScriptRun::default() },
                            true,
                        );
                    }
                }
            }
            Some(_) => {
                let mut records = lcov::read(&bytes)?;
                let copy = format!("/.forkspec/coverage-report-{key}");
                let earlier = self.root.read(copy.as_ref()).and_then(|old| lcov::read(&old).ok());
                self.root.write(&copy, &bytes).map_err(|error| error.to_string())?;
                let first_lines: BTreeMap<_, _> = records
                    .iter()
                    .filter_map(|it| Some((it.path.clone(), *it.lines.keys().next()?)))
                    .collect();
                let is_cumulative =
                    earlier.is_some_and(|earlier| lcov::subtract(&mut records, &earlier));
                for record in &records {
                    let path = self.locate(&record.path);
                    let map = self.line_map(&path);
                    let first = first_lines.get(&record.path).and_then(|at| record.lines.get(at));
                    self.usage.reported.extend(first.is_some_and(|&hits| hits > 0).then_some(path));
                    self.take.files.extend(map.cover(record, !is_cumulative));
                }
            }
        }
        Ok(())
    }

    /// A report's relative paths start wherever its tool ran.
    fn locate(&self, path: &Path) -> PathBuf {
        let workdir = self.service.process.workdir.as_deref().unwrap_or("/");
        let joined = Path::new(workdir).join(path);
        if self.root.stamp(&joined).is_some() {
            return joined;
        }
        let listings: Vec<_> = self.listings().collect();
        let copies = listings.iter().flat_map(|listing| listing.copies.keys());
        let ending: BTreeSet<_> = copies.filter(|copy| copy.ends_with(path)).collect();
        ending.first().filter(|_| ending.len() == 1).map_or(path, |only| only).to_owned()
    }

    pub fn line_map(&self, path: &Path) -> Arc<LineMap> {
        let key = (self.service.name().to_owned(), path.to_owned(), self.root.stamp(path), None);
        let make = || LineMap::new(path, self.root.read(path), self.origins());
        self.cache.lines.get(key, make)
    }
}
