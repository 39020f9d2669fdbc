//! One try at a ready check.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::{Duration, Instant};

use forkspec_model::environment::ReadyCheck;
use forkspec_model::{Context, ProblemKind, Result};
use forkspec_sandbox::{Container, Exit, Finished, Process};
use regex::Regex;

use super::blueprint::BuiltService;

/// One try that hangs must not use up the whole limit.
const TRY_LIMIT: Duration = Duration::from_secs(30);

/// A try either passes or gives its reason.
pub type Answer = std::result::Result<(), String>;

pub struct Probe<'a> {
    service: &'a BuiltService,
    container: &'a Container,
    deadline: Instant,
    /// Where in its output the search for a pattern goes on, until that is found.
    search: Option<(Regex, u64)>,
    /// Whether the last command's program wasn't there.
    pub is_missing: bool,
}

impl<'a> Probe<'a> {
    pub fn new(
        service: &'a BuiltService,
        container: &'a Container,
        deadline: Instant,
        written: u64,
    ) -> Result<Self> {
        let search = match &service.check {
            Some(ReadyCheck::Log { pattern }) => {
                Some((Regex::new(pattern).context("readyCheck.pattern")?, written))
            }
            _ => None,
        };
        Ok(Self { service, container, deadline, search, is_missing: false })
    }

    fn limit(&self) -> Duration {
        let own = self.service.health_times.and_then(|times| times.timeout_ms);
        let most = TRY_LIMIT.max(Duration::from_millis(own.unwrap_or(0)));
        self.deadline.saturating_duration_since(Instant::now()).clamp(Duration::from_secs(1), most)
    }

    pub fn answers(&self, port: u16, path: &str) -> Answer {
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

    pub fn succeeds(&mut self, command: &[String]) -> Answer {
        let process = Process { command: command.into(), ..self.service.process.clone() };
        let shown =
            command.strip_prefix(&["/bin/sh".into(), "-c".into()]).unwrap_or(command).join(" ");
        let outcome = self.container.agent.exec(process, None, Some(self.limit()));
        self.is_missing = match &outcome {
            Ok(done) => done.exit == Exit::Code(127),
            Err(problem) => problem.kind == ProblemKind::MissingProgram,
        };
        match outcome {
            Ok(done) if done.exit == Exit::Code(0) => Ok(()),
            Ok(done) if done.timed_out => Err(format!("`{shown}` did not end")),
            Ok(done) => {
                let said = last_line(&done).map(|line| format!(": {line}"));
                Err(format!("`{shown}` {}{}", done.exit, said.unwrap_or_default()))
            }
            Err(problem) => Err(format!("`{shown}` could not be run: {}", problem.message)),
        }
    }

    pub fn has_logged(&mut self) -> Result<Answer> {
        let Some((pattern, since)) = &mut self.search else { return Ok(Ok(())) };
        let output = self.container.agent.output(*since)?;
        *since = output.next_line;
        if !output.text.lines().any(|line| pattern.is_match(line)) {
            return Ok(Err(format!("no line of its output matches /{pattern}/")));
        }
        self.search = None;
        Ok(Ok(()))
    }
}

/// What a command that failed said last.
pub fn last_line(done: &Finished) -> Option<&str> {
    done.stderr.lines().next_back().or(done.stdout.lines().next_back())
}

fn outcome(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::ConnectionRefused => "was refused".into(),
        _ => format!("failed: {error}"),
    }
}
