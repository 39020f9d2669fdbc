//! `forkspec shell`

mod relay;

use std::io::{self, IsTerminal};

use forkspec_model::environment::{Dockerfile, ImageSource, ReadyCheck, Service};
use forkspec_model::{Annotate, Problem, ProblemKind, Result, exit_code, problem};
use forkspec_runner::{Attached, Visit};

use crate::flags::{cache, suite};
use crate::output;
use crate::privilege::worker;
use relay::{Keyboard, window_size};

const SHELLS: [&str; 4] = ["bash", "/bin/bash", "sh", "/bin/sh"];
/// Small images describe this terminal, and few describe the caller's own.
const TERM: &str = "xterm-256color";

#[derive(clap::Args)]
pub struct Args {
    /// The test's name or id
    test: String,
    /// [default: the project's own service, on which no other depends]
    service: Option<String>,
    /// What to run in place of a shell
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    cache: cache::Args,
}

pub fn run(args: &Args) -> Result<u8> {
    let source = args.suite.source_or_compose()?;
    let (host, verdict) = worker::enter_with_any_code()?;
    let (keyboard, test) = (Keyboard::take()?, args.test.clone());
    let setup = args.cache.setup();
    let visit = output::with_progress(move |events| {
        forkspec_runner::visit(&host, &source, &test, setup, events)
    })?;
    let code = args.enter(&visit, keyboard)?;
    Ok(code.map_or(exit_code::INTERRUPTED, |code| verdict.give(code)))
}

impl Args {
    /// Gives the command's exit code, or nothing if it is interrupted.
    fn enter(&self, visit: &Visit, keyboard: Keyboard) -> Result<Option<u8>> {
        let services = visit.services();
        let service = match &self.service {
            Some(named) => named,
            None => main_service(&visit.environment.services, &services)?,
        };
        // A terminal joins output and errors, which a redirection asks to keep apart.
        let has_terminal = keyboard.is_terminal()
            && io::stdout().is_terminal()
            && (self.command.is_empty() || io::stderr().is_terminal());
        let attached = self.start(visit, service, has_terminal)?;
        let others: Vec<_> = services.iter().filter(|name| *name != service).cloned().collect();
        if has_terminal && self.command.is_empty() {
            let others = match others.is_empty() {
                true => String::new(),
                false => format!(" Other services: {}.", others.join(", ")),
            };
            let test = &visit.test;
            output::note(&format!("In {service}, in a throwaway fork after {test:?}.{others}\n"));
        }
        Ok(relay::relay(attached, keyboard)?.map(|exit| exit.code() as u8))
    }

    fn start(&self, visit: &Visit, service: &str, has_terminal: bool) -> Result<Attached> {
        let (agent, mut process) = visit.enter(service)?;
        if has_terminal {
            process.env.entry("TERM".into()).or_insert(TERM.into());
        }
        let mut attach = |command| {
            process.command = command;
            let attached = agent.attach(process.clone(), has_terminal.then(window_size));
            attached.within(format!("service {service:?}"))
        };
        if !self.command.is_empty() {
            return attach(self.command.clone()).map_err(|problem| match &self.command[..] {
                [line] if line.contains(' ') => {
                    problem.help("give each word by itself, or a shell's line as `-- sh -c LINE`")
                }
                _ => problem,
            });
        }
        let mut attempts = SHELLS.iter().map(|&shell| attach(vec![shell.into()]));
        let is_missing = |problem: &Problem| problem.kind == ProblemKind::MissingProgram;
        attempts.find(|attempt| !attempt.as_ref().is_err_and(is_missing)).unwrap_or_else(|| {
            Err(problem!("the image of service {service:?} has no bash or sh")
                .help("name another service, or one of this image's programs after --"))
        })
    }
}

/// The one that is most likely the application. The order of definition settles a tie.
fn main_service<'a>(defined: &[Service], present: &'a [String]) -> Result<&'a String> {
    let rank = |name: &&String| {
        let Some(service) = defined.iter().find(|service| service.name == **name) else {
            return [true; 4];
        };
        let dockerfile = match &service.image {
            ImageSource::Dockerfile(build) => Some(&build.dockerfile),
            _ => None,
        };
        [
            service.ready_check == Some(ReadyCheck::Exit),
            !matches!(dockerfile, Some(Dockerfile::Path(_))),
            defined.iter().any(|other| other.depends_on.contains(name)),
            dockerfile.is_none(),
        ]
    };
    present.iter().min_by_key(rank).ok_or_else(|| {
        Problem::new("the environment has no service to open a shell in")
            .help("`forkspec eval --after TEST CODE` runs code where a test ended")
    })
}
