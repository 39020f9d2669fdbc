//! Waits for a service's PHP requests to report.

use std::time::{Duration, Instant};

use forkspec_model::coverage::{CoverageRecord, CoverageRecordKind};

use super::processes;
use super::subject::{PATIENCE, Subject};

impl Subject<'_> {
    /// Adds to `records` those that come meanwhile. A request may go on after its answer is sent.
    pub fn await_php(&mut self, records: &mut Vec<CoverageRecord>) {
        let (deadline, root) = (Instant::now() + PATIENCE, self.root.clone());
        self.note_requests(records);
        let why = loop {
            // Listed first: what a process wrote before it ended is then sure to be read.
            let live = processes::live(&root);
            let known = self.state.requests.clone();
            self.read_requests(records);
            let Some(&pid) = self.state.requests.keys().next() else { return };
            match live.iter().find(|process| process.pid == pid) {
                None if known.contains_key(&pid) => {
                    break format!("PHP process {pid} was killed before it reported");
                }
                _ if Instant::now() >= deadline => {
                    break format!("a request to PHP process {pid} has not ended");
                }
                _ => std::thread::sleep(Duration::from_millis(2)),
            }
        };
        self.state.requests.clear();
        self.give_up(why);
    }

    pub fn read_requests(&mut self, records: &mut Vec<CoverageRecord>) {
        let new = self.read_log();
        self.note_requests(&new);
        records.extend(new);
    }

    fn note_requests(&mut self, records: &[CoverageRecord]) {
        for record in records.iter().filter(|record| record.kind == CoverageRecordKind::Request) {
            let open = self.state.requests.entry(record.pid).or_default();
            *open = if record.last { open.saturating_sub(1) } else { *open + 1 };
        }
        self.state.requests.retain(|_, open| *open > 0);
    }
}
