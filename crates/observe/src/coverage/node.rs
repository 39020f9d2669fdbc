//! Has every Node.js thread and Ruby process of a service report.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use forkspec_coverage::{Script, path_of_url, v8};
use forkspec_model::coverage::{CoverageRecord, CoverageRecordKind, ScriptRun};
use forkspec_model::environment::Adapter;

use super::state::{Thread, Threads};
use super::subject::{PATIENCE, Subject};
use super::{install, processes};

impl Threads {
    /// A service that starts again has the same process ids. Says whether the process that had this
    /// one still owed a report.
    fn forget(&mut self, pid: u32) -> bool {
        let has_owed = self.open.iter().any(|thread| thread.0 == pid);
        self.open.retain(|thread| thread.0 != pid);
        self.ended.retain(|thread| thread.0 != pid);
        self.silent.remove(&pid);
        has_owed
    }

    fn note(&mut self, record: &CoverageRecord, answered: &mut BTreeSet<Thread>) {
        let thread = (record.pid, record.thread);
        match record.kind {
            CoverageRecordKind::Expect if !self.ended.contains(&thread) => {
                self.open.insert(thread);
            }
            CoverageRecordKind::Scripts if record.last => {
                self.open.remove(&thread);
                self.ended.insert(thread);
            }
            CoverageRecordKind::Start | CoverageRecordKind::Scripts
                if !self.ended.contains(&thread) =>
            {
                self.open.insert(thread);
                answered.insert(thread);
            }
            _ => {}
        }
    }
}

impl Subject<'_> {
    /// The variable that gives a process its hook, if it should have one.
    fn hook_of(&self, process: &processes::Process) -> Option<&'static str> {
        match process.program()?.trim_end_matches(|last| matches!(last, '0'..='9' | '.')) {
            "node" | "nodejs" if install::watches_scripts(self.service.definition) => {
                Some("NODE_OPTIONS")
            }
            "ruby" if self.has(&Adapter::Ruby) => Some("RUBYOPT"),
            _ => None,
        }
    }

    /// Gives the records that came meanwhile.
    pub fn ask_threads(&mut self) -> Vec<CoverageRecord> {
        let (mut records, mut answered, mut asked) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let deadline = Instant::now() + PATIENCE;
        let (root, mut replaced) = (self.root.clone(), None);
        let runtime = match install::watches_scripts(self.service.definition) {
            true if self.has(&Adapter::Ruby) => "Node.js or Ruby",
            true => "Node.js",
            false => "Ruby",
        };
        let mut threads = std::mem::take(&mut self.state.threads);
        for round in 0.. {
            // Listed first: what a process wrote before it ended is then sure to be read.
            let live = processes::live(&root);
            let new = self.read_log();
            for record in &new {
                let is_new = record.kind == CoverageRecordKind::Start && record.thread == 0;
                if is_new && threads.forget(record.pid) {
                    replaced = Some(record.pid);
                }
                threads.note(record, &mut answered);
            }
            records.extend(new);
            if round == 0 {
                answered.clear();
                asked.extend(live.iter().map(|process| process.pid));
                let hooked = live.iter().filter(|one| threads.open.contains(&(one.pid, 0)));
                hooked.for_each(processes::Process::nudge);
            }
            let owes = |process: &&processes::Process| {
                let of = |threads: &BTreeSet<Thread>| -> Vec<_> {
                    threads.range((process.pid, 0)..=(process.pid, u32::MAX)).copied().collect()
                };
                let open = of(&threads.open);
                open.iter().any(|thread| !answered.contains(thread))
                    || open.is_empty()
                        && of(&threads.ended).is_empty()
                        && self.hook_of(process).is_some()
            };
            let owing: Vec<_> =
                live.iter().filter(|one| asked.contains(&one.pid)).filter(owes).collect();
            if owing.iter().any(|one| !threads.silent.contains(&one.pid))
                && Instant::now() < deadline
            {
                std::thread::sleep(Duration::from_millis(1 + round / 8));
                continue;
            }
            threads.silent.extend(owing.iter().map(|process| process.pid));
            let why = owing.first().map(|process| match threads.open.contains(&(process.pid, 0)) {
                true => format!("{} was too busy to report", process.describe()),
                false => {
                    let variable = self.hook_of(process).unwrap_or("hook");
                    format!("{} runs without the service's {variable}", process.describe())
                }
            });
            // One that started during this round is not in the list yet.
            let now = processes::live(&root);
            let is_live = |pid| live.iter().chain(&now).any(|one| one.pid == pid);
            let lost = threads.open.iter().find(|thread| !is_live(thread.0)).map(|thread| thread.0);
            threads.open.retain(|thread| is_live(thread.0));
            threads.ended.retain(|thread| live.iter().any(|one| one.pid == thread.0));
            let lost = lost
                .or(replaced)
                .map(|pid| format!("{runtime} process {pid} was killed before it reported"));
            why.or(lost).into_iter().for_each(|why| self.give_up(why));
            break;
        }
        self.state.threads = threads;
        records
    }

    /// Adds a script that V8 ran in the service itself.
    pub fn add_script(&mut self, ran: &ScriptRun, is_wanted: bool) {
        let path = path_of_url(&ran.url);
        let script = self.script(&path, ran.source.as_deref());
        self.usage.loaded.extend(v8::was_loaded(&ran.functions).then(|| path.clone()));
        match &*script {
            Some(script) => self.cover(&path, script, ran, is_wanted),
            None => self.give_up(format!("the script {:?} ran, but can't be read", ran.url)),
        }
    }

    /// `source` is where its text is kept, if that is not `path`.
    pub fn script(&self, path: &Path, source: Option<&Path>) -> Arc<Option<Script>> {
        let stamp = self.root.stamp(path).filter(|_| source.is_none());
        let key = (self.service.name().to_owned(), path.into(), stamp, source.map(Into::into));
        self.cache.scripts.get(key, || {
            let content = self.root.read(source.unwrap_or(path))?;
            Some(Script::new(path, &content, self.origins(), &|path: &Path| self.root.read(path)))
        })
    }

    pub fn has(&self, adapter: &Adapter) -> bool {
        self.service.definition.coverage.contains(adapter)
    }

    /// What ran where the service has no adapter must not look covered by the one that it has.
    pub fn cover(&mut self, path: &Path, script: &Script, ran: &ScriptRun, is_wanted: bool) {
        let files = script.cover(&ran.functions, ran.whole || !is_wanted);
        if is_wanted {
            self.advise_on_maps(path, script);
            let outputs = script.outputs().iter();
            self.take.outputs.extend(outputs.map(|path| (path.clone(), script.sources())));
        } else if !files.is_empty() {
            let paths = files.iter().map(|file| file.path.clone());
            self.take.holdings.get_or_insert_default().unreported.extend(paths);
        }
        if !ran.shown.is_empty() {
            self.take.texts.extend(script.sources_of(&ran.shown));
        }
        self.take.files.extend(files);
    }
}
