//! `forkspec debug`

mod words;

use std::sync::Arc;
use std::time::Duration;

use forkspec_model::debug::DebugPhase;
use forkspec_model::run::{Outcome, Status};
use forkspec_model::{Problem, Result, exit_code};
use forkspec_report::print_failure;
use forkspec_runner::debug::{DebugOptions, DebugSession, ServicePort, prepare};
use forkspec_runner::{Attempt, Interrupt, excerpt};

use crate::flags::{cache, suite};
use crate::output;
use crate::privilege::worker;

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
const NODE_INSPECTOR_PORT: u16 = 9229;

#[derive(clap::Args)]
pub struct Args {
    /// The test's name or id
    test: String,
    /// Don't stop before the test, but only at page.pause() and at its failure
    #[arg(long)]
    run: bool,
    /// Let a debugger attach to the test. Its ancestors then run again
    #[arg(long)]
    inspect: bool,
    /// Let a debugger attach to a service's Node.js
    #[arg(long, value_name = "SERVICE[:PORT]")]
    #[arg(value_parser = |text: &str| service_port(text, Some(NODE_INSPECTOR_PORT)))]
    inspect_service: Vec<ServicePort>,
    /// Open the port of a service's own debugger, such as debugpy or JDWP, to you alone
    #[arg(long, value_name = "SERVICE:PORT", value_parser = |text: &str| service_port(text, None))]
    forward: Vec<ServicePort>,
    /// The debug page's port on loopback [default: any that is free]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1024..))]
    port: Option<u16>,
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    cache: cache::Args,
}

fn service_port(text: &str, default: Option<u16>) -> Result<ServicePort, String> {
    let (service, port) = match text.split_once(':') {
        Some((service, port)) => (service, port.parse().ok()),
        None => (text, default),
    };
    match port {
        Some(port @ 1..) if !service.is_empty() => {
            Ok(ServicePort { service: service.into(), port })
        }
        _ => Err("give a service and a port from 1 to 65535, as in api:5678".into()),
    }
}

pub fn run(args: &Args) -> Result<u8> {
    let (source, setup) = (args.suite.source()?, args.cache.setup());
    let options = DebugOptions {
        test: args.test.clone(),
        port: args.port.unwrap_or(0),
        page: forkspec_timeline::DEBUG_PAGE,
        inspect: args.inspect,
        inspected: args.inspect_service.clone(),
        forwarded: args.forward.clone(),
    };
    let host = worker::enter()?;
    let session =
        output::with_progress(move |events| prepare(&host, &source, &options, setup, events))?;
    if args.run {
        session.resume();
    }
    follow(&Arc::new(session))
}

/// Tells of each stop, until the last has ended.
fn follow(session: &Arc<DebugSession>) -> Result<u8> {
    let (states, mut last) = (session.states(), None);
    let (runner, keyboard) = (session.clone(), session.clone());
    let mut test = Some(std::thread::spawn(move || runner.run()));
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(std::io::Result::ok).for_each(|_| keyboard.resume())
    });
    while !Interrupt::is_raised() {
        let (state, ended) =
            (states.recv_timeout(WATCH_INTERVAL).ok(), test.take_if(|test| test.is_finished()));
        output::note(&output::masked(session.take_output()));
        if let Some(state) = state {
            if last.is_none() {
                output::print(&words::addresses(&session.url, &state));
            }
            output::note(&words::news(last.as_ref(), &state));
            if state.phase == DebugPhase::Ended {
                // So that the page hears of the end.
                std::thread::sleep(WATCH_INTERVAL);
                return Ok(state.failure.map_or(exit_code::OK, |_| exit_code::TEST_FAILED));
            }
            last = Some(state);
        }
        if let Some(ended) = ended {
            let outcome = outcome(ended.join().or(Err(Problem::new("forkspec crashed")))?);
            if outcome.error.is_some() {
                output::note("\n");
                print_failure(&outcome);
                output::note("\n");
            }
            session.conclude(outcome.error.as_ref());
        }
    }
    Ok(exit_code::INTERRUPTED)
}

/// Masked, and without the test's own output, which has been shown.
fn outcome(attempt: Attempt) -> Outcome {
    let mut outcome = Outcome::not_run(Status::Failed, "");
    for (service, text) in attempt.output {
        outcome.logs.extend(service.map(|name| excerpt(Some(name), &output::masked(text))));
    }
    (outcome.error, outcome.events) = (attempt.failure, attempt.events);
    (outcome.traffic, outcome.unknown_hosts) = (attempt.traffic, attempt.unknown_hosts);
    output::masked(outcome)
}
