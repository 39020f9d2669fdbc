//! Makes the fork in which a test is to be debugged.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use forkspec_host::Events;
use forkspec_model::{Annotate, Context, Problem, Result, problem};
use forkspec_plan::find_test;
use forkspec_sandbox::Host;

use super::server::{PageFiles, Server};
use super::session::DebugSession;
use crate::fork::{RunningFork, TestFork};
use crate::interactive::reach::reach_or_fail;
use crate::machine::Machine;
use crate::session::{Session, Setup};
use crate::suite::{SuiteSource, harness};

pub struct DebugOptions {
    /// Its name or id.
    pub test: String,
    /// The debug page's, or 0 for any.
    pub port: u16,
    pub page: PageFiles,
    /// Whether a debugger can attach to the test.
    pub inspect: bool,
    /// Inspectors of Node.js.
    pub inspected: Vec<ServicePort>,
    /// Ports of other debuggers.
    pub forwarded: Vec<ServicePort>,
}

#[derive(Clone, PartialEq)]
pub struct ServicePort {
    pub service: String,
    pub port: u16,
}

/// The test stands before its first line.
pub fn prepare(
    host: &Host,
    source: &SuiteSource,
    options: &DebugOptions,
    setup: Setup,
    events: &Events,
) -> Result<DebugSession> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .context(format_args!("could not listen on 127.0.0.1:{}", options.port))
        .help("give another --port, or none")?;
    let machine = Machine::prepare(host, events)?;
    let (fork, test) = Session::run(machine, source, setup, events, |session| {
        let tree = &session.suite.tree;
        let test = find_test(tree, &options.test)?;
        let ancestors = Vec::from_iter(tree.path(test).into_iter().filter(|&it| it != test));
        let (fork, failed) = match options.inspect {
            true => replay_inspected(session, &ancestors)?,
            false => reach_or_fail(session, ancestors.last().copied(), None)
                .map(|(fork, failed)| (fork, failed.map(|(_, problem)| problem)))?,
        };
        if let Some(failed) = failed {
            let name = tree.name(test);
            return Err(failed.help(format!("{name:?} depends on it, so debug that test first")));
        }
        Ok((fork, tree.tests()[test].clone()))
    })?;

    let mut session = DebugSession::new(fork, test)?;
    let mut server = Server::new(&session.stack(), &session.board, options.page)?;
    if options.inspect {
        server.offer_test();
    }
    for inspected in &options.inspected {
        server.offer_node(&inspected.service, inspected.port).within("--inspect-service")?;
    }
    for ServicePort { service, port } in &options.forwarded {
        super::raw_port::open(&session.stack(), &session.board, service, *port, events)
            .within("--forward")?;
    }
    session.url = server.serve(listener)?;
    Ok(session)
}

/// The inspector must be open before the suite loads, so no stored harness will do. Also gives
/// the failure of an ancestor.
fn replay_inspected(
    session: &Session,
    ancestors: &[usize],
) -> Result<(RunningFork, Option<Problem>)> {
    let (tree, events) = (&session.suite.tree, &session.suite.workspace.events);
    let mut engine = session.build(None)?.engine;
    let preload = format!("--preload={}", harness::sdk_path("harness/debug/inspector/preload.ts"));
    Arc::make_mut(&mut engine.runtime.blueprint).harness.command.insert(1, preload);
    let fork = engine.boot_what_changed()?.fork;
    let run = |&test: &usize| {
        events.task(&format!("run {:?}", tree.name(test)), |progress| {
            progress("");
            fork.run(&tree.tests()[test], &mut |_| ()).failure.map_or(Ok(()), |failure| {
                let problem = problem!("test {:?} failed", tree.name(test));
                Err(problem.at(failure.location).detail(failure.message))
            })
        })
    };
    let failed = ancestors.iter().try_for_each(run).err();
    Ok((fork, failed))
}
