//! One take: what each service ran since the last.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use forkspec_coverage::{Coverage, ServiceCoverage};
use forkspec_model::environment::{Adapter, Service};
use forkspec_model::{Logged, problem};
use forkspec_sandbox::Container;

use super::cache::Cache;
use super::opens::ServiceOpens;
use super::root::Root;
use super::state::TakeState;
use super::subject::Subject;
use super::usage::Usage;
use super::{browser, install, processes};
use crate::footprint::Footprint;
use crate::observer::{Observer, Scene};

pub struct CoverageObserver {
    cache: Arc<Cache>,
    opens: ServiceOpens,
}

impl CoverageObserver {
    pub fn start(scene: &Scene, cache: Arc<Cache>) -> Self {
        Self { cache, opens: ServiceOpens::watch(&scene.services) }
    }
}

impl Observer for CoverageObserver {
    fn beside_boot(&self, Scene { services, project, .. }: &Scene) {
        if services.iter().any(|service| !service.definition.coverage.is_empty()) {
            services.iter().for_each(|service| drop(self.cache.image_of(service, project)));
        }
    }

    fn after(&self, scene: &Scene, footprint: &mut Footprint) {
        footprint.coverage = take(scene, &self.cache, &self.opens);
    }
}

/// What ran since the last take in this fork or its ancestors.
fn take(scene: &Scene, cache: &Cache, opens: &ServiceOpens) -> Coverage {
    let (services, mut coverage) = (&scene.services, Coverage::default());
    if services.iter().all(|service| service.definition.coverage.is_empty()) {
        return coverage;
    }
    let mut subjects = Vec::new();
    for service in services {
        match Root::at(&service.container.root()) {
            Ok(root) => subjects.push(Subject {
                scene,
                cache,
                service,
                state: TakeState::load(&root).unwrap_or_default(),
                root: Arc::new(root),
                opens,
                usage: Usage::default(),
                take: ServiceCoverage::default(),
                is_advised: false,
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
    browser::take(scene, &mut subjects);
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
pub fn before_stop(service: &Service, container: &Container) {
    let root = (!service.coverage.is_empty()).then(|| Root::at(&container.root()));
    if let Some(Ok(root)) = root {
        TakeState { stopped: true, ..TakeState::load(&root).unwrap_or_default() }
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
    fn gather(&mut self) {
        let service = self.service;
        if !self.state.taken {
            // Here it is done beside the other services.
            self.listings().for_each(drop);
        }
        if !self.opts_in() {
            return self.collect_opens();
        }
        if !service.definition.container.volumes_from.is_empty() {
            self.give_up("it mounts another service's volumes with volumesFrom".into());
        }
        let was_stopped = std::mem::take(&mut self.state.stopped);
        // A job that has ended has nothing more to tell.
        let is_idle = self.state.taken && processes::live(&self.root).is_empty() && service.is_job;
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
        if install::watches_python(service.definition) {
            self.ask_python();
        }
        if install::watches_scripts(service.definition) || self.has(&Adapter::Ruby) {
            records = self.ask_threads();
        } else if install::has_log(service.definition) {
            records = self.read_log();
        }
        if self.has(&Adapter::Php) {
            self.await_php(&mut records);
        }
        self.collect_opens();
        if service.definition.coverage == [Adapter::Php] {
            // A script that has just ended is no longer a process without a hook.
            self.read_requests(&mut records);
        }
        if install::watches_python(service.definition) {
            self.look_ahead();
        }
        if self.has(&Adapter::Go) {
            self.take_go(was_stopped);
        }
        if self.has(&Adapter::Jvm) {
            self.take_jvm();
        }
        if !self.state.taken {
            self.add_artifacts();
        }
        self.add_lines(&records);
        for record in records {
            self.usage.note(&record);
            record.lacks.iter().for_each(|what| self.advise(what));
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
            self.note_once(format!("A test's coverage of service {name:?} is unknown: {why}."));
        }
        (self.service.name().into(), self.take)
    }

    /// A worker may load none of its code until it gets a job, and that is no fault.
    fn seems_blind(&self) -> bool {
        self.take.files.is_empty()
            && !self.is_advised
            && self.service.definition.coverage != [Adapter::Browser]
            && (self.has_loaded_own_script() || !self.has_code_to_load())
    }

    fn warn(&self) {
        let (name, definition) = (self.service.name(), self.service.definition);
        let problem = match &self.take.unknown {
            Some(why) => problem!("the coverage of service {name:?} is unknown: {why}")
                .help("until it is known, --affected runs every test that follows this start"),
            None if self.seems_blind() => problem!(
                "the coverage of service {name:?} mentions no source file of the project"
            )
            .help(
                "check that its adapter fits its language, and that compiled code has source maps",
            ),
            None => return,
        };
        if self.cache.warned.lock().unwrap().insert(name.into()) {
            self.scene.events.warn(problem.at(definition.location.clone()));
        }
    }
}
