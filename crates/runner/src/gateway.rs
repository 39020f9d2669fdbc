//! A fork's names: the CA that vouches for them, DNS, and the gateway that most of them lead to.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use forkspec_gateway::{Route, SOCKET, Table};
use forkspec_model::shared::FAKES_PORT;
use forkspec_model::{Context, Problem, Result};
use forkspec_sandbox::{BUNDLE, CERTIFICATE, Container, Exit, Process};

use crate::blueprint::Blueprint;
use crate::live::Parts;
use crate::logs::last_output;

/// Where the gateway's program is mounted in the harness.
pub const PROGRAM: &str = "/.forkspec/gateway";
const START_LIMIT: Duration = Duration::from_secs(60);

/// Variables that name the certificates to trust, for programs that ignore the system's bundle.
const TRUST_VARIABLES: [(&str, &str); 7] = [
    ("NODE_EXTRA_CA_CERTS", CERTIFICATE),
    ("DENO_CERT", CERTIFICATE),
    ("SSL_CERT_FILE", BUNDLE),
    ("REQUESTS_CA_BUNDLE", BUNDLE),
    ("CURL_CA_BUNDLE", BUNDLE),
    ("AWS_CA_BUNDLE", BUNDLE),
    ("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", BUNDLE),
];

/// A variable that is already set stays, and [`trust`] adds the CA to the file that it names.
pub fn add_trust_variables(env: &mut BTreeMap<String, String>) {
    for (name, path) in TRUST_VARIABLES {
        env.entry(name.into()).or_insert_with(|| path.into());
    }
}

pub fn trust(container: &Container, process: &Process, certificate: &str) -> Result<()> {
    let named = TRUST_VARIABLES.iter().filter_map(|(name, _)| process.env.get(*name));
    let workdir = PathBuf::from(process.workdir.as_deref().unwrap_or("/"));
    let trusted = container.agent.trust(
        certificate,
        named.map(|path| workdir.join(path)).collect(),
        process.clone(),
    );
    trusted.map_err(|problem| problem.within(format!("service {:?}", container.name())))
}

/// Makes the CA in the harness, and gives its certificate.
pub fn create_authority(harness: &Container) -> Result<String> {
    let process =
        Process { command: vec![PROGRAM.into(), "authority".into()], ..Process::default() };
    let done = harness.agent.exec(process, None, Some(START_LIMIT))?;
    match done.exit {
        Exit::Code(0) => Ok(done.stdout),
        _ => Err(Problem::new("could not make the environment's CA").detail(done.stderr)),
    }
}

/// Makes DNS and the gateway agree with the blueprint. The gateway starts when first needed.
pub fn publish(live: &Parts, blueprint: &mut Blueprint) -> Result<()> {
    let (harness, containers) = (live.harness(), live.fork.containers());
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
            harness.agent.start(Process { command: vec![PROGRAM.into()], ..Process::default() })?;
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
