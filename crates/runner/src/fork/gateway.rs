//! Keeps a fork's DNS, and the gateway that its routes and published ports lead to, up to date.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use forkspec_gateway::{SOCKET, Table};
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_sandbox::{Container, Process};

use super::blueprint::Blueprint;
use super::network::Network;
use super::stack::Stack;
use crate::logs::last_output;
use crate::suite::harness::GATEWAY;

const START_LIMIT: Duration = Duration::from_secs(60);

/// Makes DNS and the gateway agree with the blueprint. The gateway starts when first needed.
pub fn publish(stack: &Stack, blueprint: &mut Blueprint) -> Result<()> {
    let (harness, environment) = (stack.harness(), &blueprint.environment);
    let network = Network::of(environment)?.without(&blueprint.stopped);
    let table = network.table(&blueprint.harness_plan.network.interface, &blueprint.cuts)?;
    if !blueprint.has_gateway && (!table.routes.is_empty() || !table.published.is_empty()) {
        harness.agent.start(Process { command: vec![GATEWAY.into()], ..Process::default() })?;
        blueprint.has_gateway = true;
    }
    if blueprint.has_gateway {
        configure(&harness, &table)?;
    }
    stack.fork.containers().iter().try_for_each(|container| {
        container.agent.set_zone(network.zone(environment.service(container.name())))
    })
}

/// A stopped service's published ports close, and names that it shares lead to the others.
pub fn set_stopped(stack: &Stack, service: &str, is_stopped: bool) -> Result<()> {
    stack.change(|blueprint| {
        blueprint.stopped.retain(|name| name != service);
        blueprint.stopped.extend(is_stopped.then(|| service.to_owned()));
        publish(stack, blueprint)
    })
}

/// Each service's key with each port that it has named or listens on, as the origin of a page.
pub fn origins(stack: &Stack) -> Vec<String> {
    let mut origins = BTreeSet::new();
    for (service, container) in stack.services() {
        let own = &service.definition;
        let ports = container.listeners().into_iter().map(|address| address.port());
        for port in ports.chain(own.ports.iter().copied()) {
            origins.extend([own.key(), &own.name].map(|name| format!("http://{name}:{port}")));
        }
    }
    origins.into_iter().collect()
}

fn configure(harness: &Container, table: &Table) -> Result<()> {
    let start = Instant::now();
    let mut stream = loop {
        match harness.agent.connect(SOCKET) {
            Ok(stream) => break stream,
            Err(_) if harness.agent.status()?.exit.is_some() || start.elapsed() > START_LIMIT => {
                return Err(
                    Problem::new("the gateway did not start").detail(last_output(&harness.agent))
                );
            }
            Err(_) => std::thread::sleep(Duration::from_millis(1)),
        }
    };
    let mut refusal = String::new();
    let mut send = || {
        stream.write_all(&serde_json::to_vec(table)?)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_string(&mut refusal)
    };
    send().context("could not tell the gateway its routes")?;
    match refusal.is_empty() {
        true => Ok(()),
        false => {
            Err(problem!("the gateway {refusal}").help("have the suite listen on another port"))
        }
    }
}
