//! The debug page's server. Every path begins with a token, and WebSockets lead on into the fork.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Weak};
use std::time::Duration;

use forkspec_model::debug::DebugAddress;
use forkspec_model::shared::{DEBUG_INSPECTOR, DEBUG_VIEW};
use forkspec_model::{Context, Logged, Problem, Result, problem};

use super::admission::{Admitted, Refusal, admit};
use super::board::Board;
use super::node::open_inspector;
use super::relay::{StopWatcher, accept_all, connect_inside, join};
use crate::fork::Stack;

const HEAD_LIMIT: Duration = Duration::from_secs(10);
const HEADERS: &str = "Connection: close\r\nCache-Control: no-store\r\n\
    Referrer-Policy: no-referrer\r\nX-Content-Type-Options: nosniff\r\n\
    Content-Security-Policy: default-src 'self'; img-src data:; frame-ancestors 'none'\r\n";

/// Each file's path below the token, its media type and its text.
pub type PageFiles = &'static [(&'static str, &'static str, &'static str)];

pub struct Server {
    token: String,
    page: PageFiles,
    stack: Weak<Stack>,
    board: Board,
    /// By path, each with its number on the board.
    inspectors: HashMap<String, (usize, Inspector)>,
}

enum Inspector {
    Test,
    Node { service: String, port: u16 },
}

impl Server {
    pub fn new(stack: &Arc<Stack>, board: &Board, page: PageFiles) -> Result<Self> {
        let mut random = [0; 16];
        let read = File::open("/dev/urandom").and_then(|mut file| file.read_exact(&mut random));
        read.context("could not make a token")?;
        let token = format!("{:032x}", u128::from_ne_bytes(random));
        let (stack, board) = (Arc::downgrade(stack), board.clone());
        Ok(Self { token, page, stack, board, inspectors: HashMap::new() })
    }

    pub fn offer_test(&mut self) {
        self.offer("the test", "test".into(), Inspector::Test);
    }

    pub fn offer_node(&mut self, service: &str, port: u16) -> Result<()> {
        let path = format!("services/{service}");
        if self.inspectors.contains_key(&path) {
            return Err(problem!("service {service:?} is named twice"));
        }
        open_inspector(&self.stack()?.service(service)?.1, port)?;
        self.offer(service, path, Inspector::Node { service: service.into(), port });
        Ok(())
    }

    /// Gives the page's address.
    pub fn serve(self, listener: TcpListener) -> Result<String> {
        let address = listener.local_addr().context("could not listen on loopback")?;
        let url = format!("http://{address}/{}/", self.token);
        accept_all(listener, move |client| {
            self.answer(client).or_log("a request for the debug page has failed");
        });
        Ok(url)
    }

    fn offer(&mut self, name: &str, path: String, inspector: Inspector) {
        let address = DebugAddress::Inspector { path: path.clone() };
        self.inspectors.insert(path, (self.board.add_target(name.into(), address), inspector));
    }

    fn stack(&self) -> Result<Arc<Stack>> {
        self.stack.upgrade().ok_or_else(|| Problem::new("the fork has ended"))
    }

    fn answer(&self, client: &TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(HEAD_LIMIT))?;
        let Admitted { method, path, socket_key } = match admit(client, &self.token) {
            Ok(admitted) => admitted,
            Err(Refusal { status, reason }) => return reply(client, status, "text/plain", reason),
        };
        client.set_read_timeout(None)?;
        if let Some(key) = socket_key {
            return self.lead_on(client, &path, &key).or_else(|problem| {
                reply(client, "502 Bad Gateway", "text/plain", &problem.to_string())
            });
        }
        match (&*method, &*path, self.page.iter().find(|(own, ..)| *own == path)) {
            ("GET", _, Some((_, kind, text))) => reply(client, "200 OK", kind, text),
            ("GET", "state", _) => {
                reply(client, "200 OK", "text/event-stream", "")?;
                self.board.subscribe().iter().try_for_each(|state| {
                    let event = format!("data: {}\n\n", serde_json::json!(state));
                    { client }.write_all(event.as_bytes())
                })
            }
            ("POST", "resume", _) => {
                reply(client, "204 No Content", "text/plain", "").map(|()| self.board.resume())
            }
            _ => reply(client, "404 Not Found", "text/plain", "there is no such page"),
        }
    }

    fn lead_on(&self, client: &TcpStream, path: &str, key: &str) -> Result<()> {
        let in_harness = |name| {
            self.stack()?.harness().agent.connect(name).context("the test's process has ended")
        };
        if path == "view" {
            return upgrade(client, &in_harness(DEBUG_VIEW)?, "/", key, |_| ());
        }
        let (target, inspector) = self.inspectors.get(path).ok_or_else(|| {
            Problem::new("there is no such inspector").help("use --inspect or --inspect-service")
        })?;
        let (mut attachment, mut stops) = (self.board.attach(*target), StopWatcher::default());
        let see = |bytes: &[u8]| {
            stops.see(bytes).into_iter().for_each(|stands| attachment.set_stopping(stands))
        };
        match inspector {
            Inspector::Test => upgrade(client, &in_harness(DEBUG_INSPECTOR)?, "/", key, see),
            Inspector::Node { service, port } => {
                let container = self.stack()?.service(service)?.1;
                let path = open_inspector(&container, *port)?;
                let inner =
                    connect_inside(&container, *port).context("the inspector has closed")?;
                drop(container);
                upgrade(client, &inner, &path, key, see)
            }
        }
    }
}

/// The end of the connection is that of the body.
fn reply(mut client: &TcpStream, status: &str, kind: &str, body: &str) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\n{HEADERS}Content-Type: {kind}; charset=utf-8\r\n\r\n");
    client.write_all((head + body).as_bytes())
}

/// The fork gets a request of ours, with no token, no cookie and no offer to compress.
fn upgrade<S: AsFd + Sync>(
    client: &TcpStream,
    mut inner: &S,
    path: &str,
    key: &str,
    see: impl FnMut(&[u8]),
) -> Result<()>
where
    for<'a> &'a S: Read + Write,
{
    let head = format!(
        "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\n\r\n"
    );
    inner.write_all(head.as_bytes()).context("could not reach the fork")?;
    join(client, inner, |client, inner| io::copy(client, inner), see);
    Ok(())
}
