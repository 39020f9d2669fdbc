//! Answers for the names in the fork. No query goes anywhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use forkspec_agent::names::specificity;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

/// Names can change within a fork, and asking again costs next to nothing.
const TTL_SECS: u32 = 1;
const KEPT_UNKNOWN: usize = 100;

#[derive(Default)]
pub struct Resolver {
    pub hosts: BTreeMap<String, Ipv4Addr>,
    /// Names whose address was asked for in vain.
    pub unknown: BTreeSet<String>,
}

impl Resolver {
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
        let known = self
            .hosts
            .iter()
            .filter_map(|(host, &address)| Some((specificity(host, &name)?, address)));
        match known.max() {
            Some((_, address)) if matches!(question.qtype, QTYPE::TYPE(TYPE::A) | QTYPE::ANY) => {
                let data = RData::A(address.into());
                reply.answers.push(ResourceRecord::new(
                    question.qname.clone(),
                    CLASS::IN,
                    TTL_SECS,
                    data,
                ));
            }
            // An empty answer. To musl, NXDOMAIN for AAAA would mean that the name has no address.
            Some(_) => {}
            None => {
                *reply.rcode_mut() = RCODE::NameError;
                let for_address = matches!(question.qtype, QTYPE::TYPE(TYPE::A | TYPE::AAAA));
                if for_address && name != "localhost" && self.unknown.len() < KEPT_UNKNOWN {
                    self.unknown.insert(name);
                }
            }
        }
        reply.build_bytes_vec().ok()
    }
}

#[cfg(test)]
mod tests {
    use simple_dns::{Name, Question};

    use super::*;

    fn ask(name: &str, kind: TYPE) -> (RCODE, Vec<RData<'static>>) {
        let mut query = Packet::new_query(7);
        let name = Name::new_unchecked(name);
        query.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
        let hosts = BTreeMap::from([("my_db".to_owned(), Ipv4Addr::new(172, 18, 0, 3))]);
        let bytes = Resolver { hosts, ..Resolver::default() }
            .answer(&query.build_bytes_vec().unwrap())
            .unwrap();
        let reply = Packet::parse(&bytes).unwrap();
        assert_eq!(reply.id(), 7);
        (reply.rcode(), reply.answers.into_iter().map(|answer| answer.rdata.into_owned()).collect())
    }

    #[test]
    fn tells_a_missing_record_from_a_missing_name() {
        let address = RData::A(Ipv4Addr::new(172, 18, 0, 3).into());
        assert_eq!(ask("My_DB", TYPE::A), (RCODE::NoError, vec![address]));
        assert_eq!(ask("my_db", TYPE::AAAA), (RCODE::NoError, vec![]));
        assert_eq!(ask("example.com", TYPE::A), (RCODE::NameError, vec![]));
        assert_eq!(Resolver::default().answer(b"\x00\x01\x02"), None);
    }
}
