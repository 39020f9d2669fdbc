//! Passes bytes between a client on the host and a socket in the fork.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use forkspec_sandbox::Container;
use rustix::net::{Shutdown, shutdown};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
const PAUSED: &[u8] = br#"{"method":"Debugger.paused""#;
const RESUMED: &[u8] = br#"{"method":"Debugger.resumed""#;

/// Serves each client on a thread of its own, for as long as the process lasts.
pub fn accept_all(listener: TcpListener, serve: impl Fn(&TcpStream) + Send + Sync + 'static) {
    let serve = Arc::new(serve);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (serve, _) = (serve.clone(), client.set_nodelay(true));
            let _ = std::thread::Builder::new().spawn(move || serve(&client));
        }
    });
}

/// As one of its own processes would, so a port on its loopback is reached too.
pub fn connect_inside(container: &Container, port: u16) -> io::Result<TcpStream> {
    let bound = container.listeners().into_iter().find(|address| address.port() == port);
    let ip = match bound.ok_or(io::ErrorKind::ConnectionRefused)?.ip() {
        IpAddr::V4(any) if any.is_unspecified() => Ipv4Addr::LOCALHOST.into(),
        ip => ip,
    };
    let connect = |ip: IpAddr| container.connect_to((ip, port).into(), CONNECT_LIMIT);
    // A container need not have IPv6, though a socket for both kinds says `::`.
    let stream = connect(ip).or_else(|_| connect(Ipv4Addr::LOCALHOST.into()))?;
    stream.set_nodelay(true).map(|()| stream)
}

/// Returns when either end has closed. `send` passes the client's bytes on, and `see` is shown the
/// others before the client gets them.
pub fn join<S: AsFd + Sync>(
    mut client: &TcpStream,
    mut inner: &S,
    send: impl FnOnce(&mut &TcpStream, &mut &S) -> io::Result<u64> + Send,
    mut see: impl FnMut(&[u8]),
) where
    for<'a> &'a S: Read + Write,
{
    let close = move || _ = (shutdown(client, Shutdown::Both), shutdown(inner, Shutdown::Both));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let _ = send(&mut client, &mut inner);
            close();
        });
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = inner.read(&mut buffer) {
            see(&buffer[..length]);
            if client.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        close();
    });
}

/// Finds the stops in what an inspector sends. Its frames are neither masked nor compressed, and in a
/// JSON string the quotes would be escaped.
#[derive(Default)]
pub struct StopWatcher {
    tail: Vec<u8>,
}

impl StopWatcher {
    /// Whether the program stands, if these bytes have news of that.
    pub fn see(&mut self, bytes: &[u8]) -> Option<bool> {
        let old = self.tail.len();
        self.tail.extend(bytes);
        let news = (old..self.tail.len()).rev().find_map(|last| {
            let seen = &self.tail[..=last];
            (seen.ends_with(PAUSED) || seen.ends_with(RESUMED)).then(|| seen.ends_with(PAUSED))
        });
        self.tail.drain(..self.tail.len().saturating_sub(RESUMED.len()));
        news
    }
}

#[cfg(test)]
mod tests {
    use super::StopWatcher;

    #[test]
    fn stops_are_found_however_the_bytes_are_cut() {
        let quoted = r#"{"id":1,"result":"{\"method\":\"Debugger.resumed\"}"}"#;
        let paused = format!(r#"{{"method":"Debugger.paused","params":{{}}}}{quoted}"#);
        let resumed = format!(r#"{paused}{{"method":"Debugger.resumed"}}"#);
        for (text, last) in [(quoted, None), (&paused, Some(true)), (&resumed, Some(false))] {
            for size in 1..=text.len() {
                let mut watcher = StopWatcher::default();
                let news = text.as_bytes().chunks(size).filter_map(|bytes| watcher.see(bytes));
                assert_eq!(news.last(), last, "{size} of {text}");
            }
        }
    }
}
