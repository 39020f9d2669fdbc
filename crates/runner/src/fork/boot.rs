//! Boots an environment: each service starts as soon as those that it depends on are ready.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use forkspec_cassette::CassetteRecorder;
use forkspec_host::Events;
use forkspec_model::run::UnknownHost;
use forkspec_model::wire::{FromHarness, JobFailure, ToHarness};
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_observe::reads;
use forkspec_sandbox::Container;

use super::attempt::unknown_hosts;
use super::blueprint::{Blueprint, BuiltService};
use super::groups::Groups;
use super::link::Link;
use super::ready::{self, LatestStart, Waiter};
use super::restarts::{Restarts, Verdict};
use super::stack::Stack;
use super::{gateway, lifecycle, trust};
use crate::logs::last_output;

const WHEN: &str = "during the boot";
const SETUP_LIMIT: Duration = Duration::from_secs(300);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// A service with no check and no ports gets this long to show that it can't start.
const GRACE: Duration = Duration::from_millis(250);

struct Boot<'a> {
    blueprint: &'a Blueprint,
    events: &'a Events,
    stack: &'a Arc<Stack>,
    groups: &'a Groups<'a>,
    link: OnceLock<Result<Link>>,
    /// In the order of the blueprint's services.
    progress: Vec<Progress>,
}

#[derive(Default)]
struct Progress {
    /// Whether it came up, once that is known.
    up: OnceLock<bool>,
    /// The same, but also true once it stands still or has crashed.
    started: OnceLock<bool>,
    is_starting: AtomicBool,
    latest: LatestStart,
    restarts: Mutex<Restarts>,
}

impl Progress {
    fn settle(&self, is_up: bool) {
        let _ = (self.up.set(is_up), self.started.set(is_up));
    }
}

pub(super) fn boot(
    stack: &Arc<Stack>,
    groups: &Groups,
    recorder: Option<Arc<CassetteRecorder>>,
) -> Result<()> {
    let (blueprint, events) = (&stack.blueprint(), &stack.workspace.events);
    let progress = blueprint.services.iter().map(|_| Progress::default()).collect();
    Boot { blueprint, events, stack, groups, link: OnceLock::new(), progress }.run(recorder)
}

/// The name of the task that starts a service.
pub fn task(service: &str) -> String {
    format!("start {service}")
}

