//! What the runner does for the harness.

use std::time::Duration;

use forkspec_model::environment::Service;
use forkspec_model::wire::{Reply, Request};
use forkspec_model::{Annotate, Problem, Result, problem};
use forkspec_sandbox::{ClockMove, Container, Exit, Output, TerminalOutput, TerminalUse, parallel};

use super::lifecycle::{self, beside};
use super::network::Network;
use super::stack::Stack;
use super::{blueprint, clock, gateway, traffic, trust};

pub fn serve(stack: &Stack, request: Request) -> Result<Reply> {
    match request {
        Request::Logs { service } => {
            let each = stack.replicas(&service)?.into_iter().map(|(_, container)| logs(&container));
            Ok(Reply::Logs { output: each.collect::<Result<_>>()? })
        }
        Request::Exec { service, command, env, user, workdir, stdin, timeout_ms } => {
            let (built, container) = stack.service(&service)?;
            let process = beside(&built, command, env, user, workdir);
            let limit = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
            let within = |problem: Problem| problem.within(format!("exec in {service:?}"));
            let done = container.agent.exec(process, stdin, limit).map_err(within)?;
            match timeout_ms.filter(|_| done.timed_out) {
                Some(ms) => Err(within(problem!("the command timed out after {ms} ms"))),
                None => Ok(Reply::Exec {
                    exit_code: done.exit.code(),
                    stdout: done.stdout,
                    stderr: done.stderr,
                }),
            }
        }
        Request::OpenTerminal { service, command, env, user, workdir, cols, rows } => {
            let (built, container) = stack.service(&service)?;
            let opened = container
                .agent
                .open_terminal(beside(&built, command, env, user, workdir), (cols, rows));
            opened.map(terminal_reply).within(format!("terminal in {service:?}"))
        }
        Request::UseTerminal { service, terminal, resize, input, close } => {
            let request = TerminalUse { terminal, resize, input, close };
            stack.service(&service)?.1.agent.use_terminal(request).map(terminal_reply)
        }
        Request::StartService { service } => add_service(stack, *service).map(|()| Reply::Done),
        Request::StopService { service } => {
            parallel(stack.replicas(&service)?, |(it, container)| {
                lifecycle::stop(stack, &it, &container)?;
                gateway::set_stopped(stack, it.name(), true)
            })
            .map(|_| Reply::Done)
        }
        Request::RestartService { service } => {
            parallel(stack.replicas(&service)?, |(it, container)| {
                lifecycle::stop(stack, &it, &container)?;
                gateway::set_stopped(stack, it.name(), false)?;
                lifecycle::start(stack, &it, &container)
            })
            .map(|_| Reply::Done)
        }
        Request::Cuts { pairs } => stack.change(|blueprint| {
            blueprint.cuts = pairs.iter().flat_map(|pair| between_replicas(stack, pair)).collect();
            stack.fork.set_cuts(&blueprint.cuts)?;
            gateway::publish(stack, blueprint).map(|()| Reply::Done)
        }),
        Request::AdvanceClock { ms } => {
            clock::make(&stack.fork, ClockMove::Advance(clock::length(ms))).map(|()| Reply::Done)
        }
        Request::SetClock { ms } => {
            clock::make(&stack.fork, ClockMove::Set(clock::time_at(ms))).map(|()| Reply::Done)
        }
        Request::MarkTraffic => traffic::mark(stack),
        Request::Traffic { since, from, to, allow_gaps } => {
            traffic::answer(stack, traffic::Question { since, from, to, allow_gaps })
        }
        Request::Origins => Ok(Reply::Origins { origins: gateway::origins(stack) }),
        Request::Upstream(request) => match stack.recorder.get() {
            Some(recorder) => recorder.call(request).map(Reply::Upstream),
            None => {
                Err(Problem::new("nothing leaves this fork: only `forkspec eval` and `up` record"))
            }
        },
    }
}

fn logs(container: &Container) -> Result<String> {
    match container.agent.output(0)? {
        Output { text, dropped: 0, .. } => Ok(text),
        // A part of it could make a wrong assertion pass.
        _ => Err(problem!("the output of {:?} is no longer whole", container.name())
            .help("up to 128 MiB is kept: log less, or log to a file and search it with ctx.exec")),
    }
}

/// A key that is no service's is a fake's.
fn between_replicas(stack: &Stack, (a, b): &(String, String)) -> Vec<(String, String)> {
    let [ours, theirs] = [a, b].map(|key| match stack.replicas(key) {
        Ok(all) => all.iter().map(|(service, _)| service.name().to_owned()).collect(),
        Err(_) => vec![key.clone()],
    });
    let pairs = ours.iter().flat_map(|a| theirs.iter().map(|b| (a.clone(), b.clone())));
    pairs.filter(|(a, b)| a != b).collect()
}

fn terminal_reply(TerminalOutput { terminal, base64, exit }: TerminalOutput) -> Reply {
    Reply::Terminal { terminal, output_base64: base64, exit_code: exit.map(Exit::code) }
}

fn add_service(stack: &Stack, service: Service) -> Result<()> {
    let workspace = &stack.workspace;
    blueprint::check(&service, workspace)?;
    let image = super::image::build_image(&service, workspace)?;
    let name = service.name.clone();
    stack.change(|blueprint| {
        blueprint.environment.services.push(service.clone());
        blueprint.environment.validate()?;
        let earlier = &stack.blueprint().environment;
        let network = Network::of(&blueprint.environment)?;
        network.check_grown_from(&Network::of(earlier)?, &service)?;
        let first = blueprint.volumes.count();
        let added = blueprint.add(&service, &image, network.plan(&service))?;
        stack.fork.add(std::slice::from_ref(&added.plan), |folder| {
            blueprint.volumes.fill(&workspace.project, folder, first)
        })?;
        gateway::publish(stack, blueprint)
    })?;
    stack.capture.iter().for_each(|capture| capture.follow(&stack.fork, &stack.harness()));
    let (service, container) = stack.service(&name)?;
    trust::install(&container, &service.process, &stack.blueprint().certificate)?;
    lifecycle::start(stack, &service, &container)
}
