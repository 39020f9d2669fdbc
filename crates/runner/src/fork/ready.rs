//! Waits until a service is ready.

use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use forkspec_model::environment::{ReadyCheck, Service};
use forkspec_model::{Problem, Result, problem};
use forkspec_sandbox::{Container, Exit};

use super::blueprint::BuiltService;
use super::ports::{Claim, Idleness, PortWatch, is_serving};
use super::probe::{Answer, Probe};
use super::stack::Stack;
use crate::logs::last_output;

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// A service that is idle for this long and not ready is waiting for something.
const STANDSTILL: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(500);
/// One that may be a job is given until it has been idle for the first, or has run for the second.
const FINISHING: (Duration, Duration) = (Duration::from_millis(1500), Duration::from_secs(30));

#[derive(Clone, Copy)]
pub enum Waiter<'a> {
    Test,
    /// For a service that was ready, and has been given new files. It waits no longer than `limit`,
    /// nor for one that used to listen and now stands still, as a reloader does after a crash.
    Update {
        limit: Duration,
        has_listened: bool,
    },
    /// It sees to a death itself, and is told when the service stands still.
    Boot(&'a dyn Fn()),
}

impl Waiter<'_> {
    fn limit_for(self, service: &BuiltService) -> Duration {
        match self {
            Self::Update { limit, .. } => limit_of(service).min(limit),
            _ => limit_of(service),
        }
    }
}

/// A service's latest start. The boot may make another while a wait is under way.
#[derive(Default)]
pub struct LatestStart(Mutex<Start>);

#[derive(Clone, Copy, Default, PartialEq)]
struct Start {
    number: u32,
    /// The place in the service's output at which this start's begins.
    written: u64,
}

impl LatestStart {
    /// To be called before the service runs, so that no wait takes it for the start before.
    pub fn begin_at(&self, written: u64) {
        let mut start = self.0.lock().unwrap();
        *start = Start { number: start.number + 1, written };
    }

    fn get(&self) -> Start {
        *self.0.lock().unwrap()
    }
}

/// What is known of one start. Nothing of it counts for the next.
struct Wait<'a> {
    service: &'a BuiltService,
    container: &'a Container,
    start: Start,
    since: Instant,
    idleness: Idleness,
    probe: Probe<'a>,
    ports: PortWatch,
    limit: Duration,
    /// Whether its `exec` or `log` check has passed.
    is_healthy: bool,
    has_run_check: bool,
}

pub fn wait(
    stack: &Stack,
    service: &BuiltService,
    container: &Container,
    latest: &LatestStart,
    waiter: Waiter,
) -> Result<()> {
    let (began, limit) = (Instant::now(), waiter.limit_for(service));
    let wait_for = |start| Wait::new(service, container, start, began, limit);
    let mut wait = wait_for(latest.get())?;
    for tries in 1.. {
        let exit = container.agent.status()?.exit;
        if latest.get() != wait.start {
            wait = wait_for(latest.get())?;
        }
        let answer = match (exit, waiter) {
            (Some(Exit::Code(0)), _) if stack.may_end(service) => return Ok(()),
            (Some(exit), Waiter::Test | Waiter::Update { .. }) => {
                return Err(died(service, container, exit, "before it was ready"));
            }
            (Some(exit), Waiter::Boot(_)) => Err(format!("it {exit}")),
            (None, _) => wait.look(waiter)?,
        };
        let Err(reason) = answer else { break };
        let Some(limit) = wait.patience(stack, &reason) else { break };
        if began.elapsed() >= limit {
            return Err(wait.too_late(limit, &reason, tries));
        }
        if matches!(waiter, Waiter::Update { has_listened: true, .. }) && wait.idle() >= STANDSTILL
        {
            return Err(wait.too_late(
                Duration::from_secs(began.elapsed().as_secs()),
                &reason,
                tries,
            ));
        }
        wait.pause(began.elapsed());
    }
    wait.conclude(stack);
    Ok(())
}

