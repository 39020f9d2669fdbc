//! The exchanges that have been read, and what could not be.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use forkspec_model::traffic::{Call, Exchange, Traffic, Unread, WhyUnread};
use serde::{Deserialize, Serialize};

use crate::fault::is_fault;

/// Past this the oldest go, but for some that failed.
const EXCHANGES: usize = 10_000;
const OLD_FAULTS: usize = 100;
const UNREAD: usize = 1000;
const CREDENTIALS: usize = 1000;

/// The bridge, or with a number the loopback of that container.
pub type Network = Option<usize>;
pub type Mark = u32;
pub type Id = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub network: Network,
    pub client: SocketAddr,
    pub server: SocketAddr,
}

/// Who is at an address.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Party {
    Test,
    /// What it is sent is seen again where it is passed on, or else by a fake.
    Gateway,
    Named(String),
}

/// A header that may hold one. Headers aren't kept, but their values turn up in what is.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Credential {
    pub name: String,
    pub value: String,
    pub is_sent: bool,
}

/// What helps to tell which request a call was made for.
#[derive(Debug, Clone, Default)]
pub struct Clues {
    /// The id that tracing hands from one request to the next.
    pub trace: Option<String>,
    /// Whom the gateway has passed it on for.
    pub forwarded_for: Option<IpAddr>,
    /// For an answer whose end will never be seen, such as an event stream's.
    pub awaited_until: Option<Duration>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub call: Call,
    pub error: Option<String>,
    pub clues: Clues,
    pub began: Duration,
    pub ended: Option<Duration>,
    id: Id,
    link: Link,
    mark: Mark,
}

/// Some traffic that is yet to be arranged.
#[derive(Default)]
pub struct Found {
    pub traffic: Traffic,
    /// One for each exchange: its clues, and the time up to which it may cause others.
    pub(crate) clues: Vec<(Option<String>, f64)>,
}

#[derive(Default)]
pub struct Log {
    mark: Mark,
    next: Id,
    entries: VecDeque<Entry>,
    old_faults: Vec<Entry>,
    /// The client's port is 0.
    unread: BTreeMap<(Mark, Network, SocketAddr, SocketAddr, WhyUnread), u64>,
    /// Each with the last mark after which it holds.
    gaps: BTreeMap<&'static str, Mark>,
    pub credentials: BTreeSet<Credential>,
}

impl Log {
    pub fn mark(&mut self) -> Mark {
        self.mark += 1;
        self.mark
    }

    pub fn clear(&mut self) {
        *self = Self { mark: self.mark, next: self.next, ..Self::default() };
    }

    pub fn gap(&mut self, why: &'static str) {
        self.gaps.insert(why, self.mark);
    }

    /// What has not ended by now will not be seen to.
    pub fn abandon(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| entry.ended.is_none()) {
            entry.clues.awaited_until.get_or_insert(entry.began);
        }
    }

    pub fn count(&self) -> Id {
        self.next
    }

    /// Times count from `origin`. What the test itself asks of a database is an op, and left out.
    pub fn since(
        &self,
        mark: Mark,
        origin: Duration,
        who: &dyn Fn(Network, SocketAddr) -> Party,
    ) -> Found {
        let ends = |network, client: SocketAddr, server, forwarded_for: Option<IpAddr>| {
            let name = |party| if let Party::Named(name) = party { Some(name) } else { None };
            let sender = |network, address| name(who(network, SocketAddr::new(address, 0)));
            let from = sender(network, client.ip()).or_else(|| sender(None, forwarded_for?));
            match who(network, server) {
                Party::Gateway => None,
                to => Some((from, name(to).unwrap_or("(the test)".into()))),
            }
        };
        let ms = |to: Duration, from| to.saturating_sub(from).as_micros() as f64 / 1000.0;
        let mut entries = Vec::from_iter(self.old_faults.iter().chain(&self.entries));
        entries.retain(|entry| entry.mark >= mark);
        entries.sort_by_key(|entry| entry.began);
        let mut found = Found::default();
        for Entry { call, error, clues, began, ended, link, .. } in entries {
            let ends = ends(link.network, link.client, link.server, clues.forwarded_for);
            let is_stored = matches!(call, Call::Sql { .. } | Call::Redis { .. });
            let Some((from, to)) = ends.filter(|(from, _)| from.is_some() || !is_stored) else {
                continue;
            };
            let until = clues.awaited_until.or(*ended).map_or(f64::INFINITY, |at| ms(at, origin));
            found.clues.push((clues.trace.clone(), until));
            found.traffic.exchanges.push(Exchange {
                id: found.clues.len() as u32,
                op: None,
                is_op: false,
                parent: None,
                like: None,
                is_fault: is_fault(call, error.as_deref(), from.is_none()),
                from,
                to,
                start_ms: ms(*began, origin),
                duration_ms: ended.map(|at| ms(at, *began)),
                error: error.clone(),
                call: call.clone(),
            });
        }
        let mut unread = BTreeMap::<_, u64>::new();
        for (&(own, network, client, server, why), bytes) in &self.unread {
            let is_stored = matches!(why, WhyUnread::EncryptedSql | WhyUnread::CompressedSql);
            let ends = ends(network, client, server, None).filter(|_| own >= mark);
            if let Some((from, to)) = ends.filter(|(from, _)| from.is_some() || !is_stored) {
                *unread.entry((from, to, server.port(), why)).or_default() += bytes;
            }
        }
        let counted = |((from, to, port, why), bytes)| Unread { from, to, port, why, bytes };
        found.traffic.unread = unread.into_iter().map(counted).collect();
        let gaps = self.gaps.iter().filter(|(_, last)| **last >= mark);
        found.traffic.gaps = gaps.map(|(why, _)| (*why).into()).collect();
        found
    }
}

