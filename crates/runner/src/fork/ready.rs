//! Starts a service, and waits until it is ready.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::{Duration, Instant};

use forkspec_model::environment::ReadyCheck;
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_sandbox::{Container, Exit, Process};
use regex::Regex;

use super::blueprint::BuiltService;
use crate::logs::last_output;

const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// One try that hangs must not use up the whole limit.
const TRY_LIMIT: Duration = Duration::from_secs(30);

/// A try either passes or gives its reason.
type Answer = std::result::Result<(), String>;

struct Probe<'a> {
    service: &'a BuiltService,
    container: &'a Container,
    deadline: Instant,
    /// Where in its output the search for a pattern goes on, until that is found.
    search: Option<(Regex, u64)>,
}

/// `when` says at what point a death came, as in "during the boot".
pub fn start(service: &BuiltService, container: &Container, when: &str) -> Result<()> {
    let written = container.agent.status()?.written;
    container.agent.start(service.process.clone()).map_err(|problem| {
        problem
            .within(format!("service {:?} could not be started", service.name()))
            .at(service.definition.location.clone())
            .help("check its command against its image; a command given as a string needs /bin/sh")
    })?;
    let start = Instant::now();
    let seconds = service.definition.ready_timeout_secs;
    let limit = seconds
        .and_then(|secs| Duration::try_from_secs_f64(secs.min(1e9)).ok())
        .unwrap_or(DEFAULT_LIMIT);
    let search = match &service.check {
        Some(ReadyCheck::Log { pattern }) => {
            Some((Regex::new(pattern).context("readyCheck.pattern")?, written))
        }
        _ => None,
    };
    let mut probe = Probe { service, container, deadline: start + limit, search };
    let mut tries = 0;
    loop {
        let answer = match container.agent.status()?.exit {
            Some(Exit::Code(0)) if service.is_job() => Ok(()),
            Some(exit) => return Err(died(service, container, exit, when)),
            None => probe.attempt()?,
        };
        let Err(reason) = answer else { return Ok(()) };
        tries += 1;
        if start.elapsed() >= limit {
            return Err(probe.never_ready(limit, &reason, tries));
        }
        // A check that starts a process takes time away from the service.
        let (least, most) = if matches!(service.check, Some(ReadyCheck::Exec { .. })) {
            (25, 250)
        } else {
            (5, 50)
        };
        std::thread::sleep(
            (start.elapsed() / 30).clamp(Duration::from_millis(least), Duration::from_millis(most)),
        );
    }
}

