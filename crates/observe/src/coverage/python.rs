//! Gathers what a service's Python processes have logged, and the lines of any hook.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use forkspec_coverage::lcov;
use forkspec_model::coverage::CoverageRecord;
use rustix::fs::OFlags;

use super::install::CLOCK;
use super::processes;
use super::subject::{PATIENCE, Subject};

/// In the clock's second byte, as in the hook.
const UNTRACED: u8 = 2;

impl Subject<'_> {
    /// Checks that every Python process has the hook, and has them log each line anew.
    pub fn ask_python(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        let root = self.root.clone();
        let mut unhooked = processes::live(&root);
        loop {
            unhooked.retain(|process| {
                let is_python =
                    |name: String| name.starts_with("python") || name.starts_with("pypy");
                !process.read("maps").contains(CLOCK) && process.program().is_some_and(is_python)
            });
            let is_starting = unhooked.iter().any(|one| !self.state.unhooked.contains(&one.pid));
            if !is_starting || Instant::now() >= deadline {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.state.unhooked = unhooked.iter().map(|process| process.pid).collect();
        if let Some(process) = unhooked.first() {
            self.give_up(format!("{} runs without the service's PYTHONPATH", process.describe()));
        }
        let mut clock = [0; 2];
        let turned = root.open(CLOCK, OFlags::RDWR).and_then(|file| {
            file.read_exact_at(&mut clock, 0)?;
            file.write_all_at(&[clock[0].wrapping_add(1)], 0)
        });
        if clock[1] == UNTRACED {
            self.give_up("an exception or another tool has ended Python's tracing".into());
        } else if turned.is_err() || clock[1] != 0 {
            self.give_up("a Python process could not write what it ran".into());
        }
    }

    pub fn add_lines(&mut self, records: &[CoverageRecord]) {
        let mut files = BTreeMap::<&PathBuf, (lcov::FileRecord, bool)>::new();
        for record in records {
            let Some(path) = &record.file else { continue };
            let (file, lists_all) = files.entry(path).or_default();
            *lists_all |= record.all.is_some();
            file.doubtful |= record.whole;
            for &(line, hits) in &record.hits {
                let sum = file.lines.entry(line).or_default();
                *sum = sum.saturating_add(hits);
            }
            for &line in record.all.iter().flatten() {
                file.lines.entry(line).or_default();
            }
            file.lines.extend(record.ran.filter(|&line| line > 0).map(|line| (line, 1)));
            for (name, line, hits) in record.functions.iter().cloned() {
                match file
                    .functions
                    .iter_mut()
                    .find(|known| known.line == line && known.name == name)
                {
                    Some(known) => known.hits = hits.max(known.hits),
                    None => file.functions.push(lcov::Function { name, line, end: None, hits }),
                }
            }
        }
        for (path, (record, lists_all)) in files {
            self.usage.loaded.extend((lists_all || record.doubtful).then(|| path.clone()));
            let map = self.line_map(path);
            self.take.files.extend(map.cover(&record, lists_all));
        }
    }
}
