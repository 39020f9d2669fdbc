//! A fork's names: DNS, and the gateway that most of them lead to.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::time::{Duration, Instant};

use forkspec_gateway::{Route, SOCKET, Table};
use forkspec_model::shared::FAKES_PORT;
use forkspec_model::{Context, Problem, Result};
use forkspec_sandbox::{Container, Process};

use super::blueprint::Blueprint;
use super::stack::Stack;
use crate::logs::last_output;
use crate::suite::harness::GATEWAY;

const START_LIMIT: Duration = Duration::from_secs(60);

/// Makes DNS and the gateway agree with the blueprint. The gateway starts when first needed.
pub fn publish(stack: &Stack, blueprint: &mut Blueprint) -> Result<()> {
    let (harness, containers) = (stack.harness(), stack.fork.containers());
    let mut hosts: BTreeMap<_, _> = containers
        .iter()
        .map(|container| (container.name().to_owned(), container.address()))
        .collect();
    let mut table = Table { cuts: blueprint.cuts.clone(), ..Table::default() };
    for service in &blueprint.environment.services {
        let address = hosts[&service.name];
        table.callers.insert(address.into(), service.name.clone());
        hosts.extend(service.hostnames.iter().map(|hostname| (hostname.clone(), address)));
        table.routes.extend(service.routes.iter().map(|route| Route {
            hostname: route.hostname.clone(),
            path: route.path.clone(),
            strip_path: route.strip_path,
            owner: service.name.clone(),
            is_fake: false,
            upstream: (address, route.port).into(),
        }));
    }
    for fake in &blueprint.environment.fakes {
        table.routes.extend(fake.hostnames.iter().map(|hostname| Route {
            hostname: hostname.clone(),
            path: "/".into(),
            strip_path: false,
            owner: fake.key.clone(),
            is_fake: true,
            upstream: (Ipv4Addr::LOCALHOST, FAKES_PORT).into(),
        }));
    }
    hosts.extend(table.routes.iter().map(|route| (route.hostname.clone(), harness.address())));
    if !table.routes.is_empty() {
        if !std::mem::replace(&mut blueprint.has_gateway, true) {
            harness.agent.start(Process { command: vec![GATEWAY.into()], ..Process::default() })?;
        }
        configure(&harness, &table)?;
    }
    containers.iter().try_for_each(|container| container.agent.set_hosts(hosts.clone()))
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
    let mut send = || {
        stream.write_all(&serde_json::to_vec(table)?)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_end(&mut Vec::new())
    };
    send().map(drop).context("could not tell the gateway its routes")
}
