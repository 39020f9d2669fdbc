//! `--watch`. This process gets root once and watches. Each round is this command again, in a
//! process and namespaces of its own, so nothing outlasts it and no failure of it ends the watch.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{PipeReader, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use forkspec_host::settings::{LIFELINE, WATCH_BROKEN, WATCH_EDIT, WATCH_JOB, WATCH_PACE};
use forkspec_host::{Home, Watcher};
use forkspec_model::run::RunEvent;
use forkspec_model::{Context, Result, exit_code};
use forkspec_report::{Terminal, print_round, print_watching};
use forkspec_runner::Interrupt;
use rustix::fs::{MemfdFlags, memfd_create};

use super::args::{Args, resolve};
use crate::output;
use crate::privilege::root::{self, Lifeline};
use crate::privilege::worker;

const NOT_STARTED: &str = "could not start a round";
const INTERRUPT_LATENCY: Duration = Duration::from_millis(50);
const EXIT_LATENCY: Duration = Duration::from_millis(5);
/// A job that has not stopped by then is killed, and the next one removes what it leaves.
const STOP_LIMIT: Duration = Duration::from_secs(5);
/// The paths of a larger edit would not fit in a variable, and it gets no provisional answer.
const LARGEST_EDIT_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy)]
pub enum Job {
    FirstRound,
    LaterRound,
    /// The search for missing awaits, which follows a result instead of holding it back.
    Check,
}

impl Job {
    pub fn of_this_process() -> Option<Self> {
        let name = WATCH_JOB.text()?;
        [Self::FirstRound, Self::LaterRound, Self::Check].into_iter().find(|job| job.name() == name)
    }

    fn name(self) -> String {
        format!("{self:?}")
    }
}

pub fn watch(args: &Args) -> Result<u8> {
    let source = args.suite.source()?;
    worker::become_root()?;
    Interrupt::catch();
    Lifeline::open()?.watch();
    args.reports.open()?;
    let ignored = args.outputs().into_iter().chain(resolve(&Home::location()));
    let mut changes = Watcher::watch(&source.root, ignored.collect())?;
    let (mut job, mut edited) = (Job::FirstRound, BTreeSet::new());
    // Each round leaves it for the next.
    let pace = memory_file("pace")?;
    loop {
        let (code, early) = Running::start(job, &edited, Some(&pace))?.wait(&mut changes)?;
        let has_run = code.is_some_and(|code| code <= 1);
        if has_run {
            edited.clear();
        }
        let Some(changed) = wait_for_change(&mut changes, early, has_run && !args.no_check)? else {
            return Ok(exit_code::INTERRUPTED);
        };
        edited.extend(changed.iter().cloned());
        print_round(&Vec::from_iter(changed));
        job = Job::LaterRound;
    }
}

/// Gives nothing if it is interrupted.
fn wait_for_change(
    changes: &mut Watcher,
    mut changed: BTreeSet<PathBuf>,
    checks: bool,
) -> Result<Option<BTreeSet<PathBuf>>> {
    changed.extend(changes.take(Duration::ZERO, || ())?);
    let mut check = None;
    if changed.is_empty() && !Interrupt::is_raised() {
        print_watching();
        check = checks.then(|| Running::start(Job::Check, &[].into(), None)).transpose()?;
    }
    while changed.is_empty() && !Interrupt::is_raised() {
        changed = changes.take(INTERRUPT_LATENCY, || check.iter_mut().for_each(Running::stop))?;
    }
    Ok(Some(changed).filter(|_| !Interrupt::is_raised()))
}

fn memory_file(name: &str) -> Result<File> {
    memfd_create(name, MemfdFlags::CLOEXEC).map(File::from).context(NOT_STARTED)
}

/// A job's process. Dropping it stops it and waits.
struct Running {
    child: Child,
    held: Option<PipeWriter>,
    _lifeline: PipeReader,
    /// Empty, until the round finds that its edit keeps a service from starting.
    broken: File,
}

impl Running {
    fn start(job: Job, edited: &BTreeSet<PathBuf>, pace: Option<&File>) -> Result<Self> {
        let (lifeline, held) = std::io::pipe().context(NOT_STARTED)?;
        let mut args = std::env::args_os();
        // This path still leads to the program after an upgrade has replaced its file.
        let mut command = Command::new("/proc/self/exe");
        command.arg0(args.next().unwrap_or_default()).args(args).stdin(Stdio::null());
        command.env(WATCH_JOB.0, job.name()).env(LIFELINE.0, root::in_proc(&lifeline));
        let edit = serde_json::to_string(edited).ok().filter(|it| it.len() <= LARGEST_EDIT_BYTES);
        command.env(WATCH_EDIT.0, edit.unwrap_or_default());
        command.envs(pace.map(|pace| (WATCH_PACE.0, root::in_proc(pace))));
        let broken = memory_file("broken")?;
        let child =
            command.env(WATCH_BROKEN.0, root::in_proc(&broken)).spawn().context(NOT_STARTED)?;
        Ok(Self { child, held: Some(held), _lifeline: lifeline, broken })
    }

    fn stop(&mut self) {
        self.held = None;
    }

    /// Gives its exit code, or the change that has stopped it. Only a broken round is stopped,
    /// since its boot may wait for minutes for a service that the change repairs.
    fn wait(mut self, changes: &mut Watcher) -> Result<(Option<i32>, BTreeSet<PathBuf>)> {
        let mut changed = BTreeSet::new();
        while changed.is_empty() && !Interrupt::is_raised() {
            if let Some(status) = self.child.try_wait().context("could not wait for a round")? {
                return Ok((status.code(), changed));
            }
            std::thread::sleep(EXIT_LATENCY);
            if self.broken.metadata().is_ok_and(|file| file.len() > 0) {
                changed = changes.take(Duration::ZERO, || ())?;
            }
        }
        Ok((None, changed))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop();
        let start = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < STOP_LIMIT {
            std::thread::sleep(EXIT_LATENCY);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn check(args: &Args) -> Result<u8> {
    // The next round says what is wrong with a project that has just lost its suite.
    let Ok(source) = args.suite.source() else { return Ok(exit_code::NOT_RUN) };
    let host = worker::enter()?;
    let work = move |events: &_| Ok(forkspec_runner::misuses(&host, &source, events));
    let warnings = output::drive(work, |_| ()).transpose()?.unwrap_or_default();
    let mut terminal = Terminal::stderr();
    let warnings = warnings.into_iter().map(output::masked);
    warnings.for_each(|warning| terminal.event(&RunEvent::Warning(warning)));
    Ok(exit_code::OK)
}
