//! Takes coverage from a fork. All that one take leaves for the next is in the containers' files,
//! so it forks with them.

mod browser;
mod cache;
mod holdings;
pub mod install;
mod log;
mod node;
mod opens;
mod processes;
mod python;
mod reports;
mod root;
mod texts;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use forkspec_coverage::{Coverage, Origins, ServiceCoverage};
use forkspec_model::coverage::CoverageRecord;
use forkspec_model::environment::Adapter;
use forkspec_model::run::RunEvent;
use forkspec_model::{Logged, Problem};
use forkspec_sandbox::Container;
use serde::{Deserialize, Serialize};

pub use cache::Cache;
pub use opens::ServiceOpens;

use self::root::Root;
use crate::blueprint::Runnable;
use crate::live::Parts;
use crate::project::Workshop;

const STATE: &str = "/.forkspec/coverage-state-1.json";
/// How long a process may take to start its hook, or to answer it.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default, Serialize, Deserialize)]
struct State {
    /// Whether there has been a take.
    taken: bool,
    /// How much of the log has been read.
    offset: u64,
    threads: node::Threads,
    /// Python processes that are known to lack the hook.
    unhooked: BTreeSet<u32>,
    reports: reports::Reports,
    /// Whether a test has stopped the service since the last take.
    stopped: bool,
}

impl State {
    fn load(root: &Root) -> Option<Self> {
        serde_json::from_slice(&root.read(STATE.as_ref())?).ok()
    }

    fn save(&self, root: &Root) -> Result<(), String> {
        let json = serde_json::to_vec(self).expect("the state is plain data");
        root.write(STATE, &json).map_err(|error| format!("{STATE} can't be written: {error}"))
    }
}

/// One service during one take.
struct Subject<'a> {
    workshop: &'a Workshop,
    service: Arc<Runnable>,
    container: Arc<Container>,
    root: Arc<Root>,
    state: State,
    opens: &'a ServiceOpens,
    usage: texts::Usage,
    take: ServiceCoverage,
}

/// What ran since the last take in this fork or its ancestors.
pub fn take(live: &Parts) -> Coverage {
    let (services, mut coverage) = (live.services(), Coverage::default());
    if services.iter().all(|(service, _)| service.definition.coverage.is_empty()) {
        return coverage;
    }
    let mut subjects = Vec::new();
    for (service, container) in services {
        match Root::at(&container.root()) {
            Ok(root) => subjects.push(Subject {
                workshop: &live.workshop,
                service,
                container,
                state: State::load(&root).unwrap_or_default(),
                root: Arc::new(root),
                opens: &live.service_opens,
                usage: texts::Usage::default(),
                take: ServiceCoverage::default(),
            }),
            Err(_) => {
                let unknown = Some("its container has ended".into());
                let take = ServiceCoverage { unknown, ..ServiceCoverage::default() };
                coverage.services.insert(service.name().into(), take);
            }
        }
    }
    std::thread::scope(|scope| {
        for subject in &mut subjects {
            if subject.opts_in() || !subject.state.taken {
                scope.spawn(|| subject.gather());
            } else {
                subject.collect_opens();
            }
        }
    });
    browser::take(live, &mut subjects);
    for index in 0..subjects.len() {
        subjects[index].add_texts();
        if !subjects[index].state.taken {
            add_holdings(&mut subjects, index);
        }
    }
    coverage.services.extend(subjects.into_iter().map(Subject::finish));
    coverage
}

/// To be called before a test stops or restarts a service.
pub fn before_stop(live: &Parts, service: &str) {
    let Ok((service, container)) = live.service(service) else { return };
    let root = (!service.definition.coverage.is_empty()).then(|| Root::at(&container.root()));
    if let Some(Ok(root)) = root {
        State { stopped: true, ..State::load(&root).unwrap_or_default() }
            .save(&root)
            .or_log("a stop is not noted for coverage");
    }
}

fn add_holdings(subjects: &mut [Subject], index: usize) {
    let subject = &subjects[index];
    let is_other =
        |other: &&Subject| other.opts_in() && other.service.name() != subject.service.name();
    let others: Vec<_> = subjects.iter().filter(is_other).flat_map(Subject::listings).collect();
    let shared: BTreeSet<&Path> = others
        .iter()
        .flat_map(|other| other.copies.values().flatten())
        .map(AsRef::as_ref)
        .collect();
    let mentioned = subject.take.files.iter().map(|file| &*file.path).collect();
    let found = subject.holdings(&mentioned, &|file| shared.contains(file));

    let holdings = subjects[index].take.holdings.get_or_insert_default();
    holdings.unreported.extend(found.unreported);
    holdings.reported = &found.reported - &holdings.unreported;
}

