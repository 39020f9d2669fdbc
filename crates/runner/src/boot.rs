//! Boots an environment: each service starts as soon as those that it depends on are ready.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use forkspec_cassette::Recorder;
use forkspec_model::run::Step;
use forkspec_model::wire::{FromHarness, JobFailure, ToHarness};
use forkspec_model::{Problem, Result};
use forkspec_sandbox::Fork;

use crate::blueprint::{Blueprint, Runnable};
use crate::events::Events;
use crate::footprint::History;
use crate::link::Link;
use crate::live::Live;
use crate::logs::last_output;
use crate::project::Workshop;
use crate::reads::{self, BootUse};
use crate::{gateway, ready};

const WHEN: &str = "during the boot";
const SETUP_LIMIT: Duration = Duration::from_secs(300);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// A service with no check and no ports gets this long to show that it can't start.
const GRACE: Duration = Duration::from_millis(250);

pub struct Booter {
    pub workshop: Arc<Workshop>,
    pub blueprint: Arc<Blueprint>,
}

struct Boot<'a> {
    blueprint: &'a Blueprint,
    events: &'a Events,
    live: &'a Live,
    link: OnceLock<Result<Link>>,
    /// For each service: whether it came up, once that is known.
    up: Vec<OnceLock<bool>>,
}

impl Booter {
    pub fn boot(&self, recorder: Option<Arc<Recorder>>) -> Result<Live> {
        let (Workshop { machine, project, events, .. }, blueprint) =
            (&*self.workshop, &self.blueprint);
        events.timed(Step::Boot, || {
            let plans = blueprint.services.iter().map(|service| &service.plan);
            let plans: Vec<_> = plans.chain([&blueprint.harness_plan]).cloned().collect();
            let fork = Fork::new(&machine.sandbox, &plans, |folder| {
                blueprint.fill_volumes(project, folder, 0)
            })
            .map_err(|problem| place(blueprint, problem))?;
            let live = Live::new(self.workshop.clone(), fork, blueprint.clone(), History::begin())?;
            let up = blueprint.services.iter().map(|_| OnceLock::new()).collect();
            Boot { blueprint, events, live: &live, link: OnceLock::new(), up }.run(recorder)?;
            live.leave_footprint(blueprint.services.len());
            Ok(live)
        })
    }
}

/// Gives a restored boot a harness that has loaded today's suite. The services run on.
pub fn renew_harness(live: &Live, boot_use: &BootUse) -> Result<()> {
    let harness = live.harness();
    // Only the harness that ran the suite's own code has what that left.
    if boot_use.own_code.is_none() {
        harness.agent.end_service()?;
        live.amend_footprint();
        if let Some(boot) = live.history.lock().unwrap().trail.first_mut() {
            Arc::make_mut(boot).reads.clone_from(&boot_use.reads);
        }
        harness.agent.start(live.blueprint().harness.clone())?;
    }
    let link = Link::connect(live)?;
    link.ask("the suite did not load", live, |job| ToHarness::Load { job })?;
    link.hang_up()?;
    // The old one may have answered for a fake in its last moment, or the new one act as it loads.
    if let Some(attached) = reads::boot_use(&harness, &live.fork).attached {
        return Err(Problem::new(attached));
    }
    live.amend_footprint();
    live.death().map_or(Ok(()), Err)
}

/// The sandbox names the service whose container it could not make, but knows no source lines.
fn place(blueprint: &Blueprint, problem: Problem) -> Problem {
    let is_named = |service: &&Arc<Runnable>| {
        problem.message.starts_with(&format!("service {:?}", service.name()))
    };
    let Some(service) = blueprint.services.iter().find(is_named) else { return problem };
    let help = problem
        .help
        .clone()
        .unwrap_or("check its user, volumes and files against its image".into());
    problem.or_at(service.definition.location.clone()).help(help)
}

impl Boot<'_> {
    fn run(mut self, recorder: Option<Arc<Recorder>>) -> Result<()> {
        let (services, harness) = (&self.blueprint.services, self.live.harness());
        self.live.change(|blueprint| {
            blueprint.certificate = gateway::create_authority(&harness)?;
            gateway::trust(&harness, &blueprint.harness, &blueprint.certificate)?;
            harness.agent.start(blueprint.harness.clone())?;
            gateway::publish(self.live, blueprint)
        })?;
        // A service may call a fake as soon as it starts.
        if !self.blueprint.environment.fakes.is_empty() {
            self.link()?.record(self.live, recorder)?;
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
                    self.live.fork.kill();
                    return result;
                }
            }
        })
    }

    /// A service that needs the outside world often says only that it failed.
    fn with_unknown_names(&self, mut problem: Problem) -> Problem {
        for (service, container) in self.live.services() {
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
        for (service, container) in self.live.services() {
            if let Some(exit) = ready::death(&service, &container)? {
                return Err(ready::died(&service, &container, exit, WHEN));
            }
        }
        Ok(())
    }

    fn bring_up(&self, index: usize) -> Result<()> {
        let (service, container) = &self.live.service(self.blueprint.services[index].name())?;
        gateway::trust(container, &service.process, &self.live.blueprint().certificate)?;
        let definition = &service.definition;
        let mut others = self.blueprint.services.iter().zip(&self.up);
        if others
            .any(|(other, up)| definition.depends_on.contains(&other.definition.name) && !up.wait())
        {
            return Ok(());
        }
        self.events.task(&format!("start {}", service.name()), |progress| {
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
        self.link.get_or_init(|| Link::connect(self.live)).as_ref().map_err(Clone::clone)
    }

    fn setup(&self, service: Option<&Runnable>) -> Result<()> {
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
                        let JobFailure { failure, has_help, .. } = *failed;
                        let (first, rest) =
                            failure.message.split_once('\n').unwrap_or((&failure.message, ""));
                        let mut problem =
                            Problem::new(format!("{what} failed: {first}")).at(failure.location);
                        problem
                            .details
                            .extend(Some(rest.trim().to_owned()).filter(|rest| !rest.is_empty()));
                        problem
                            .details
                            .extend(failure.expected.map(|value| format!("expected: {value}")));
                        problem
                            .details
                            .extend(failure.actual.map(|value| format!("actual: {value}")));
                        break if has_help {
                            problem
                        } else {
                            problem.help("no test can start until it passes; if it came too early, tighten the readyCheck")
                        };
                    }
                    _ => {}
                },
                Err(RecvTimeoutError::Timeout) => {
                    break Problem::new(format!(
                        "{what} did not end within {} s",
                        SETUP_LIMIT.as_secs()
                    ))
                    .help("move slow work into the image's Dockerfile");
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let harness = self.live.harness();
                    break Problem::new(format!("the suite's process died in {what}"))
                        .detail(last_output(&harness.agent));
                }
            }
        };
        let own = service.and_then(|service| self.live.service(service.name()).ok());
        Err(match own {
            Some((service, container)) => problem
                .or_at(service.definition.location.clone())
                .detail(last_output(&container.agent)),
            None => problem,
        })
    }
}
