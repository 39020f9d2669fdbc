//! Boots an environment: each service starts as soon as those that it depends on are ready.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use forkspec_cassette::CassetteRecorder;
use forkspec_host::Events;
use forkspec_model::wire::{FromHarness, JobFailure, ToHarness};
use forkspec_model::{Problem, Result, problem};

use super::blueprint::{Blueprint, BuiltService};
use super::link::Link;
use super::stack::Stack;
use super::{gateway, ready, trust};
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
    link: OnceLock<Result<Link>>,
    /// For each service: whether it came up, once that is known.
    up: Vec<OnceLock<bool>>,
}

pub(super) fn boot(stack: &Arc<Stack>, recorder: Option<Arc<CassetteRecorder>>) -> Result<()> {
    let (blueprint, events) = (&stack.blueprint(), &stack.workspace.events);
    let up = blueprint.services.iter().map(|_| OnceLock::new()).collect();
    Boot { blueprint, events, stack, link: OnceLock::new(), up }.run(recorder)
}

/// The name of the task that starts a service.
pub fn task(service: &str) -> String {
    format!("start {service}")
}

impl Boot<'_> {
    fn run(mut self, recorder: Option<Arc<CassetteRecorder>>) -> Result<()> {
        let (services, harness) = (&self.blueprint.services, self.stack.harness());
        self.stack.change(|blueprint| {
            blueprint.certificate = trust::create_authority(&harness)?;
            trust::install(&harness, &blueprint.harness, &blueprint.certificate)?;
            harness.agent.start(blueprint.harness.clone())?;
            gateway::publish(self.stack, blueprint)
        })?;
        // A service may call a fake as soon as it starts.
        if !self.blueprint.environment.fakes.is_empty() {
            self.link()?.record(self.stack, recorder)?;
        }
        self.watch(services.len(), |index| self.bring_up(index))?;
        // Even with no setup, this waits until index.ts has loaded. Otherwise each root would load
        // it for itself, and on its own clock.
        self.watch(1, |_| {
            self.events.task("set up the environment", |progress| {
                if self.blueprint.environment.has_setup {
                    progress("");
                }
                self.setup(None)
            })
        })?;
        self.link.take().transpose()?.map_or(Ok(()), Link::hang_up)?;
        self.check_alive()
    }

    /// Does the steps side by side. The first failure or death ends the fork, and with it the rest.
    fn watch(&self, count: usize, step: impl Fn(usize) -> Result<()> + Sync) -> Result<()> {
        std::thread::scope(|scope| {
            let (sender, results) = channel();
            for index in 0..count {
                let (sender, step) = (sender.clone(), &step);
                scope.spawn(move || sender.send(step(index)));
            }
            drop(sender);
            loop {
                let result = match results.recv_timeout(WATCH_INTERVAL) {
                    Ok(Ok(())) | Err(RecvTimeoutError::Timeout) => self.check_alive(),
                    // A death is more likely the cause than the effect.
                    Ok(failure) => self.check_alive().and(failure),
                    Err(RecvTimeoutError::Disconnected) => return Ok(()),
                };
                if result.is_err() {
                    for up in &self.up {
                        let _ = up.set(false);
                    }
                    let result = result.map_err(|problem| self.with_unknown_names(problem));
                    self.stack.fork.kill();
                    return result;
                }
            }
        })
    }

    /// A service that needs the outside world often says only that it failed.
    fn with_unknown_names(&self, mut problem: Problem) -> Problem {
        for (service, container) in self.stack.services() {
            for name in container.agent.take_unknown_names().unwrap_or_default() {
                problem = problem.detail(format!(
                    "service {:?} looked up {name}, which no service or fake has in its hostnames",
                    service.name()
                ));
            }
        }
        problem
    }

    fn check_alive(&self) -> Result<()> {
        for (service, container) in self.stack.services() {
            if let Some(exit) = ready::death(&service, &container)? {
                return Err(ready::died(&service, &container, exit, WHEN));
            }
        }
        Ok(())
    }

    fn bring_up(&self, index: usize) -> Result<()> {
        let (service, container) = &self.stack.service(self.blueprint.services[index].name())?;
        trust::install(container, &service.process, &self.stack.blueprint().certificate)?;
        let definition = &service.definition;
        let mut others = self.blueprint.services.iter().zip(&self.up);
        if others
            .any(|(other, up)| definition.depends_on.contains(&other.definition.name) && !up.wait())
        {
            return Ok(());
        }
        self.events.task(&task(service.name()), |progress| {
            progress("");
            ready::start(service, container, WHEN)?;
            if definition.has_setup { self.setup(Some(service)) } else { Ok(()) }
        })?;
        let _ = self.up[index].set(true);
        if service.check.is_none() && definition.ports.is_empty() {
            std::thread::sleep(GRACE);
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
