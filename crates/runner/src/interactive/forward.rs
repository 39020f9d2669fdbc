//! A fork's ports on the host's loopback. Connections only ever go in.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, RwLock, RwLockWriteGuard, Weak};
use std::time::Duration;

use forkspec_model::addressing::Binding;
use forkspec_model::environment::ReadyCheck;
use forkspec_model::{Context, Logged, Result};
use forkspec_sandbox::{Container, reset};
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

/// The ports stay open until the process ends.
pub struct Forwarder(Arc<Routes>);

pub struct PausedForwarder<'a>(RwLockWriteGuard<'a, Containers>);

/// By name.
type Containers = HashMap<String, Weak<Container>>;

#[derive(Default)]
struct Routes {
    /// Whoever makes a connection reads it until that is among the `open` ones.
    containers: RwLock<Containers>,
    /// Both ends of each. A caller's comes first, so that it never sees an orderly end.
    open: Mutex<Vec<Weak<TcpStream>>>,
}

fn open_all(forwarder: &Forwarder, stack: &Stack) -> Result<Vec<ForwardedPort>> {
    let mut forwarded = Vec::new();
    let mut hostnames = BTreeSet::new();
    // These come first, so that no other port takes the number of one.
    let (blueprint, mut published) = (stack.blueprint(), Vec::new());
    for Binding { service, port, target, .. } in blueprint.environment.bindings()? {
        let is_new = |(name, own, _): &(&String, (u16, u16), _)| {
            (*name, *own) != (&service.name, (port, target))
        };
        if published.iter().all(is_new) {
            let address = forwarder.listen(&stack.service(&service.name)?.1, target, port)?;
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
            open.push((port, forwarder.listen(&container, port, port)?));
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
        let address = forwarder.listen(&stack.harness(), port, port)?;
        forwarded.push(ForwardedPort {
            service: None,
            hostnames: hostnames.iter().cloned().collect(),
            port,
            address,
        });
    }
    Ok(forwarded)
}

impl Forwarder {
    pub fn open(stack: &Stack) -> Result<(Self, Vec<ForwardedPort>)> {
        let forwarder = Self(Arc::default());
        forwarder.pause().lead_to(stack);
        open_all(&forwarder, stack).map(|ports| (forwarder, ports))
    }

    /// Breaks the open connections, since no snapshot can hold one. New ones wait for its end.
    pub fn pause(&self) -> PausedForwarder<'_> {
        let paused = PausedForwarder(self.0.containers.write().unwrap());
        let open = std::mem::take(&mut *self.0.open.lock().unwrap());
        open.iter().filter_map(Weak::upgrade).for_each(|stream| reset(&stream));
        paused
    }

    /// On the `wanted` number where that is free, and is one that the caller could have had without root.
    fn listen(&self, container: &Container, port: u16, wanted: u16) -> Result<SocketAddr> {
        let bind = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let failed = "could not listen on loopback";
        let listener = bind(if wanted < FIRST_UNPRIVILEGED_PORT { 0 } else { wanted })
            .or_else(|_| bind(0))
            .context(failed)?;
        let address = listener.local_addr().context(failed)?;
        let (routes, name) = (self.0.clone(), container.name().to_owned());
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let (routes, name) = (routes.clone(), name.clone());
                std::thread::spawn(move || {
                    let joined = routes.connect(caller, &name, port).map(join);
                    joined.or_log(format_args!("could not forward to port {port}"))
                });
            }
        });
        Ok(address)
    }
}

impl PausedForwarder<'_> {
    /// The ports keep their numbers, and lead to this fork's containers of the same names.
    pub fn lead_to(&mut self, stack: &Stack) {
        let named =
            |container: &Arc<Container>| (container.name().into(), Arc::downgrade(container));
        *self.0 = stack.fork.containers().iter().map(named).collect();
    }
}

impl Routes {
    fn connect(&self, caller: TcpStream, name: &str, port: u16) -> io::Result<[Arc<TcpStream>; 2]> {
        let containers = self.containers.read().unwrap();
        let container =
            containers.get(name).and_then(Weak::upgrade).ok_or(io::ErrorKind::NotFound)?;
        let ends = [caller, container.connect(port, CONNECT_LIMIT)?].map(Arc::new);
        let mut open = self.open.lock().unwrap();
        open.retain(|stream| stream.strong_count() > 0);
        open.extend(ends.iter().map(Arc::downgrade));
        Ok(ends)
    }
}

fn join([caller, service]: [Arc<TcpStream>; 2]) {
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true).or_log("a forwarded port may lag");
        let how =
            if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        let _ = to.shutdown(how);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pass(&caller, &service));
        pass(&service, &caller);
    });
}
