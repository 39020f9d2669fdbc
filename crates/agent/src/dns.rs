//! Answers for the names in the fork. No query goes anywhere else.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};

use rustix::net::sockopt::{set_socket_reuseaddr, set_socket_reuseport};
use serde::{Deserialize, Serialize};
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::names::{Answer, Zone};

/// Names can change within a fork, and asking again costs next to nothing.
const TTL_SECS: u32 = 1;
const KEPT_UNKNOWN: usize = 100;
const KEPT_OUTSIDE: usize = 60_000;
/// More would not fit into the 512 bytes that every client takes.
const MOST_ADDRESSES: usize = 24;
const MOST_IPV6: usize = 14;

/// A service that is a DNS server can listen on 0.0.0.0 beside it, if it asks to share the port in
/// either way, as most do.
pub fn listen(address: Ipv4Addr) -> io::Result<UdpSocket> {
    let (family, kind) = (rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM);
    let socket = rustix::net::socket_with(family, kind, rustix::net::SocketFlags::CLOEXEC, None)?;
    set_socket_reuseaddr(&socket, true)?;
    set_socket_reuseport(&socket, true)?;
    rustix::net::bind(&socket, &std::net::SocketAddrV4::new(address, 53))?;
    Ok(socket.into())
}

#[derive(Default, Serialize, Deserialize)]
pub struct Resolver {
    pub zone: Zone,
    /// Names whose address was asked for in vain.
    pub unknown: BTreeSet<String>,
    /// The hosts of the real network that were asked for, with the addresses that stand for them.
    outside: Vec<(Ipv4Addr, String)>,
    /// Addresses that share a name take turns to come first.
    turn: usize,
}

impl Resolver {
    pub fn new(zone: Zone) -> Self {
        Self { zone, ..Self::default() }
    }

    pub fn answer(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok()?;
        let question = query.questions.first()?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::AUTHORITATIVE_ANSWER | PacketFlag::RECURSION_AVAILABLE);
        if query.has_flags(PacketFlag::RECURSION_DESIRED) {
            reply.set_flags(PacketFlag::RECURSION_DESIRED);
        }
        reply.questions.push(question.clone());
        let name = question.qname.to_string().to_ascii_lowercase();
        let wants = |kind| [QTYPE::TYPE(kind), QTYPE::ANY].contains(&question.qtype);
        let is_wanted = |it: &IpAddr| wants(if it.is_ipv4() { TYPE::A } else { TYPE::AAAA });
        let mut addresses = match self.zone.find(&name).cloned() {
            // It may be empty. To musl, NXDOMAIN for AAAA would mean that the name has no address.
            Some(Answer::Addresses(all)) => all.into_iter().filter(is_wanted).collect(),
            Some(Answer::Outside(first)) if wants(TYPE::A) => {
                Vec::from_iter(self.stand_in(first, name).map(IpAddr::V4))
            }
            Some(Answer::Outside(_)) => Vec::new(),
            None if self.zone.has_next_server => {
                *reply.rcode_mut() = RCODE::Refused;
                Vec::new()
            }
            found @ (None | Some(Answer::Blocked)) => {
                *reply.rcode_mut() = RCODE::NameError;
                if found.is_none() && matches!(question.qtype, QTYPE::TYPE(TYPE::A | TYPE::AAAA)) {
                    self.note_unknown(name);
                }
                Vec::new()
            }
        };
        if let count @ 2.. = addresses.len() {
            addresses.rotate_left(self.turn % count);
            self.turn = self.turn.wrapping_add(1);
        }
        let most = if addresses.iter().any(IpAddr::is_ipv6) { MOST_IPV6 } else { MOST_ADDRESSES };
        reply.answers.extend(addresses.into_iter().take(most).map(|address| {
            let data = match address {
                IpAddr::V4(it) => RData::A(it.into()),
                IpAddr::V6(it) => RData::AAAA(it.into()),
            };
            ResourceRecord::new(question.qname.clone(), CLASS::IN, TTL_SECS, data)
        }));
        reply.build_bytes_vec_compressed().ok()
    }

    /// The host of the real network for which this address was given.
    pub fn outside_name(&self, address: Ipv4Addr) -> Option<&str> {
        self.outside.iter().find(|(given, _)| *given == address).map(|(_, name)| name.as_str())
    }

    /// It grows when a query has left something to remember.
    pub fn remembered(&self) -> usize {
        self.unknown.len() + self.outside.len()
    }

    fn stand_in(&mut self, first: Ipv4Addr, name: String) -> Option<Ipv4Addr> {
        if let Some((address, _)) = self.outside.iter().find(|(_, known)| *known == name) {
            return Some(*address);
        }
        let count = Some(self.outside.len()).filter(|count| *count < KEPT_OUTSIDE)?;
        let address = Ipv4Addr::from_bits(first.to_bits() + count as u32);
        self.outside.push((address, name));
        Some(address)
    }

    /// A program that searches tries several forms of one name. That is one failure at most.
    fn note_unknown(&mut self, asked: String) {
        let domains = &self.zone.search;
        let bare = domains.iter().find_map(|it| asked.strip_suffix(it.as_str())?.strip_suffix('.'));
        let name = bare.unwrap_or(&asked);
        let mut forms = domains.iter().map(|it| format!("{name}.{it}")).chain([name.into()]);
        let is_known = name == "localhost" || forms.any(|form| self.zone.find(&form).is_some());
        if !is_known && !self.unknown.contains(name) && self.unknown.len() < KEPT_UNKNOWN {
            self.unknown.insert(asked);
        }
    }
}

