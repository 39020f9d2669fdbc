//! Starts and stops a service, with its hooks.

use std::collections::BTreeMap;
use std::time::Duration;

use forkspec_model::lifecycle::Hook;
use forkspec_model::{Problem, Result, problem};
use forkspec_observe::coverage;
use forkspec_sandbox::{Container, Exit, Process};

use super::blueprint::BuiltService;
use super::probe::last_line;
use super::ready::{self, LatestStart, Waiter};
use super::stack::Stack;

const HOOK_LIMIT: Duration = Duration::from_secs(300);

/// A start that a test asks for.
pub fn start(stack: &Stack, service: &BuiltService, container: &Container) -> Result<()> {
    start_and_wait(stack, service, container, &LatestStart::default(), Waiter::Test)?;
    ready::let_finish(stack, service, container)?;
    end_start(stack, service, container)
}

pub fn start_and_wait(
    stack: &Stack,
    service: &BuiltService,
    container: &Container,
    latest: &LatestStart,
    waiter: Waiter,
) -> Result<()> {
    launch(stack, service, container, latest)?;
    run_hooks("postStart", &service.definition.lifecycle.post_start, service, container)?;
    ready::wait(stack, service, container, latest, waiter)
}

/// A service that still runs, and that Docker would always start again, is meant to stay.
pub fn end_start(stack: &Stack, service: &BuiltService, container: &Container) -> Result<()> {
    let is_kept_up = service.definition.lifecycle.restart.is_some_and(|policy| policy.always);
    if is_kept_up && container.agent.status()?.exit.is_none() {
        stack.allow_finish(service, false);
    }
    Ok(())
}

pub fn launch(
    stack: &Stack,
    service: &BuiltService,
    container: &Container,
    latest: &LatestStart,
) -> Result<()> {
    stack.allow_finish(service, service.definition.lifecycle.may_finish);
    latest.begin_at(container.agent.status()?.written);
    container.agent.start(service.process.clone()).map_err(|problem| {
        problem
            .within(format!("service {:?} could not be started", service.name()))
            .at(service.definition.location.clone())
            .help("check its command against its image; a command given as a string needs /bin/sh")
    })
}

/// A restart must not hide that the service had died by itself.
pub fn stop(stack: &Stack, service: &BuiltService, container: &Container) -> Result<()> {
    if stack.death_of(service, container)?.is_some() {
        return Err(Problem::new("it had died before it was to be stopped"));
    }
    run_hooks("preStop", &service.definition.lifecycle.pre_stop, service, container)?;
    coverage::before_stop(&service.definition, container);
    end_processes(service, container)
}

pub fn end_processes(service: &BuiltService, container: &Container) -> Result<()> {
    container.agent.stop(&service.stop_signal)
}

pub fn run_hooks(
    kind: &str,
    hooks: &[Hook],
    service: &BuiltService,
    container: &Container,
) -> Result<()> {
    for Hook { command, env, user, workdir } in hooks.iter().cloned() {
        let what =
            format!("`{}`, a {kind} hook of service {:?},", command.join(" "), service.name());
        let process = beside(service, command, env, user, workdir);
        let problem = match container.agent.exec(process, None, Some(HOOK_LIMIT)) {
            Ok(done) if done.exit == Exit::Code(0) => continue,
            Ok(done) if done.timed_out => {
                problem!("{what} did not end within {} s", HOOK_LIMIT.as_secs())
            }
            Ok(done) => problem!("{what} {}", done.exit).details(last_line(&done)),
            Err(problem) => problem!("{what} could not be run: {}", problem.message),
        };
        return Err(problem.at(service.definition.location.clone()));
    }
    Ok(())
}

/// A command with the service's own variables, user and folder, unless it has others.
pub fn beside(
    service: &BuiltService,
    command: Vec<String>,
    env: BTreeMap<String, String>,
    user: Option<String>,
    workdir: Option<String>,
) -> Process {
    let base = service.process.clone();
    let mut env = base.env.into_iter().chain(env).collect();
    coverage::install::name_hooks(&service.definition, &mut env);
    Process { command, env, user: user.or(base.user), workdir: workdir.or(base.workdir) }
}
