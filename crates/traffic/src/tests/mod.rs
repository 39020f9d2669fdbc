//! Conversations, played to a reader as packets.

mod causes;
mod properties;
mod protocols;
mod scripts;

use std::net::SocketAddr;
use std::time::Duration;

use etherparse::PacketBuilder;
use forkspec_model::traffic::Traffic;

use crate::protocol::Side;
use crate::{Party, Reader, arrange};

type Script = Vec<(Side, Vec<u8>)>;

/// One connection. The hosts 1 to 3 are the test, `app` and `db`.
#[derive(Clone)]
struct Wire {
    ends: [([u8; 4], u16); 2],
    next: [u32; 2],
}

#[derive(Default)]
struct Stack {
    reader: Reader,
    now_ms: u64,
}

impl Wire {
    fn new(from: u8, to: u8, own_port: u16) -> Self {
        // The client's numbers wrap.
        Self {
            ends: [([10, 0, 0, from], own_port), ([10, 0, 0, to], 7000)],
            next: [u32::MAX - 20, 5],
        }
    }

    fn packet(&mut self, side: Side, flag: char, bytes: &[u8]) -> Vec<u8> {
        let (own, peer) = (side as usize, side.other() as usize);
        let ((from, source), (to, target)) = (self.ends[own], self.ends[peer]);
        let mut tcp = PacketBuilder::ipv4(from, to, 64).tcp(source, target, self.next[own], 9999);
        if (flag, side) != ('S', Side::Client) {
            tcp = tcp.ack(self.next[peer]);
        }
        let tcp = match flag {
            'S' => tcp.syn(),
            'F' => tcp.fin(),
            'R' => tcp.rst(),
            _ => tcp,
        };
        self.next[own] =
            self.next[own].wrapping_add(bytes.len() as u32 + u32::from("SF".contains(flag)));
        let mut packet = Vec::new();
        tcp.write(&mut packet, bytes).unwrap();
        packet
    }
}

impl Stack {
    fn read(&mut self, packet: &[u8]) {
        self.now_ms += 1;
        self.reader.read(None, packet, Duration::from_millis(self.now_ms));
    }

    fn open(&mut self, from: u8, to: u8) -> Wire {
        let mut wire = Wire::new(from, to, 40_000 + self.now_ms as u16);
        self.read(&wire.packet(Side::Client, 'S', b""));
        self.read(&wire.packet(Side::Server, 'S', b""));
        wire
    }

    fn play(&mut self, wire: &mut Wire, script: &[(Side, Vec<u8>)]) {
        for (side, bytes) in script {
            bytes.chunks(60_000).for_each(|chunk| self.read(&wire.packet(*side, '.', chunk)));
        }
    }

    fn found(&self) -> crate::Found {
        let who = |_, address: SocketAddr| match address.ip().to_string().as_str() {
            "10.0.0.1" => Party::Test,
            "10.0.0.2" => Party::Named("app".into()),
            _ => Party::Named("db".into()),
        };
        self.reader.since(0, Duration::ZERO, &who)
    }

    fn traffic(&self) -> Traffic {
        arrange(self.found(), &[])
    }

    /// All but the times.
    fn lines(&self) -> Vec<String> {
        let Traffic { exchanges, unread, gaps } = self.traffic();
        let lines = exchanges.iter().map(|it| {
            let more = match &it.call {
                forkspec_model::traffic::Call::Sql { params, .. } => {
                    Vec::from_iter(params.iter().map(|it| it.as_deref().unwrap_or("NULL")))
                        .join(",")
                }
                forkspec_model::traffic::Call::Http { request_body, response_body, .. } => {
                    request_body.iter().chain(response_body).map(|it| &*it.text).collect()
                }
                _ => String::new(),
            };
            let end = it.error.clone().or(it.answer()).unwrap_or("-".into());
            let open = if it.duration_ms.is_none() { " (open)" } else { "" };
            format!("{} [{more}] {end}{open}", it.question())
        });
        lines.chain(unread.iter().map(|it| it.why.words().into())).chain(gaps).collect()
    }
}

fn lines_of(script: &[(Side, Vec<u8>)]) -> Vec<String> {
    let mut stack = Stack::default();
    let mut wire = stack.open(2, 3);
    stack.play(&mut wire, script);
    stack.lines()
}
