//! Passes a fork's connections to the allowed hosts on, byte for byte.

use std::collections::HashSet;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};

use forkspec_host::Events;
use forkspec_model::network::AllowedHost;
use forkspec_model::{Problem, Result, problem};
use forkspec_sandbox::{Container, Fork, reset, specificity};

use super::dial::dial;

/// `containers` gives the fork's, or none once it has ended.
pub fn serve(
    fork: &Fork,
    allowed: &[AllowedHost],
    events: &Events,
    containers: impl Fn() -> Vec<Arc<Container>> + Send + 'static,
) {
    let Some(outlet) = fork.outlet() else { return };
    let (allowed, events, used) = (allowed.to_vec(), events.clone(), outlet.used.clone());
    outlet.serve(move |inside| {
        let Some((hostname, port)) = destination(&inside, &containers()) else {
            return reset(&inside);
        };
        let (entry, events) = (entry_for(&allowed, &hostname, port).cloned(), events.clone());
        if entry.is_ok() {
            used.lock().unwrap().insert(hostname.clone());
        }
        std::thread::spawn(move || {
            match entry.and_then(|entry| dial(&hostname, port, entry.address)) {
                Ok(outside) => join(&inside, &outside),
                Err(problem) => {
                    warn_once(
                        &events,
                        problem.within(format!("{hostname}:{port} was not reached")),
                    );
                    reset(&inside);
                }
            }
        });
    });
}

/// Only the caller's own DNS knows which name it meant.
fn destination(stream: &TcpStream, containers: &[Arc<Container>]) -> Option<(String, u16)> {
    let SocketAddr::V4(called) = stream.local_addr().ok()? else { return None };
    let caller = stream.peer_addr().ok()?.ip();
    let mut callers = containers.iter().filter(|container| container.has_address(caller));
    let hostname = callers.find_map(|it| it.agent.outside_name(*called.ip()).ok().flatten())?;
    Some((hostname, called.port()))
}

/// The most exact of those that have the port.
fn entry_for<'a>(allowed: &'a [AllowedHost], hostname: &str, port: u16) -> Result<&'a AllowedHost> {
    // DNS takes any byte in a name, and a proxy would read some of them as more than a name.
    if !hostname.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
        return Err(Problem::new("that is no hostname"));
    }
    let with_port = allowed.iter().filter(|host| host.ports.contains(&port));
    let ranked = with_port.filter_map(|host| Some((specificity(&host.hostname, hostname)?, host)));
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, host)| host).ok_or_else(|| {
        problem!("allowedHosts doesn't have that port for it")
            .help(format!("to let it through, add \"{hostname}:{port}\""))
    })
}

/// Either side's failure breaks both.
fn join(inside: &TcpStream, outside: &TcpStream) {
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        if io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write)).is_err() {
            [from, to].into_iter().for_each(reset);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pass(inside, outside));
        pass(outside, inside);
    });
}

/// A service may try again and again, in every fork.
fn warn_once(events: &Events, problem: Problem) {
    static SAID: Mutex<Option<HashSet<String>>> = Mutex::new(None);
    if SAID.lock().unwrap().get_or_insert_default().insert(problem.message.clone()) {
        events.warn(problem);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_name_and_port_have_an_entry() {
        let host = |hostname: &str, port| AllowedHost {
            hostname: hostname.into(),
            ports: vec![port],
            address: None,
        };
        let allowed = [host("a.x.test", 443), host("*.x.test", 443), host("*.x.test", 80)];
        let found = |name, port| entry_for(&allowed, name, port).ok();
        assert_eq!(found("a.x.test", 443), Some(&allowed[0]));
        assert_eq!(found("b.a.x.test", 443), Some(&allowed[1]));
        assert_eq!(found("a.x.test", 80), Some(&allowed[2]));
        for (name, port) in [("a.x.test", 22), ("x.test", 443), ("ax.test", 443)] {
            assert_eq!(found(name, port), None);
        }
        assert_eq!(found("other.test:443 HTTP/1.1\r\nA: .x.test", 443), None);
    }
}