impl Boot<'_> {
    fn run(mut self, recorder: Option<Arc<CassetteRecorder>>) -> Result<()> {
        let (services, harness) = (&self.blueprint.services, self.stack.harness());
        let recalled = &self.groups.recalled;
        self.stack.change(|blueprint| {
            let kept = recalled.first().map(|group| &group.authority);
            blueprint.certificate = match kept.or(blueprint.authority.as_ref()) {
                Some(authority) => authority.put_in(self.stack)?,
                None => trust::create_authority(&harness)?,
            };
            blueprint.finishing.extend(recalled.iter().flat_map(|group| group.finishing.clone()));
            trust::install(&harness, &blueprint.harness, &blueprint.certificate)?;
            harness.agent.start(blueprint.harness.clone())?;
            gateway::publish(self.stack, blueprint)
        })?;
        // A service may call a fake as soon as it starts.
        if !self.blueprint.environment.fakes.is_empty() {
            self.link()?.record(self.stack, recorder)?;
        }
        self.watch(services.len(), Self::tend, |index| self.bring_up(index))?;
        self.outlast_crashes()?;
        self.groups.check_races(self.stack)?;
        for (service, container) in self.stack.services() {
            lifecycle::end_start(self.stack, &service, &container)?;
        }
        // Even with no setup, this waits until index.ts has loaded. Otherwise each root would load
        // it for itself, and on its own clock.
        self.watch(
            1,
            |boot| boot.check_alive().map(|()| false),
            |_| {
                self.events.task("set up the environment", |progress| {
                    if self.blueprint.environment.has_setup {
                        progress("");
                    }
                    self.setup(None)
                })
            },
        )?;
        let reads: Vec<_> = recalled.iter().flat_map(|group| group.reads.clone()).collect();
        reads::inherit(&harness, &self.stack.fork, &reads)
            .context("could not note what was read")?;
        self.link.take().transpose()?.map_or(Ok(()), Link::hang_up)?;
        self.check_alive()
    }

    /// One that was ready may have crashed since. Waits until a whole round has seen no crash.
    fn outlast_crashes(&self) -> Result<()> {
        let mut awaited = 0;
        while self.tend()? || self.restarts() > awaited {
            awaited = self.restarts();
            self.watch(self.progress.len(), Self::tend, |index| self.await_again(index))?;
        }
        Ok(())
    }

    /// Does the steps side by side. The first failure or death ends the fork, and with it the rest.
    fn watch(
        &self,
        count: usize,
        look: impl Fn(&Self) -> Result<bool>,
        step: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let (sender, results) = channel();
            for index in 0..count {
                let (sender, step) = (sender.clone(), &step);
                scope.spawn(move || sender.send(step(index)));
            }
            drop(sender);
            loop {
                let result = match results.recv_timeout(WATCH_INTERVAL) {
                    Ok(Ok(())) | Err(RecvTimeoutError::Timeout) => look(self).map(drop),
                    // A death is more likely the cause than the effect.
                    Ok(failure) => self.check_alive().and(failure),
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                };
                if result.is_err() {
                    self.progress.iter().for_each(|progress| progress.settle(false));
                    let result = result.map_err(|problem| self.with_unknown_names(problem));
                    self.stack.fork.kill();
                    return result;
                }
            }
        })
    }

    /// A service that needs the outside world often says only that it failed.
    fn with_unknown_names(&self, mut problem: Problem) -> Problem {
        let _undisturbed = self.groups.undisturbed();
        for (service, container) in self.stack.services() {
            for UnknownHost { hostname, apart, .. } in unknown_hosts(self.stack, &container) {
                let which = match apart {
                    true => "is on none of its networks",
                    false => "no service or fake has in its hostnames",
                };
                problem = problem.detail(format!(
                    "service {:?} looked up {hostname}, which {which}",
                    service.name()
                ));
            }
        }
        problem
    }

    fn check_alive(&self) -> Result<()> {
        let _undisturbed = self.groups.undisturbed();
        for (service, container) in self.stack.services() {
            if let Some(exit) = self.stack.failure_of(&service, &container)? {
                self.groups.note_death(service.name());
                return Err(ready::died(&service, &container, exit, WHEN));
            }
        }
        Ok(())
    }

    /// Starts dead services again where their policies allow. Says whether any lay dead.
    fn tend(&self) -> Result<bool> {
        let (_undisturbed, services) = (self.groups.undisturbed(), self.stack.services());
        let mut deaths = Vec::new();
        for (service, container) in &services {
            deaths.push(self.stack.failure_of(service, container)?);
        }
        let mut alive = self.progress.iter().zip(&deaths).filter(|(_, death)| death.is_none());
        let are_others_starting = alive.any(|(progress, _)| progress.is_starting.load(Relaxed));
        for (((service, container), progress), death) in
            services.iter().zip(&self.progress).zip(&deaths)
        {
            let Some(exit) = *death else { continue };
            self.groups.note_death(service.name());
            let (policy, mut restarts) =
                (service.definition.lifecycle.restart, progress.restarts.lock().unwrap());
            match restarts.judge(policy, exit, are_others_starting, Instant::now()) {
                Verdict::Wait => {}
                Verdict::Restart => {
                    if restarts.count == 1 {
                        let name = service.name();
                        self.events
                            .note(format!("service {name:?} {exit} {WHEN}, and is started again"));
                    }
                    let _ = progress.started.set(true);
                    lifecycle::end_processes(service, container)?;
                    lifecycle::launch(self.stack, service, container, &progress.latest)?;
                }
                Verdict::GiveUp => {
                    let again = (restarts.count > 0)
                        .then(|| format!("it was started {} times", restarts.count + 1));
                    return Err(ready::died(service, container, exit, WHEN).details(again));
                }
            }
        }
        Ok(deaths.iter().any(Option::is_some))
    }

    fn restarts(&self) -> u32 {
        self.progress.iter().map(|progress| progress.restarts.lock().unwrap().count).sum()
    }

    fn bring_up(&self, index: usize) -> Result<()> {
        let (service, container) = &self.stack.service(self.blueprint.services[index].name())?;
        if !self.groups.is_recalled(service.name()) {
            trust::install(container, &service.process, &self.stack.blueprint().certificate)?;
        }
        let (definition, own) = (&service.definition, &self.progress[index]);
        let is_there = |(other, progress): (&Arc<BuiltService>, &Progress)| {
            let name = &other.definition.name;
            // It may stand still because it needs this one.
            let is_loose = definition.depends_loosely_on(&other.definition);
            !definition.depends_on.contains(name)
                || *if is_loose { progress.started.wait() } else { progress.up.wait() }
        };
        if !self.blueprint.services.iter().zip(&self.progress).all(is_there) {
            return Ok(());
        }
        own.is_starting.store(true, Relaxed);
        self.events.task(&task(service.name()), |progress| {
            if !self.groups.is_recalled(service.name()) || self.needs_setup(service) {
                progress("");
            }
            self.start(service, container, own)
        })?;
        own.settle(true);
        if service.check.is_none() && definition.ports.is_empty() {
            std::thread::sleep(GRACE);
        }
        ready::let_finish(self.stack, service, container)?;
        own.is_starting.store(false, Relaxed);
        Ok(())
    }

    /// Starts a service and sets it up, as far as an earlier boot hasn't.
    fn start(&self, service: &BuiltService, container: &Container, own: &Progress) -> Result<()> {
        let (name, since) = (service.name(), Instant::now());
        let needs_setup = self.needs_setup(service);
        let set_up = || {
            self.groups.note_setup(name);
            self.setup(Some(service))
        };
        if self.groups.is_recalled(name) {
            return if needs_setup { set_up() } else { Ok(()) };
        }
        let waiter = Waiter::Boot(&|| _ = own.started.set(true));
        lifecycle::start_and_wait(self.stack, service, container, &own.latest, waiter)?;
        let snapshot = || self.groups.take(self.stack, name, since, |it| self.is_steady(it, name));
        match needs_setup {
            false => snapshot(),
            true if self.groups.includes_setup(name) => set_up().and_then(|()| snapshot()),
            // It may leave something in the harness, so every boot has to run it.
            true => snapshot().and_then(|()| set_up()),
        }
    }

    fn needs_setup(&self, service: &BuiltService) -> bool {
        service.definition.has_setup && !self.groups.is_set_up(service.name())
    }

    /// Whether a service is as a snapshot needs it, when the thread of `asking` takes one.
    fn is_steady(&self, service: &str, asking: &str) -> bool {
        let mut all = self.blueprint.services.iter().zip(&self.progress);
        all.find(|(it, _)| it.name() == service).is_some_and(|(_, own)| {
            let is_at_rest = own.up.get() == Some(&true) && !own.is_starting.load(Relaxed);
            own.restarts.lock().unwrap().count == 0 && (is_at_rest || service == asking)
        })
    }

    fn await_again(&self, index: usize) -> Result<()> {
        let (service, container) = &self.stack.service(self.blueprint.services[index].name())?;
        let own = &self.progress[index];
        if own.restarts.lock().unwrap().count > 0
            || self.stack.failure_of(service, container)?.is_some()
        {
            own.is_starting.store(true, Relaxed);
            ready::wait(self.stack, service, container, &own.latest, Waiter::Boot(&|| {}))?;
            std::thread::sleep(GRACE);
            ready::let_finish(self.stack, service, container)?;
            own.is_starting.store(false, Relaxed);
        }
        Ok(())
    }

    fn link(&self) -> Result<&Link> {
        self.link.get_or_init(|| Link::connect(self.stack)).as_ref().map_err(Clone::clone)
    }

    fn setup(&self, service: Option<&BuiltService>) -> Result<()> {
        let name = service.map(|service| service.name().to_owned());
        let what = name.as_ref().map_or("the environment's setup".into(), |name| {
            format!("the setup of service {name:?}")
        });
        let reports = self.link()?.start(|job| ToHarness::Setup { job, service: name });
        let deadline = Instant::now() + SETUP_LIMIT;
        let problem = loop {
            match reports.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(report) => match report? {
                    FromHarness::Done { failure: None, .. } => return Ok(()),
                    FromHarness::Done { failure: Some(failed), .. } => {
                        break explain(&what, *failed);
                    }
                    _ => {}
                },
                Err(RecvTimeoutError::Timeout) => {
                    break problem!("{what} did not end within {} s", SETUP_LIMIT.as_secs())
                        .help("move slow work into the image's Dockerfile");
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let harness = self.stack.harness();
                    break problem!("the suite's process died in {what}")
                        .detail(last_output(&harness.agent));
                }
            }
        };
        let own = service.and_then(|service| self.stack.service(service.name()).ok());
        Err(match own {
            Some((service, container)) => problem
                .or_at(service.definition.location.clone())
                .detail(last_output(&container.agent)),
            None => problem,
        })
    }
}

/// `what` names the setup that has failed.
fn explain(what: &str, JobFailure { failure, has_help, .. }: JobFailure) -> Problem {
    let (first, rest) = failure.message.split_once('\n').unwrap_or((&failure.message, ""));
    let problem = problem!("{what} failed: {first}")
        .at(failure.location)
        .details(Some(rest.trim()).filter(|rest| !rest.is_empty()))
        .details(failure.expected.map(|value| format!("expected: {value}")))
        .details(failure.actual.map(|value| format!("actual: {value}")));
    let help = "no test can start until it passes; if it came too early, tighten the readyCheck";
    if has_help { problem } else { problem.help(help) }
}
