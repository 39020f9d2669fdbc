//! Leads each connection that a command makes to the right fork, or to none.

use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use forkspec_model::{Context, Logged, Problem, Result, problem};
use forkspec_sandbox::host_command::Arrival;
use forkspec_sandbox::reset;

use super::broker::Broker;
use super::client::Client;
use super::connection::Connection;
use super::hooks;

const CONNECT_LIMIT: Duration = Duration::from_secs(30);
/// Top-level domains at which browsers insist on HTTPS, and which are likely keys of services.
const HTTPS_ONLY: [&str; 6] = ["app", "dev", "page", "play", "prod", "search"];

impl Broker<'_> {
    /// Returns when the connection has ended.
    pub fn route(&self, Arrival { stream, group, destination, port }: Arrival) {
        let name = self.addresses.name(destination);
        let address = format!("{name}:{port}");
        let open = || {
            let from = self.client(group).filter(|it| it.is_present());
            let from = from.ok_or_else(|| Problem::new("its process has given up its forks"))?;
            if from.parent.is_none() {
                hooks::refuse_unhooked(&from.group)
                    .inspect_err(|problem| drop(self.run.fatal.set(problem.clone())))?;
            }
            let to = self.served(&from).ok_or_else(|| self.explain_shared(&address))?;
            let lease = self.lease(&to).inspect_err(|problem| self.warn_once(problem.clone()))?;
            lease.note_use();
            let inside = self.addresses.inside(destination, port, lease.fork())?;
            let service = lease.fork().harness().connect_to(inside, CONNECT_LIMIT);
            Result::<_>::Ok((to, lease, service.context("nothing answers")?))
        };
        let Some((to, lease, service)) = open().or_log(format_args!("reset {address}")) else {
            return reset(&stream);
        };
        if HTTPS_ONLY.contains(&name) && port != 443 && begins_tls(&stream) {
            self.warn_once(
                problem!(
                    "a browser turns http://{address} into HTTPS, since .{name} is a real domain"
                )
                .help("publish the port and open localhost, or give the service other `hostnames`"),
            );
        }
        // What was opened for a setup must not serve a test, which has another fork.
        let may_send = || {
            let is_outdated = self.below(&to).iter().any(|it| it.is_testing());
            is_outdated.then(|| self.explain_shared(&address)).is_none()
        };
        lease.relay(Connection::new(address.clone(), stream, service), may_send);
    }

    /// The client for which this one acts. A server that the runner has started works for the test
    /// that is running, or else for the runner's own setup. With several tests, nothing tells which.
    fn served(&self, client: &Arc<Client>) -> Option<Arc<Client>> {
        let mut below = self.below(client);
        below.retain(|it| it.is_present());
        let testing = Vec::from_iter(below.iter().filter(|it| it.is_testing()));
        match (&testing[..], &below[..]) {
            ([only], _) => Some(Arc::clone(only)),
            ([], [runner]) if client.parent.is_none() => Some(runner.clone()),
            ([], _) => Some(client.clone()),
            _ => None,
        }
    }

    fn explain_shared(&self, address: &str) -> Problem {
        let problem = problem!("a process that all tests share was cut off from {address}")
            .detail("each test has a fork of its own, and nothing tells which one this was for")
            .help("if it is your application, make it a service of the environment, or use one worker");
        self.warn_once(problem.clone());
        problem
    }
}

fn begins_tls(stream: &TcpStream) -> bool {
    let (mut first, _) = ([0; 2], stream.set_read_timeout(Some(Duration::from_millis(20))));
    let peeked = stream.peek(&mut first);
    let _ = stream.set_read_timeout(None);
    peeked.is_ok() && first == [0x16, 3]
}
