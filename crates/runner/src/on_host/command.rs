//! `forkspec run -- COMMAND`

use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use forkspec_host::Events;
use forkspec_model::{Result, exit_code};
use forkspec_sandbox::{Host, Interrupt};
use rustix::process::{Pid, Signal, kill_process};

use super::hooks::Runner;
use super::serve::{HostOptions, serve};
use crate::suite::SuiteSource;

/// How long an interrupted command may take to write its reports and to clean up.
const GRACE: Duration = Duration::from_secs(30);

/// Gives the command's exit code. From `starting` on, the terminal and interrupts are the command's.
pub fn run_command(
    host: &Host,
    source: &SuiteSource,
    options: &HostOptions,
    events: &Events,
    starting: impl FnOnce(),
) -> Result<u8> {
    serve(host, source, options, true, events, |server| {
        let (broker, client) = (server.broker, server.new_client()?);
        let mut command = Command::new(&options.command[0]);
        command.args(&options.command[1..]);
        starting();
        let mut interrupted = None;
        let status = server.run(&client, command, |pid| {
            let first = || {
                pass_interrupt_on(pid);
                Instant::now()
            };
            !Interrupt::is_raised() || interrupted.get_or_insert_with(first).elapsed() < GRACE
        });
        let was_used = client.lease().is_some();
        broker.dismiss(&client);
        let status = status?;
        if status.is_none() {
            events
                .note(format!("the command was ended, {} s after the interrupt", GRACE.as_secs()));
        }
        let code = status.and_then(|it| it.code().or(it.signal().map(|signal| 128 + signal)));
        let Some(code) = code.filter(|_| !Interrupt::is_raised()) else {
            return Ok(exit_code::INTERRUPTED);
        };
        if code != 0 || broker.run.unreported.get().is_some() {
            broker.selection.doubt_passes();
        }
        if !broker.run.has_had_hello.load(SeqCst) {
            let words = options.command.iter().map(|word| word.to_string_lossy().into_owned());
            // A script's pytest fails by itself if it can't find the plugin.
            let reads = &client.reads.lock().unwrap().all.reads;
            let started = reads.iter().find_map(|read| Runner::started_by(read.path()?));
            let runner = Runner::named_in(&Vec::from_iter(words)).or(started.filter(|_| code != 0));
            if let Some(runner) = runner.filter(|_| code != 2) {
                return Err(runner.unhooked());
            }
            if was_used {
                events.note("no test runner asked for forks, so the command had one throughout; --each gives each file its own".into());
            }
        }
        let Some(death) = broker.run.unreported.get() else { return Ok(code as u8) };
        events.warn(death.clone());
        Ok(if code == 0 { exit_code::TEST_FAILED } else { code as u8 })
    })
}

/// A terminal's Ctrl-C has reached the command too, and a second would cut its cleaning short.
fn pass_interrupt_on(pid: u32) {
    if let Some(pid) = Pid::from_raw(pid as i32).filter(|_| !std::io::stdin().is_terminal()) {
        let _ = kill_process(pid, Signal::INT);
    }
}
