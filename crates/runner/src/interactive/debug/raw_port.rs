//! A service's port on the host's loopback, for a debugger whose protocol has no room for a token.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

use forkspec_host::{Caller, Events};
use forkspec_model::debug::DebugAddress;
use forkspec_model::{Context, Logged, Result, problem};
use forkspec_sandbox::peer_uid;

use super::admission::is_from_browser;
use super::board::Board;
use super::relay::{accept_all, connect_inside, join};
use crate::fork::Stack;

/// Some debuggers speak first, so a client that stays silent is connected after this long.
const FIRST_WORD: Duration = Duration::from_millis(500);
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

/// It keeps its number where that is free.
pub fn open(
    stack: &Arc<Stack>,
    board: &Board,
    service: &str,
    port: u16,
    events: &Events,
) -> Result<()> {
    if stack.service(service)?.1.listeners().iter().all(|address| address.port() != port) {
        let idle = problem!("nothing listens on port {port} of service {service:?} yet");
        events.warn(idle.help("start the service with its debugger on that port"));
    }
    let wanted = Some(port).filter(|&port| port >= FIRST_UNPRIVILEGED_PORT);
    let addresses = [wanted.unwrap_or(0), 0].map(|port| (Ipv4Addr::LOCALHOST, port).into());
    let listener = TcpListener::bind(&addresses[..]).context("could not listen on loopback")?;
    let own = listener.local_addr().context("could not listen on loopback")?.port();
    let target = board.add_target(format!("{service}:{port}"), DebugAddress::Port { port: own });
    let (stack, board, service) = (Arc::downgrade(stack), board.clone(), service.to_owned());
    accept_all(listener, move |client| {
        let failed = format_args!("a connection to {service}:{port} is refused");
        let Some(inner) = admit(client, &stack, &service, port).or_log(failed) else { return };
        // There is no telling when it has stopped the service.
        let mut attachment = board.attach(target);
        attachment.set_stopping(true);
        join(client, &inner, |client, inner| pass_unless_browser(client, inner), |_| ());
    });
    Ok(())
}

fn admit(
    client: &TcpStream,
    stack: &Weak<Stack>,
    service: &str,
    port: u16,
) -> io::Result<TcpStream> {
    if !peer_uid(client).is_some_and(|uid| uid == 0 || uid == Caller::find().uid()) {
        return Err(io::Error::other("it is another user's"));
    }
    let mut first = [0; 16];
    client.set_read_timeout(Some(FIRST_WORD))?;
    if client.peek(&mut first).is_ok_and(|length| is_from_browser(&first[..length]) == Some(true)) {
        return Err(io::Error::other("it is a browser's"));
    }
    client.set_read_timeout(None)?;
    let found = stack.upgrade().and_then(|stack| stack.service(service).ok());
    connect_inside(&found.ok_or(io::ErrorKind::NotFound)?.1, port)
}

/// A browser may connect long before it speaks.
fn pass_unless_browser(client: &mut impl Read, inner: &mut impl Write) -> io::Result<u64> {
    let (mut first, mut length) = ([0; 1024], 0);
    loop {
        match is_from_browser(&first[..length]) {
            Some(true) => return Ok(0),
            Some(false) => return io::copy(&mut first[..length].chain(client), inner),
            None => match client.read(&mut first[length..])? {
                0 => return Ok(0),
                more => length += more,
            },
        }
    }
}