/// How a service has ended, unless it is a job and so was meant to.
pub fn death(service: &BuiltService, container: &Container) -> Result<Option<Exit>> {
    Ok(container.agent.status()?.exit.filter(|_| !service.is_job()))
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

impl Probe<'_> {
    fn attempt(&mut self) -> Result<Answer> {
        let ports = &self.service.definition.ports;
        let own = match &self.service.check {
            None => return Ok(ports.iter().try_for_each(|&port| self.accepts(port))),
            Some(ReadyCheck::Exit) => return Ok(Err("it is still running".into())),
            Some(ReadyCheck::Tcp { port }) => return Ok(self.accepts(*port)),
            Some(ReadyCheck::Http { port, path }) => return Ok(self.answers(*port, path)),
            Some(ReadyCheck::Exec { command }) => self.succeeds(command),
            Some(ReadyCheck::Log { .. }) => self.has_logged()?,
        };
        // While it initialises, a database answers such checks on a Unix socket alone.
        Ok(own.and_then(|()| match ports.first() {
            Some(_) if ports.iter().skip(1).any(|&port| self.accepts(port).is_ok()) => Ok(()),
            Some(&first) => {
                self.accepts(first).map_err(|why| format!("its check passes, but {why}"))
            }
            None => Ok(()),
        }))
    }

    fn limit(&self) -> Duration {
        self.deadline
            .saturating_duration_since(Instant::now())
            .clamp(Duration::from_secs(1), TRY_LIMIT)
    }

    fn accepts(&self, port: u16) -> Answer {
        let connected = self.container.connect(port, self.limit());
        connected.map(drop).map_err(|error| {
            format!("a connection to {}:{port} {}", self.service.name(), outcome(&error))
        })
    }

    fn answers(&self, port: u16, path: &str) -> Answer {
        let request = format!("GET http://{}:{port}{path}", self.service.name());
        match self.get(port, path) {
            Ok(200..=399) => Ok(()),
            Ok(status) => Err(format!("{request} answered {status}")),
            Err(error) => Err(format!("{request} {}", outcome(&error))),
        }
    }

    fn get(&self, port: u16, path: &str) -> io::Result<u16> {
        let mut stream = self.container.connect(port, self.limit())?;
        stream.set_read_timeout(Some(self.limit()))?;
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\nConnection: close\r\n\r\n"
        );
        stream.write_all(request.as_bytes())?;
        let mut reply = BufReader::new((&stream).take(1 << 20));
        let mut statuses =
            reply.by_ref().split(b'\n').map_while(io::Result::ok).filter_map(|line| {
                let line = String::from_utf8(line).ok().filter(|line| line.starts_with("HTTP/"))?;
                line.split_whitespace().nth(1)?.parse().ok()
            });
        // Early hints come before the real status.
        let status = statuses.find(|&status| status >= 200);
        // To close with bytes unread would reset the connection, which some servers die of.
        stream.set_read_timeout(Some(Duration::from_millis(50)))?;
        let _ = reply.read_to_end(&mut Vec::new());
        status.ok_or_else(|| io::Error::other("no HTTP answer came"))
    }

    fn succeeds(&self, command: &[String]) -> Answer {
        let process = Process { command: command.into(), ..self.service.process.clone() };
        let shown =
            command.strip_prefix(&["/bin/sh".into(), "-c".into()]).unwrap_or(command).join(" ");
        match self.container.agent.exec(process, None, Some(self.limit())) {
            Ok(done) if done.exit == Exit::Code(0) => Ok(()),
            Ok(done) if done.timed_out => Err(format!("`{shown}` did not end")),
            Ok(done) => {
                let said = done.stderr.lines().next_back().or(done.stdout.lines().next_back());
                Err(format!(
                    "`{shown}` {}{}",
                    done.exit,
                    said.map(|line| format!(": {line}")).unwrap_or_default()
                ))
            }
            Err(problem) => Err(format!("`{shown}` could not be run: {}", problem.message)),
        }
    }

    fn has_logged(&mut self) -> Result<Answer> {
        let Some((pattern, since)) = &mut self.search else { return Ok(Ok(())) };
        let output = self.container.agent.output(*since)?;
        *since = output.next_line;
        if !output.text.lines().any(|line| pattern.is_match(line)) {
            return Ok(Err(format!("no line of its output matches /{pattern}/")));
        }
        self.search = None;
        Ok(Ok(()))
    }

    fn never_ready(&self, limit: Duration, reason: &str, tries: u32) -> Problem {
        let name = self.service.name();
        let problem = problem!("service {name:?} was not ready after {} s", limit.as_secs_f64())
            .at(self.service.definition.location.clone())
            .detail(format!("{reason} ({tries} {})", if tries == 1 { "try" } else { "tries" }));
        let wanted = match self.service.check {
            Some(ReadyCheck::Http { port, .. } | ReadyCheck::Tcp { port }) => vec![port],
            _ => self.service.definition.ports.clone(),
        };
        let listeners = self.container.listeners();
        let hidden = listeners
            .iter()
            .find(|address| address.ip().is_loopback() && wanted.contains(&address.port()));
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

fn outcome(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::ConnectionRefused => "was refused".into(),
        _ => format!("failed: {error}"),
    }
}