/// Gives a service that may be a job the time to do its work, or to show that it is a server.
pub fn let_finish(stack: &Stack, service: &BuiltService, container: &Container) -> Result<()> {
    let (start, mut idleness) = (Instant::now(), Idleness::start());
    while stack.may_end(service) && container.agent.status()?.exit.is_none() {
        let idle = idleness.measure(|| container.agent.is_busy() == Ok(true));
        if open_ports(container).iter().any(is_serving) {
            stack.allow_finish(service, false);
        } else if idle >= FINISHING.0 || start.elapsed() >= FINISHING.1 {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

pub fn died(service: &BuiltService, container: &Container, exit: Exit, when: &str) -> Problem {
    let kind = if service.is_job() { "job" } else { "service" };
    problem!("{kind} {:?} {exit} {when}", service.name())
        .at(service.definition.location.clone())
        .detail(last_output(&container.agent))
        .help(match exit {
            Exit::Code(0) => r#"keep it in the foreground; or, if it is meant to exit, give it readyCheck: { type: "exit" }"#,
            _ => "check its command and env, and that dependsOn names the services that it needs",
        })
}

/// Whether anything but Docker's own report would depend on its health.
fn is_awaited(stack: &Stack, service: &BuiltService) -> bool {
    let (blueprint, own) = (stack.blueprint(), &service.definition);
    let awaits =
        |other: &Service| other.depends_on.contains(&own.name) && !other.depends_loosely_on(own);
    !own.lifecycle.optional_ports || blueprint.environment.services.iter().any(awaits)
}

fn limit_of(service: &BuiltService) -> Duration {
    let dockers = Duration::from_millis(service.health_times.map_or(0, |times| times.limit_ms()));
    let seconds = service.definition.ready_timeout_secs;
    let own = seconds.and_then(|secs| Duration::try_from_secs_f64(secs.min(1e9)).ok());
    own.unwrap_or(dockers.clamp(DEFAULT_LIMIT, Duration::from_secs(86_400)))
}

fn is_hidden(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

/// Those at which other services can reach it.
fn open_ports(container: &Container) -> Vec<u16> {
    container.listeners().iter().filter(|it| !is_hidden(it)).map(SocketAddr::port).collect()
}

impl<'a> Wait<'a> {
    /// The time limit counts from `began`, however often the service is started.
    fn new(
        service: &'a BuiltService,
        container: &'a Container,
        start: Start,
        began: Instant,
        limit: Duration,
    ) -> Result<Self> {
        Ok(Self {
            service,
            container,
            start,
            since: Instant::now(),
            idleness: Idleness::start(),
            probe: Probe::new(service, container, began + limit, start.written)?,
            ports: PortWatch::of(service),
            limit,
            is_healthy: false,
            has_run_check: false,
        })
    }

    fn idle(&mut self) -> Duration {
        self.idleness.measure(|| self.container.agent.is_busy() == Ok(true))
    }

    /// One try at a service that runs.
    fn look(&mut self, waiter: Waiter) -> Result<Answer> {
        let idle = self.idle();
        if let (Waiter::Boot(stands_still), true) = (waiter, idle >= STANDSTILL) {
            stands_still();
        }
        self.ports.update(open_ports(self.container), self.since.elapsed(), idle);
        self.attempt(self.since.elapsed(), idle)
    }

    /// How long the whole wait may take. None, with a warning, if the check is given up on:
    /// Compose lets an unhealthy service run, so many a file has a check that never could.
    fn patience(&self, stack: &Stack, reason: &str) -> Option<Duration> {
        let Some(times) = self.service.health_times.filter(|_| self.probe.is_missing) else {
            return Some(self.limit);
        };
        if is_awaited(stack, self.service) {
            return Some(self.limit.min(Duration::from_millis(times.limit_ms())));
        }
        if !self.ports.has_settled() && !self.ports.is_hopeless(false, self.limit) {
            return Some(self.limit);
        }
        let problem = problem!("the health check of service {:?} is left out", self.service.name());
        let help = "give it a check that its image can run";
        stack.workspace.events.warn(problem.detail(reason).help(help));
        None
    }

    fn too_late(&self, limit: Duration, reason: &str, tries: u64) -> Problem {
        let (name, seconds) = (self.service.name(), limit.as_secs_f64());
        let problem = problem!("service {name:?} was not ready after {seconds} s");
        let unit = if tries == 1 { "try" } else { "tries" };
        self.explain(problem.detail(format!("{reason} ({tries} {unit})")))
    }

    /// A check that starts a process takes time away from the service.
    fn pause(&mut self, waited: Duration) {
        let is_costly = std::mem::take(&mut self.has_run_check);
        let [least, most] = if is_costly { [25, 250] } else { [5, 50] }.map(Duration::from_millis);
        std::thread::sleep((waited / 30).clamp(least, most));
    }

    fn conclude(&self, stack: &Stack) {
        if self.ports.claim == Claim::Listed && self.is_deaf() {
            let problem =
                problem!("service {:?} listens on none of its ports", self.service.name());
            stack.workspace.events.warn(self.explain(problem));
        }
        if self.is_healthy || self.ports.is_any_open() {
            stack.allow_finish(self.service, false);
        }
    }

    fn attempt(&mut self, elapsed: Duration, idle: Duration) -> Result<Answer> {
        let ports = &self.ports;
        let closed = |port: u16| format!("port {port} is not open");
        let is_enough = |is_healthy| match ports.is_any_open() {
            true => ports.claim == Claim::Required || ports.has_settled(),
            false => ports.is_hopeless(is_healthy, self.limit),
        };
        let why = closed(ports.first_closed().unwrap_or_default());
        let answer = |is_ready: bool| if is_ready { Ok(()) } else { Err(why.clone()) };
        let own = match &self.service.check {
            Some(ReadyCheck::Exit) => return Ok(Err("it is still running".into())),
            Some(ReadyCheck::Http { port, path }) => return Ok(self.probe.answers(*port, path)),
            Some(ReadyCheck::Tcp { port }) => {
                return Ok(if ports.is_open(*port) { Ok(()) } else { Err(closed(*port)) });
            }
            None | Some(ReadyCheck::Ports) if ports.claim == Claim::Required => {
                return Ok(answer(ports.first_closed().is_none()));
            }
            None | Some(ReadyCheck::Ports) => return Ok(answer(is_enough(false))),
            _ if self.is_healthy && !is_enough(true) => Ok(()),
            Some(ReadyCheck::Exec { .. }) if !self.is_time_to_check(elapsed, idle) => {
                return Ok(Err("its check has not had its first turn".into()));
            }
            Some(ReadyCheck::Exec { command }) => {
                self.has_run_check = true;
                self.probe.succeeds(command)
            }
            Some(ReadyCheck::Log { .. }) => self.probe.has_logged()?,
        };
        self.is_healthy = own.is_ok();
        // While it initialises, a database answers such checks on a Unix socket alone.
        Ok(own.and_then(|()| {
            answer(is_enough(true)).map_err(|why| format!("its check passes, but {why}"))
        }))
    }

    /// A check that comes before the service has set itself up can break it: RabbitMQ's, run as
    /// root, makes a cookie that the server can't read. Docker's first comes after an interval.
    fn is_time_to_check(&self, elapsed: Duration, idle: Duration) -> bool {
        let first_try = match self.service.health_times {
            Some(times) => Duration::from_millis(times.first_try_ms()),
            None if self.ports.wanted.is_empty() => Duration::ZERO,
            None => STANDSTILL,
        };
        // With no port known, the first to open may be only a helper's, such as Erlang's epmd.
        let listens = || self.ports.has_other() || self.container.has_unix_listener();
        self.ports.has_settled()
            || (self.ports.wanted.is_empty() && idle >= PAUSE && listens())
            || elapsed >= first_try.min(self.limit / 2)
            || idle >= STANDSTILL
    }

    /// Whether it counts as ready only because it was given up on.
    fn is_deaf(&self) -> bool {
        let has_own_port =
            matches!(self.service.check, Some(ReadyCheck::Http { .. } | ReadyCheck::Tcp { .. }));
        !has_own_port && !self.ports.is_any_open()
    }

    fn explain(&self, problem: Problem) -> Problem {
        let problem = problem.at(self.service.definition.location.clone());
        let wanted = match self.service.check {
            Some(ReadyCheck::Http { port, .. } | ReadyCheck::Tcp { port }) => vec![port],
            _ => self.ports.wanted.clone(),
        };
        let listeners = self.container.listeners();
        let hidden =
            listeners.iter().find(|address| is_hidden(address) && wanted.contains(&address.port()));
        let is_open = |port: &u16| listeners.iter().any(|address| address.port() == *port);
        let (problem, help) = match hidden {
            Some(address) => (
                problem
                    .detail(format!("it listens on {address}, which other services can't reach")),
                "listen on 0.0.0.0",
            ),
            None if !listeners.is_empty() && !wanted.iter().all(is_open) => {
                let all: Vec<_> = listeners.iter().map(ToString::to_string).collect();
                (
                    problem.detail(format!("it listens on {}", all.join(", "))),
                    "name the port that it listens on",
                )
            }
            None => {
                (problem, "fix its readyCheck, or raise readyCheck.timeoutSecs if it needs longer")
            }
        };
        problem.detail(last_output(&self.container.agent)).help(help)
    }
}
