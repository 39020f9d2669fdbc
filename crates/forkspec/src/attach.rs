//! Starts the command of `forkspec shell`, in its own fork or in that of `up`.

use forkspec_model::environment::{Dockerfile, ImageSource, ReadyCheck, Service};
use forkspec_model::{Annotate, Problem, ProblemKind, Result, problem};
use forkspec_runner::{Attached, Visit};
use serde::{Deserialize, Serialize};

const SHELLS: [&str; 4] = ["bash", "/bin/bash", "sh", "/bin/sh"];
/// Small images describe this terminal, and few describe the caller's own.
const TERM: &str = "xterm-256color";

#[derive(Serialize, Deserialize)]
pub struct Wish {
    pub service: Option<String>,
    /// If it is empty, a shell.
    pub command: Vec<String>,
    /// The columns and rows of its terminal, if it is to have one.
    pub terminal: Option<(u16, u16)>,
}

#[derive(Serialize, Deserialize)]
pub struct Whereabouts {
    pub service: String,
    pub others: Vec<String>,
}

pub fn start(visit: &Visit, wish: &Wish) -> Result<(Attached, Whereabouts)> {
    let mut others = visit.services();
    let service = match &wish.service {
        Some(named) => named.clone(),
        None => main_service(&visit.environment.services, &others)?.clone(),
    };
    others.retain(|name| *name != service);
    Ok((start_in(visit, &service, wish)?, Whereabouts { service, others }))
}

fn start_in(visit: &Visit, service: &str, wish: &Wish) -> Result<Attached> {
    let (agent, mut process) = visit.enter(service)?;
    if wish.terminal.is_some() {
        process.env.entry("TERM".into()).or_insert(TERM.into());
    }
    let mut attach = |command| {
        process.command = command;
        agent.attach(process.clone(), wish.terminal).within(format!("service {service:?}"))
    };
    if !wish.command.is_empty() {
        return attach(wish.command.clone()).map_err(|problem| match &wish.command[..] {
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
