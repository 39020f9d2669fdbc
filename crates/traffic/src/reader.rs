//! Takes a fork's packets, and keeps its connections.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use etherparse::{NetSlice, SlicedPacket, TcpSlice, TransportSlice};
use forkspec_model::traffic::WhyUnread;
use serde::{Deserialize, Serialize};

use crate::connection::Talk;
use crate::log::{Credential, Found, Link, Log, Mark, Network, Party, Sink};
use crate::protocol::{self, Known, Side};
use crate::stream::{Piece, Segment, Stream};

const CONNECTIONS: usize = 10_000;
const DNS_PORT: u16 = 53;

/// What a fork must be told to read the connections that it inherits: who speaks which protocol,
/// and which statements are prepared. It has no place in a stream, so a packet more or less
/// before the snapshot does no harm.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Connections(Vec<(Link, Known)>);

impl Connections {
    pub fn add(&mut self, more: &Self) {
        self.0.extend_from_slice(&more.0);
    }
}

struct Connection {
    link: Link,
    talk: Talk,
    /// The client's, and the server's.
    streams: [Stream; 2],
    /// Whether it has been asked for, and not yet accepted.
    is_asked: bool,
    first_to_end: Option<Side>,
}

/// The same for both directions.
type Key = (Network, SocketAddr, SocketAddr);

fn key(Link { network, client, server }: Link) -> Key {
    (network, client.min(server), client.max(server))
}

#[derive(Default)]
pub struct Reader {
    connections: HashMap<Key, Connection>,
    log: Log,
}

impl Reader {
    pub fn new(inherited: &Connections) -> Self {
        let resume = |(link, known): &(Link, Known)| {
            (key(*link), Connection::new(*link, Talk::resume(Some(known.clone()))))
        };
        Self { connections: inherited.0.iter().map(resume).collect(), log: Log::default() }
    }

    pub fn connections(&self) -> Connections {
        let known = |it: &Connection| Some((it.link, it.talk.known()?));
        Connections(self.connections.values().filter_map(known).collect())
    }

    /// Takes a packet, from its IP header on, that passed at this time since 1970.
    pub fn read(&mut self, network: Network, packet: &[u8], at: Duration) {
        let Ok(SlicedPacket { net, transport, .. }) = SlicedPacket::from_ip(packet) else { return };
        let (from, to): (IpAddr, IpAddr) = match net {
            Some(NetSlice::Ipv4(ip)) => {
                (ip.header().source_addr().into(), ip.header().destination_addr().into())
            }
            Some(NetSlice::Ipv6(ip)) => {
                (ip.header().source_addr().into(), ip.header().destination_addr().into())
            }
            _ => return,
        };
        let link = |source, target| Link {
            network,
            client: SocketAddr::new(from, source),
            server: SocketAddr::new(to, target),
        };
        match transport {
            Some(TransportSlice::Tcp(tcp)) => {
                self.segment(link(tcp.source_port(), tcp.destination_port()), &tcp, at)
            }
            Some(TransportSlice::Udp(udp)) => {
                let link = toward_lower_port(link(udp.source_port(), udp.destination_port()));
                if link.server.port() != DNS_PORT {
                    Sink { log: &mut self.log, link, at }
                        .unread(WhyUnread::Udp, udp.payload().len());
                }
            }
            _ => {}
        }
    }

    /// In `sent`, the sender stands as the client.
    fn segment(&mut self, sent: Link, tcp: &TcpSlice, at: Duration) {
        let (key, seq, bytes) = (key(sent), tcp.sequence_number(), tcp.payload());
        let (is_known, is_asking) = (self.connections.contains_key(&key), tcp.syn() && !tcp.ack());
        if is_asking || (!is_known && !bytes.is_empty()) {
            if !is_known && self.connections.len() >= CONNECTIONS {
                return self.log.gap("only 10,000 connections were read at a time");
            }
            let talk = if is_asking { Talk::Opening(Vec::new()) } else { Talk::Lost(None) };
            self.connections.insert(key, Connection::new(toward_lower_port(sent), talk));
        }
        let Some(connection) = self.connections.get_mut(&key) else { return };
        let is_unknown = matches!(connection.talk, Talk::Lost(None));
        if is_asking || (is_unknown && protocol::of_request(bytes).is_some()) {
            if connection.link != sent {
                connection.streams.reverse();
            }
            connection.link = sent;
        }
        let Connection { link, talk, streams, is_asked, first_to_end } = connection;
        let side = if *link == sent { Side::Client } else { Side::Server };
        let sink = &mut Sink { log: &mut self.log, link: *link, at };
        let mut is_over = tcp.rst();
        if tcp.rst() {
            // A program that is given `localhost` tries this first, and then IPv4.
            if *is_asked && side == Side::Server && link.server.ip() != Ipv6Addr::LOCALHOST {
                sink.refused("connection refused".into());
            }
        } else if tcp.syn() {
            (streams[side as usize], *is_asked) =
                (Stream::starting_at(seq.wrapping_add(1)), is_asking);
        } else {
            let mut give = |side: Side, piece: Piece| {
                talk.take(side, &piece, sink);
                if matches!(piece, Piece::End) {
                    first_to_end.get_or_insert(side);
                    is_over |= side == Side::Server;
                }
            };
            if tcp.ack() {
                let (peer, has) = (side.other(), tcp.acknowledgment_number());
                streams[peer as usize].skip_to(has, &mut |piece| give(peer, piece));
            }
            let segment = Segment { seq, bytes, is_last: tcp.fin() };
            streams[side as usize].add(segment, &mut |piece| give(side, piece));
        }
        if is_over {
            talk.close(first_to_end.unwrap_or(side), sink);
            self.connections.remove(&key);
        }
    }

    /// Notes that packets have passed unseen, and why.
    pub fn miss(&mut self, why: &'static str) {
        self.log.gap(why);
    }

    /// Takes up each connection at its next request, since some packets are not read.
    pub fn start_over(&mut self, why: &'static str) {
        self.log.gap(why);
        self.log.abandon();
        self.connections = Self::new(&self.connections()).connections;
    }

    /// Forgets all that has been read so far.
    pub fn clear(&mut self) {
        self.log.clear();
    }

    pub fn mark(&mut self) -> Mark {
        self.log.mark()
    }

    /// It changes whenever an exchange begins.
    pub fn count(&self) -> u32 {
        self.log.count()
    }

    /// What began after a mark. Times count from `origin`, and `who` names an address.
    pub fn since(
        &self,
        mark: Mark,
        origin: Duration,
        who: &dyn Fn(Network, SocketAddr) -> Party,
    ) -> Found {
        self.log.since(mark, origin, who)
    }

    pub fn take_credentials(&mut self) -> Vec<Credential> {
        std::mem::take(&mut self.log.credentials).into_iter().collect()
    }
}

impl Connection {
    fn new(link: Link, talk: Talk) -> Self {
        Self { link, talk, streams: Default::default(), is_asked: false, first_to_end: None }
    }
}

/// Where nothing else tells who the server is.
fn toward_lower_port(link: Link) -> Link {
    match link.client.port() < link.server.port() {
        true => Link { client: link.server, server: link.client, ..link },
        false => link,
    }
}
