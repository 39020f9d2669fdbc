//! A fork's ports on the host's loopback. Connections only ever go in.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use forkspec_model::addressing::Binding;
use forkspec_model::environment::ReadyCheck;
use forkspec_model::{Context, Logged, Result};
use forkspec_sandbox::Container;
use serde::Serialize;

use crate::fork::Stack;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

#[derive(Debug, Serialize)]
pub struct ForwardedPort {
    /// Null for the gateway.
    pub service: Option<String>,
    /// For the gateway, the names that it serves.
    pub hostnames: Vec<String>,
    pub port: u16,
    pub address: SocketAddr,
}

pub fn open(stack: &Stack) -> Result<Vec<ForwardedPort>> {
    let mut forwarded = Vec::new();
    let mut hostnames = BTreeSet::new();
    // These come first, so that no other port takes the number of one.
    let (blueprint, mut published) = (stack.blueprint(), Vec::new());
    for Binding { service, port, target, .. } in blueprint.environment.bindings()? {
        let is_new = |(name, own, _): &(&String, (u16, u16), _)| {
            (*name, *own) != (&service.name, (port, target))
        };
        if published.iter().all(is_new) {
            let address = listen(&stack.service(&service.name)?.1, target, port)?;
            published.push((&service.name, (port, target), address));
        }
    }
    for (service, container) in stack.services() {
        let definition = &service.definition;
        let mut ports: BTreeSet<_> = definition.ports.iter().copied().collect();
        ports.extend(definition.routes.iter().map(|route| route.port));
        if let Some(ReadyCheck::Http { port, .. } | ReadyCheck::Tcp { port }) = service.check {
            ports.insert(port);
        }
        hostnames.extend(definition.routes.iter().map(|route| route.hostname.clone()));
        let own = published.iter().filter(|(name, ..)| **name == definition.name);
        let mut open = Vec::from_iter(own.map(|(_, (_, target), address)| (*target, *address)));
        ports.retain(|port| open.iter().all(|(target, _)| target != port));
        for port in ports {
            open.push((port, listen(&container, port, port)?));
        }
        open.sort();
        forwarded.extend(open.into_iter().map(|(port, address)| ForwardedPort {
            service: Some(definition.name.clone()),
            hostnames: Vec::new(),
            port,
            address,
        }));
    }
    hostnames
        .extend(stack.blueprint().environment.fakes.iter().flat_map(|fake| fake.hostnames.clone()));
    for port in [80, 443].into_iter().filter(|_| !hostnames.is_empty()) {
        let address = listen(&stack.harness(), port, port)?;
        forwarded.push(ForwardedPort {
            service: None,
            hostnames: hostnames.iter().cloned().collect(),
            port,
            address,
        });
    }
    Ok(forwarded)
}

/// On the `wanted` number where that is free, and is one that the caller could have had without root.
fn listen(container: &Arc<Container>, port: u16, wanted: u16) -> Result<SocketAddr> {
    let bind = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let failed = "could not listen on loopback";
    let listener = bind(if wanted < FIRST_UNPRIVILEGED_PORT { 0 } else { wanted })
        .or_else(|_| bind(0))
        .context(failed)?;
    let (address, container) = (listener.local_addr().context(failed)?, Arc::downgrade(container));
    std::thread::spawn(move || {
        for caller in listener.incoming().flatten() {
            let container = container.clone();
            std::thread::spawn(move || {
                join(&caller, &container, port)
                    .or_log(format_args!("could not forward to port {port}"))
            });
        }
    });
    Ok(address)
}

fn join(caller: &TcpStream, container: &Weak<Container>, port: u16) -> io::Result<()> {
    let service =
        container.upgrade().ok_or(io::ErrorKind::NotFound)?.connect(port, CONNECT_LIMIT)?;
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true).or_log("a forwarded port may lag");
        let how =
            if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        let _ = to.shutdown(how);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pass(caller, &service));
        pass(&service, caller);
    });
    Ok(())
}
