//! One connection from a client into its fork, passed on byte for byte.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Mutex;

use forkspec_sandbox::reset;

pub struct Connection {
    /// As `db:5432`.
    pub address: String,
    client: TcpStream,
    service: TcpStream,
    talk: Mutex<Talk>,
}

#[derive(Default, Clone, Copy)]
struct Talk {
    /// Whether it carries HTTP, once a byte has told. An HTTP client expects an idle connection to be
    /// closed, and opens another. A database's client doesn't.
    is_http: Option<bool>,
    awaits_answer: bool,
}

impl Connection {
    pub fn new(address: String, client: TcpStream, service: TcpStream) -> Self {
        let _ = (client.set_nodelay(true), service.set_nodelay(true));
        Self { address, client, service, talk: Mutex::default() }
    }

    pub fn is_http(&self) -> Option<bool> {
        self.talk.lock().unwrap().is_http
    }

    pub fn awaits_answer(&self) -> bool {
        self.talk.lock().unwrap().awaits_answer
    }

    /// Returns when both ends have closed. `may_send` is asked before the client's bytes go on, and
    /// `answered` hears of the service's.
    pub fn relay(&self, may_send: impl Fn() -> bool, answered: impl Fn() + Sync) {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                self.pass(&self.service, &self.client, |bytes, talk| {
                    answered();
                    let is_http =
                        talk.is_http == Some(true) && !bytes.starts_with(b"HTTP/1.1 101 ");
                    Some(Talk { is_http: Some(is_http), awaits_answer: false })
                });
            });
            self.pass(&self.client, &self.service, |bytes, talk| {
                let is_http = talk.is_http.or_else(|| Some(begins_http(bytes)));
                may_send().then_some(Talk { is_http, awaits_answer: true })
            });
        });
    }

    /// As a server closes an idle connection, or else with a reset.
    pub fn close(&self) {
        if self.is_http() == Some(false) || self.awaits_answer() {
            reset(&self.client);
        }
        let _ = (self.client.shutdown(Shutdown::Both), self.service.shutdown(Shutdown::Both));
    }

    fn pass(
        &self,
        mut from: &TcpStream,
        mut to: &TcpStream,
        see: impl Fn(&[u8], Talk) -> Option<Talk>,
    ) {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let bytes = match from.read(&mut buffer) {
                Ok(0) => return drop(to.shutdown(Shutdown::Write)),
                Ok(length) => &buffer[..length],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(_) => break,
            };
            let mut talk = self.talk.lock().unwrap();
            let Some(next) = see(bytes, *talk) else { break };
            *talk = next;
            drop(talk);
            if to.write_all(bytes).is_err() {
                break;
            }
        }
        // An orderly end could pass for a whole answer.
        reset(&self.client);
        reset(&self.service);
    }
}

/// A request's first line, or a TLS greeting that offers HTTP.
fn begins_http(bytes: &[u8]) -> bool {
    let has = |within: &[u8], part: &[u8]| within.windows(part.len()).any(|it| it == part);
    match bytes {
        [0x16, 3, ..] => has(bytes, b"\x08http/1.1") || has(bytes, b"\x00\x03\x02h2"),
        _ => bytes.split(|&byte| byte == b'\n').next().is_some_and(|line| has(line, b" HTTP/")),
    }
}

#[cfg(test)]
mod tests {
    use super::begins_http;

    #[test]
    fn only_http_is_taken_for_it() {
        for http in
            [&b"GET / HTTP/1.1\r\n"[..], b"PRI * HTTP/2.0\r\n", b"\x16\x03\x01..\x08http/1.1"]
        {
            assert!(begins_http(http));
        }
        let redis = b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$10\r\nx HTTP/1.1\r\n";
        for other in
            [&redis[..], b"\0\0\0\x08\x04\xd2\x16\x2f", b"\x16\x03\x01..\x0apostgresql", b""]
        {
            assert!(!begins_http(other));
        }
    }
}