#[cfg(test)]
mod tests {
    use simple_dns::{Name, Question};

    use super::*;

    const FIRST: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

    fn resolver() -> Resolver {
        let at =
            |last: &[u8]| Answer::Addresses(last.iter().map(|&n| [172, 18, 0, n].into()).collect());
        let names = [
            ("my_db", at(&[3])),
            ("web", at(&[4, 5])),
            ("api.corp.test", at(&[6])),
            ("*.real.test", Answer::Outside(FIRST)),
            ("ads.real.test", Answer::Blocked),
        ];
        let names = names.map(|(name, answer)| (name.to_owned(), answer)).into();
        let zone = Zone { names, search: vec!["corp.test".into()], has_next_server: false };
        Resolver::new(zone)
    }

    /// Gives the last byte of each address.
    fn ask(resolver: &mut Resolver, name: &str, kind: TYPE) -> (RCODE, Vec<u8>) {
        let mut query = Packet::new_query(7);
        let name = Name::new_unchecked(name);
        query.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
        let bytes = resolver.answer(&query.build_bytes_vec().unwrap()).unwrap();
        let reply = Packet::parse(&bytes).unwrap();
        assert_eq!(reply.id(), 7);
        let last = |answer: &ResourceRecord| match &answer.rdata {
            RData::A(record) => record.address as u8,
            other => panic!("{other:?}"),
        };
        (reply.rcode(), reply.answers.iter().map(last).collect())
    }

    #[test]
    fn tells_a_missing_record_from_a_missing_name() {
        let dns = &mut resolver();
        assert_eq!(ask(dns, "My_DB", TYPE::A), (RCODE::NoError, vec![3]));
        assert_eq!(ask(dns, "my_db", TYPE::AAAA), (RCODE::NoError, vec![]));
        assert_eq!(ask(dns, "example.com", TYPE::A), (RCODE::NameError, vec![]));
        assert_eq!(dns.answer(b"\x00\x01\x02"), None);
    }

    #[test]
    fn shared_names_take_turns_and_outside_ones_keep_their_address() {
        let dns = &mut resolver();
        let names = ["web", "web", "a.real.test", "b.real.test", "A.real.test"];
        let answers = names.map(|name| ask(dns, name, TYPE::A).1);
        assert_eq!(answers, [vec![4, 5], vec![5, 4], vec![1], vec![2], vec![1]]);
        assert_eq!(dns.outside_name(FIRST), Some("a.real.test"));
        assert_eq!(dns.outside_name(Ipv4Addr::new(198, 18, 0, 3)), None);
    }

    #[test]
    fn notes_a_failure_once_unless_it_is_expected() {
        let dns = &mut resolver();
        for name in ["api", "gone", "gone.corp.test", "ads.real.test"] {
            assert_eq!(ask(dns, name, TYPE::A).0, RCODE::NameError);
        }
        assert_eq!(dns.unknown, ["gone".to_owned()].into());
    }
}
