//! `forkspec run --each`: a command for each file, as a test with a fork of its own.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use forkspec_host::{Events, milliseconds};
use forkspec_model::api::HostInputs;
use forkspec_model::event::Failure;
use forkspec_model::run::{Outcome, PlannedTest, RunEvent, Status};
use forkspec_model::tree::test_id;
use forkspec_model::{Context, Location, Result};
use forkspec_sandbox::{Exit, Host, Interrupt, Output, parallel};
use forkspec_secret::mask::{self, Place};
use forkspec_select::{Digest, HostRead};
use rustix::fs::{MemfdFlags, memfd_create};

use super::client::Client;
use super::listing::{files_in, matching};
use super::serve::{HostOptions, Server, serve};
use super::verdicts::{Checked, Pass};
use crate::execute::{Pace, evidence};
use crate::logs;
use crate::suite::SuiteSource;

const PLACEHOLDER: &str = "{}";
const KEPT_OUTPUT: u64 = 16 << 20;

pub struct Each {
    pub patterns: Vec<String>,
    pub pace: Pace,
    pub timeout: Duration,
    /// The reports' files. They are no change to the project.
    pub outputs: Vec<PathBuf>,
}

struct Run<'a> {
    server: &'a Server<'a>,
    options: &'a HostOptions,
    each: &'a Each,
    passes: Mutex<Vec<Pass>>,
    has_failed: AtomicBool,
}

/// Sends every event but the last.
pub fn run_each(
    host: &Host,
    source: &SuiteSource,
    options: &HostOptions,
    each: &Each,
    events: &Events,
) -> Result<()> {
    let files = matching(&each.patterns)?;
    serve(host, source, options, false, events, |server| {
        let (broker, root) = (server.broker, &source.root);
        let real = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
        let name =
            |file| real(file).strip_prefix(root).unwrap_or(file).to_string_lossy().into_owned();
        let names = Vec::from_iter(files.iter().map(name));
        let own: BTreeSet<_> = files.iter().map(real).chain(each.outputs.clone()).collect();
        let before = &files_in(root) - &own;
        broker.selection.give(all_names(), digest_of_names(&before, root));
        let reasons =
            broker.select(&Vec::from_iter(names.iter().map(|name| vec![name.clone()])), "");

        let tests =
            names.iter().zip(&reasons).map(|(name, why)| planned(name, why, options.affected));
        let (environment, jobs) = (broker.suite.environment.name.clone(), each.pace.jobs);
        events.send(RunEvent::Planned { environment, tests: tests.collect(), jobs });
        let (passes, has_failed) = Default::default();
        let run = Run { server, options, each, passes, has_failed };
        let rest = Mutex::new(files.iter().zip(&names).zip(&reasons));
        let next = || rest.lock().unwrap().next().filter(|_| !Interrupt::is_raised());
        parallel(0..jobs, |_| {
            std::iter::from_fn(next).try_for_each(|((file, name), reason)| {
                let outcome = match reason {
                    None => Outcome::not_run(Status::Unaffected, "no change affects it"),
                    Some(_) if each.pace.fail_fast && run.has_failed.load(SeqCst) => {
                        Outcome::not_run(Status::Skipped, "--fail-fast stopped the run")
                    }
                    Some(_) => run.test(file, name)?,
                };
                if !Interrupt::is_raised() {
                    events.send(RunEvent::TestFinished {
                        id: test_id(&[], name),
                        outcome: outcome.into(),
                    });
                }
                Ok(())
            })
        })?;

        // What the commands have written is no news to the next run. What anyone else has added is.
        let mut after = &files_in(root) - &own;
        after.retain(|file| before.contains(file) || broker.writes.has_made(file));
        broker.selection.give(all_names(), digest_of_names(&after, root));
        run.passes.into_inner().unwrap().iter().for_each(|pass| broker.record(pass));
        Ok(())
    })
}