impl Found {
    /// The requests whose answers have neither ended nor turned out to be endless.
    pub fn unanswered(&self) -> impl Iterator<Item = &Exchange> {
        let all = self.traffic.exchanges.iter().zip(&self.clues);
        let open = all.filter(|(_, (_, until))| until.is_infinite()).map(|(it, _)| it);
        open.filter(|it| matches!(it.call, Call::Http { .. }))
    }
}

/// The log, as the protocol of one connection writes to it at one moment.
pub struct Sink<'a> {
    pub log: &'a mut Log,
    pub link: Link,
    pub at: Duration,
}

impl Sink<'_> {
    pub fn begin(&mut self, call: Call) -> Id {
        let Self { log, link, at } = self;
        if log.entries.len() >= EXCHANGES
            && let Some(oldest) = log.entries.pop_front()
        {
            log.gaps.insert("only the last 10,000 calls were kept", oldest.mark);
            if is_fault(&oldest.call, oldest.error.as_deref(), true)
                && log.old_faults.len() < OLD_FAULTS
            {
                log.old_faults.push(oldest);
            }
        }
        let (id, clues) = (log.next, Clues::default());
        let (began, link, mark) = (*at, *link, log.mark);
        log.entries.push_back(Entry {
            call,
            error: None,
            clues,
            began,
            ended: None,
            id,
            link,
            mark,
        });
        log.next = id.wrapping_add(1);
        id
    }

    /// Nothing if it is no longer kept.
    pub fn entry(&mut self, id: Id) -> Option<&mut Entry> {
        let first = self.log.entries.front()?.id;
        self.log.entries.get_mut(id.wrapping_sub(first) as usize)
    }

    /// Its first error stays.
    pub fn end(&mut self, id: Id, error: Option<String>) {
        let at = self.at;
        if let Some(entry) = self.entry(id) {
            (entry.ended, entry.error) = (Some(at), entry.error.take().or(error));
        }
    }

    pub fn add_rows(&mut self, id: Id, more: u64) {
        if let Some(Entry { call: Call::Sql { rows, .. }, .. }) = self.entry(id) {
            *rows = Some(rows.unwrap_or(0).saturating_add(more.try_into().unwrap_or(u32::MAX)));
        }
    }

    pub fn refused(&mut self, why: String) {
        let id = self.begin(Call::Connect { port: self.link.server.port() });
        self.end(id, Some(why));
    }

    pub fn unread(&mut self, why: WhyUnread, bytes: usize) {
        let Link { network, client, server } = self.link;
        let key = (self.log.mark, network, SocketAddr::new(client.ip(), 0), server, why);
        if self.log.unread.len() < UNREAD || self.log.unread.contains_key(&key) {
            *self.log.unread.entry(key).or_default() += bytes as u64;
        } else if why.hides_calls() {
            self.log.gap("unread traffic was counted for only 1,000 ports");
        }
    }

    pub fn credential(&mut self, credential: Credential) {
        if self.log.credentials.len() < CREDENTIALS {
            self.log.credentials.insert(credential);
        }
    }
}
