//! Sets a broker up, and serves its commands for as long as some work takes.

use std::ffi::OsString;
use std::fs;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkspec_host::settings::{LIFELINE, SUDO_GID, SUDO_UID, Setting};
use forkspec_host::{Caller, Events, own_folder};
use forkspec_model::api::Isolation;
use forkspec_model::{Context, Result};
use forkspec_sandbox::Host;
use forkspec_sandbox::host_command::{HostCommands, View};
use forkspec_select::{Digest, HOST_INDEX, HostSelection, Selection};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::addresses::{Addresses, Surroundings};
use super::broker::{Broker, RunState};
use super::client::{Client, FileWatch, State};
use super::inputs::Writes;
use super::spares::Spare;
use super::supply::Supply;
use super::{api, arguments, hooks};
use crate::fork::TestFork;
use crate::machine::Machine;
use crate::session::{Session, Setup};
use crate::states::{HostFailures, Inputs};
use crate::suite::SuiteSource;

const LOOK_INTERVAL: Duration = Duration::from_millis(20);

pub struct HostOptions {
    pub setup: Setup,
    /// A program and its arguments.
    pub command: Vec<OsString>,
    pub isolate: Isolation,
    pub affected: bool,
    /// The index, if it isn't the project's own.
    pub index: Option<PathBuf>,
}

/// A broker at work.
pub struct Server<'a> {
    pub broker: &'a Broker<'a>,
    surroundings: Surroundings,
}

/// `is_runner` says whether the command is a test runner, or else one test.
pub fn serve<T>(
    host: &Host,
    source: &SuiteSource,
    options: &HostOptions,
    is_runner: bool,
    events: &Events,
    work: impl FnOnce(&Server) -> Result<T>,
) -> Result<T> {
    Session::run(Machine::prepare(host, events)?, source, options.setup, events, |session| {
        let (suite, states) = (&session.suite, session.build(None)?);
        let (supply, first) = Supply::start(&states)?;
        let (machine, project) = (&suite.workspace.machine, suite.workspace.project.root());
        let addresses = Addresses::of(&first.blueprint())?;

        let folder = machine.sandbox.memory().join("command");
        let view = View { project: project.into(), folder, replaced: Vec::new() };
        let mut surroundings = Surroundings { view, variables: Vec::new() };
        let listener = with_open_modes(|| {
            fs::create_dir(&surroundings.view.folder)
                .context("could not make the command's folder")?;
            addresses.introduce(&mut surroundings)?;
            hooks::install(machine, &mut surroundings)?;
            api::listen(&mut surroundings)
        })?;

        let mut settings = Inputs::defined(suite)?.for_selection();
        let command = (arguments::that_matter(&options.command, is_runner), options.isolate as u8);
        settings.insert(
            "the command, or a variable of its runner's,".into(),
            Digest::of_value(&command),
        );
        let index = options.index.clone().unwrap_or_else(|| project.join(HOST_INDEX));
        own_folder(project, Caller::find()).path_context("could not make .forkspec in", project)?;
        let roots = Some(first.blueprint().image_roots());
        let selection = Selection::open(suite.view(), Some(&index), settings, roots)?;
        let broker = &Broker {
            suite,
            commands: HostCommands::new(&machine.sandbox, &addresses.ports)?,
            selection: HostSelection::new(selection, first.history().trail[0].clone()),
            failures: HostFailures::open(suite)?,
            writes: Writes::from_now(project),
            isolate: options.isolate,
            affected: options.affected,
            run: RunState::default(),
            addresses,
            supply,
        };
        broker.run.spares.put(Spare::new(first, broker.supply.boot.clone()));
        let done = Server { broker, surroundings }.during(&listener, work);
        broker.selection.finish();
        done
    })
}

/// The caller must be able to read these files, whatever their umask would leave of root's.
fn with_open_modes<T>(make: impl FnOnce() -> T) -> T {
    let own = rustix::process::umask(0o022.into());
    let made = make();
    rustix::process::umask(own);
    made
}

impl Server<'_> {
    fn during<T>(&self, listener: &UnixListener, work: impl FnOnce(&Self) -> T) -> T {
        /// Also after a panic, or the threads would wait for ever.
        struct Ending<'a>(&'a Broker<'a>);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                self.0.run.is_over.store(true, SeqCst);
            }
        }
        let broker = self.broker;
        std::thread::scope(|scope| {
            let _ending = Ending(broker);
            scope.spawn(|| broker.addresses.answer_dns(|| broker.is_over()));
            scope.spawn(|| {
                while !broker.is_over() {
                    broker.run.spares.tend(&broker.supply);
                }
            });
            scope.spawn(move || {
                while !broker.is_over() {
                    let arrival = broker.commands.redirect.accept(LOOK_INTERVAL);
                    arrival.map(|arrival| scope.spawn(move || broker.route(arrival)));
                }
            });
            scope.spawn(move || {
                let limit = Timespec::try_from(LOOK_INTERVAL).ok();
                while !broker.is_over() {
                    if poll(&mut [PollFd::new(listener, PollFlags::IN)], limit.as_ref()) == Ok(1)
                        && let Ok((stream, _)) = listener.accept()
                    {
                        scope.spawn(move || api::converse(broker, &stream));
                    }
                }
            });
            work(self)
        })
    }

    /// A client for a command, in the state of the boot.
    pub fn new_client(&self) -> Result<Arc<Client>> {
        let start = State { origin: self.broker.supply.boot.clone(), used: Arc::default() };
        self.broker.add_client(None, start)
    }

    /// Runs a command until it ends, or `goes_on` says no. That is given its process's id. Whatever
    /// it has left running is then ended, but the client keeps its fork.
    pub fn run(
        &self,
        client: &Client,
        mut command: Command,
        mut goes_on: impl FnMut(u32) -> bool,
    ) -> Result<Option<ExitStatus>> {
        let (broker, Surroundings { view, variables }) = (self.broker, &self.surroundings);
        command.envs(variables.iter().cloned());
        [LIFELINE, SUDO_UID, SUDO_GID].iter().for_each(|own| _ = command.env_remove(own.0));
        // npm's look for an update would count as a use of the real network.
        let notifier = Setting("npm_config_update_notifier");
        command.env(notifier.0, notifier.get().unwrap_or("false".into()));
        let (started, watcher) = match broker.commands.start(&mut command, &client.group, view) {
            Ok((child, watcher)) => (Ok(child), watcher),
            Err(problem) => (Err(problem), None),
        };
        let _ =
            client.watch.set(watcher.map(|watcher| FileWatch { watcher, taking: Mutex::new(()) }));
        let mut child = started?;
        drop(command);
        let status = loop {
            let status = child.try_wait().context("could not wait for the command")?;
            if status.is_some() || broker.run.fatal.get().is_some() || !goes_on(child.id()) {
                break status;
            }
            broker.follow_files(client, LOOK_INTERVAL);
        };
        client.group.kill();
        broker.below(client).iter().for_each(|other| other.group.kill());
        let _ = child.wait();
        broker.run.fatal.get().cloned().map_or(Ok(status), Err)
    }
}