impl Run<'_> {
    fn test(&self, file: &Path, name: &str) -> Result<Outcome> {
        let broker = self.server.broker;
        broker.events().send(RunEvent::TestStarted { id: test_id(&[], name) });
        let mut earlier_errors = Vec::new();
        loop {
            let client = self.server.new_client()?;
            let outcome = self.attempt(&client, file, name);
            broker.dismiss(&client);
            let mut outcome = outcome?;
            let may_retry =
                earlier_errors.len() < self.each.pace.retries as usize && !Interrupt::is_raised();
            if let Some(failure) = outcome.error.take_if(|_| may_retry) {
                earlier_errors.push(failure);
                continue;
            }
            let status = match (&outcome.error, earlier_errors.is_empty()) {
                (Some(_), _) => Status::Failed,
                (None, true) => Status::Passed,
                (None, false) => Status::Flaky,
            };
            self.has_failed.fetch_or(status == Status::Failed, SeqCst);
            return Ok(Outcome { status, earlier_errors, ..outcome });
        }
    }

    fn attempt(&self, client: &Client, file: &Path, name: &str) -> Result<Outcome> {
        let (broker, asked) = (self.server.broker, Instant::now());
        broker.fork(client, client.start.clone(), false, None)?;
        let fork_ms = Some(milliseconds(asked.elapsed()));
        broker.begin(client, name.into(), name.into());
        let mut printed =
            File::from(memfd_create("output", MemfdFlags::CLOEXEC).context("could not start")?);
        let (words, start) = (fill_in(&self.options.command, file), Instant::now());
        let mut command = Command::new(&words[0]);
        let stream = || printed.try_clone().context("could not start");
        command.args(&words[1..]).stdin(Stdio::null()).stdout(stream()?).stderr(stream()?);
        let goes_on = |_| start.elapsed() < self.each.timeout && !Interrupt::is_raised();
        let (status, duration) = (self.server.run(client, command, goes_on)?, start.elapsed());
        let own = self.failure(&words[0], status);

        let text = last_of(&mut printed).context("could not read the command's output")?;
        mask::shared().learn(None, &text, Place::Text);
        let Checked { death, attempt, .. } = broker.check(client, own.is_some(), true);
        let message = match (death, own) {
            (Some(death), Some(own)) => Some(format!("{}\n{own}", death.message)),
            (death, own) => death.map(|it| it.message).or(own),
        };
        let loaded = Vec::from_iter(file.canonicalize().map(|path| path.to_string_lossy().into()));
        let inputs = HostInputs { loaded, ..HostInputs::default() };
        let mut pass = broker.end(client, Some(message.is_none()), inputs)?;
        pass.iter_mut().for_each(|pass| _ = pass.used.reads.insert(all_names()));
        self.passes.lock().unwrap().extend(pass);

        let (id, folder) = (test_id(&[], name), self.each.pace.folder.as_ref());
        let (of_services, of_harness): (Vec<_>, Vec<_>) =
            attempt.output.into_iter().partition(|it| it.0.is_some());
        let text = of_harness.into_iter().fold(text, |text, (_, more)| text + &more);
        let logs = of_services
            .into_iter()
            .chain((message.is_some() && !text.is_empty()).then_some((None, text)));
        Ok(Outcome {
            reason: None,
            duration_ms: milliseconds(duration),
            fork_ms,
            error: message.map(Failure::new),
            logs: logs.map(|(service, text)| evidence::keep(&id, service, &text, folder)).collect(),
            started_at: Some(milliseconds(attempt.started_at)),
            traffic: attempt.traffic,
            lines: attempt.lines,
            omitted_lines: attempt.omitted_lines,
            unknown_hosts: attempt.unknown_hosts,
            ..Outcome::not_run(Status::Passed, "")
        })
    }

    fn failure(&self, program: &OsString, status: Option<ExitStatus>) -> Option<String> {
        let how = match status.map(|it| it.code().map(Exit::Code).or(it.signal().map(Exit::Signal)))
        {
            Some(Some(Exit::Code(0))) => return None,
            Some(Some(exit)) => exit.to_string(),
            _ => format!(
                "timed out after {} s; --timeout gives it longer",
                self.each.timeout.as_secs()
            ),
        };
        Some(format!("{} {how}", program.display()))
    }
}

/// The path stays one argument, whatever it holds. With no placeholder, it comes last.
fn fill_in(command: &[OsString], file: &Path) -> Vec<OsString> {
    // Or it would be taken for a flag.
    let is_like_flag = file.as_os_str().as_encoded_bytes().starts_with(b"-");
    let file = if is_like_flag { Path::new(".").join(file) } else { file.into() }.into_os_string();
    let fill = |word: &OsString| match word.to_str() {
        Some(text) => Vec::from_iter(text.split(PLACEHOLDER).map(OsString::from)).join(&file),
        None => word.clone(),
    };
    let mut words = Vec::from_iter(command.iter().map(fill));
    words.extend((words == command).then_some(file));
    words
}

fn last_of(output: &mut File) -> std::io::Result<String> {
    let (dropped, mut bytes) = (output.metadata()?.len().saturating_sub(KEPT_OUTPUT), Vec::new());
    output.seek(SeekFrom::Start(dropped))?;
    output.read_to_end(&mut bytes)?;
    Ok(logs::whole(Output {
        text: String::from_utf8_lossy(&bytes).into(),
        dropped,
        ..Output::default()
    }))
}

fn planned(name: &str, reason: &Option<String>, is_selecting: bool) -> PlannedTest {
    PlannedTest {
        id: test_id(&[], name),
        name: name.into(),
        group: Vec::new(),
        parent: None,
        location: Some(Location { file: name.into(), line: 1, column: 1, text: None }),
        tags: Vec::new(),
        selected: reason.is_some(),
        skip: reason.is_none().then(|| "no change affects it".into()),
        prerequisite: false,
        because: reason.clone().filter(|_| is_selecting),
    }
}

/// No hook tells which files a command has looked for in vain, so any new one may matter.
fn all_names() -> HostRead {
    HostRead::Given { what: "the list of the project's files".into(), key: String::new() }
}

fn digest_of_names(files: &BTreeSet<PathBuf>, root: &Path) -> Digest {
    Digest::of_value(&Vec::from_iter(
        files.iter().flat_map(|file| file.strip_prefix(root)).map(Path::as_os_str),
    ))
}