impl Subject<'_> {
    fn opts_in(&self) -> bool {
        !self.service.definition.coverage.is_empty()
    }

    fn origins(&self) -> &Origins {
        self.workshop.coverage.origins(&self.workshop.project)
    }

    /// The first reason stands.
    fn give_up(&mut self, why: String) {
        self.take.unknown.get_or_insert(why);
    }

    fn read_log(&mut self) -> Vec<CoverageRecord> {
        log::read(&self.root, &mut self.state.offset).unwrap_or_else(|why| {
            self.give_up(why);
            Vec::new()
        })
    }

    fn gather(&mut self) {
        let service = self.service.clone();
        if !self.state.taken {
            // Here it is done beside the other services.
            self.listings().for_each(drop);
        }
        if !self.opts_in() {
            return self.collect_opens();
        }
        let was_stopped = std::mem::take(&mut self.state.stopped);
        // A job that has ended has nothing more to tell.
        let is_idle =
            self.state.taken && processes::live(&self.root).is_empty() && service.is_job();
        let mut must_report = false;
        for adapter in &service.definition.coverage {
            let Adapter::Reports { flush } = adapter else { continue };
            if was_stopped {
                self.give_up("it was stopped, perhaps before it reported".into());
            }
            if !std::mem::replace(&mut must_report, true) {
                self.check_processes();
            }
            flush.iter().for_each(|command| self.flush(command));
        }
        if !self.read_reports() && must_report && !is_idle {
            self.give_up(format!("it wrote no new report to {}", install::REPORTS));
        }

        let mut records = Vec::new();
        if install::watches_python(&service.definition) {
            self.ask_python();
        }
        if install::watches_scripts(&service.definition) {
            records = self.ask_node();
        } else if install::watches_python(&service.definition) {
            records = self.read_log();
        }
        self.collect_opens();
        if install::watches_python(&service.definition) {
            self.look_ahead();
        }
        self.add_lines(&records);
        for record in records {
            self.usage.note(&record);
            record.why.into_iter().for_each(|why| self.give_up(why));
            record.scripts.iter().for_each(|ran| self.add_script(ran, self.has(&Adapter::Node)));
        }
    }

    fn finish(mut self) -> (String, ServiceCoverage) {
        let is_first = !std::mem::replace(&mut self.state.taken, true);
        if (is_first || self.opts_in())
            && let Err(why) = self.state.save(&self.root)
        {
            self.give_up(why);
        }
        if self.take.unknown.is_some() {
            // A process that didn't report has not excused the files that it loaded.
            self.take.texts.clear();
        }
        if is_first && self.opts_in() {
            self.warn();
        } else if let Some(why) = &self.take.unknown {
            let name = self.service.name();
            let note = format!("A test's coverage of service {name:?} is unknown: {why}.");
            if self.workshop.coverage.warned.lock().unwrap().insert(note.clone()) {
                self.workshop.events.send(RunEvent::Note(note));
            }
        }
        (self.service.name().into(), self.take)
    }

    /// A worker may load none of its code until it gets a job, and that is no fault.
    fn seems_blind(&self) -> bool {
        self.take.files.is_empty()
            && self.service.definition.coverage != [Adapter::Browser]
            && (self.has_loaded_own_script() || !self.has_code_to_load())
    }

    fn warn(&self) {
        let (name, definition) = (self.service.name(), &self.service.definition);
        let problem = match &self.take.unknown {
            Some(why) => {
                Problem::new(format!("the coverage of service {name:?} is unknown: {why}"))
                    .help("until it is known, --affected runs every test that follows this start")
            }
            None if self.seems_blind() => Problem::new(format!(
                "the coverage of service {name:?} mentions no source file of the project"
            ))
            .help(
                "check that its adapter fits its language, and that compiled code has source maps",
            ),
            None => return,
        };
        if self.workshop.coverage.warned.lock().unwrap().insert(name.into()) {
            self.workshop.events.send(RunEvent::Warning(problem.at(definition.location.clone())));
        }
    }
}
