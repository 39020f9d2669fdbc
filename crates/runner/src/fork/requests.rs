//! What the runner does for the harness.

use std::time::Duration;

use forkspec_model::environment::Service;
use forkspec_model::wire::{Reply, Request};
use forkspec_model::{Annotate, Problem, Result, problem};
use forkspec_sandbox::{Exit, Output, TerminalOutput, TerminalUse};

use super::lifecycle::{self, beside};
use super::stack::Stack;
use super::{blueprint, gateway, trust};

pub fn serve(stack: &Stack, request: Request) -> Result<Reply> {
    match request {
        Request::Logs { service } => match stack.service(&service)?.1.agent.output(0)? {
            Output { text, dropped: 0, .. } => Ok(Reply::Logs { output: text }),
            // A part of it could make a wrong assertion pass.
            _ => Err(problem!("the output of {service:?} is no longer whole").help(
                "up to 128 MiB is kept: log less, or log to a file and search it with ctx.exec",
            )),
        },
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
            let (service, container) = stack.service(&service)?;
            lifecycle::stop(stack, &service, &container).map(|()| Reply::Done)
        }
        Request::RestartService { service } => {
            let (service, container) = stack.service(&service)?;
            lifecycle::stop(stack, &service, &container)?;
            lifecycle::start(stack, &service, &container).map(|()| Reply::Done)
        }
        Request::Cuts { pairs } => stack.change(|blueprint| {
            stack.fork.set_cuts(&pairs)?;
            blueprint.cuts = pairs;
            gateway::publish(stack, blueprint).map(|()| Reply::Done)
        }),
        Request::Upstream(request) => match stack.recorder.get() {
            Some(recorder) => recorder.call(request).map(Reply::Upstream),
            None => {
                Err(Problem::new("nothing leaves this fork: only `forkspec eval` and `up` record"))
            }
        },
    }
}

fn terminal_reply(TerminalOutput { terminal, base64, exit }: TerminalOutput) -> Reply {
    Reply::Terminal { terminal, output_base64: base64, exit_code: exit.map(Exit::code) }
}

fn add_service(stack: &Stack, service: Service) -> Result<()> {
    let workspace = &stack.workspace;
    blueprint::check(&service, workspace)?;
    let image = blueprint::build_image(&service, workspace)?;
    let name = service.name.clone();
    stack.change(|blueprint| {
        blueprint.environment.services.push(service.clone());
        blueprint.environment.validate()?;
        let first = blueprint.volume_count();
        let added = blueprint.add(&service, &image)?;
        stack.fork.add(std::slice::from_ref(&added.plan), |folder| {
            blueprint.fill_volumes(&workspace.project, folder, first)
        })?;
        gateway::publish(stack, blueprint)
    })?;
    let (service, container) = stack.service(&name)?;
    trust::install(&container, &service.process, &stack.blueprint().certificate)?;
    lifecycle::start(stack, &service, &container)
}
