//! PostgreSQL, with simple and extended queries.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::{Buf, BytesMut};
use forkspec_model::traffic::WhyUnread;
use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{Bind, Close, Describe, Execute, Parse};
use pgwire::messages::response::{CommandComplete, ErrorResponse};
use pgwire::messages::simplequery::Query;
use pgwire::messages::{DecodeContext, Message};
use serde::{Deserialize, Serialize};

use super::common::{Protocol, Reading, STATEMENTS, Side};
use super::common::{check_pending, garbled, query, unknown_statement};
use super::inbox::Inbox;
use super::postgres_values;
use crate::log::{Id, Sink};
use crate::text::{LONG, shorten};

/// A message's type and length.
const HEADER: usize = 5;
/// How much of one is read.
const WANTED: usize = 1 << 20;
const CLIENT_TYPES: &[u8] = b"QPBEDCSHXFpdcf";
const SERVER_TYPES: &[u8] = b"RKSZTDCENAItns123GHWdcVv";
/// What a connection's first message begins with, after its length.
const PROTOCOL_3: [u8; 2] = [0, 3];
const SPECIAL_REQUEST: [u8; 2] = [0x04, 0xd2];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Session {
    /// By name. The unnamed one has an empty name.
    statements: BTreeMap<String, Statement>,
    #[serde(skip)]
    phase: Phase,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Statement {
    text: String,
    types: Vec<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Phase {
    /// The client's next message has no type.
    Opening,
    /// The server's next byte says whether it encrypts.
    Asked,
    LoggingIn,
    #[default]
    Ready,
}

/// What the server has yet to answer.
enum Pending {
    Simple(Id),
    /// Its text, and when it was sent. It is a call of its own only if it fails.
    Parse(String, Duration),
    Describe(String),
    Execute(Id),
    Sync,
}

pub fn opened(bytes: &[u8]) -> Option<Session> {
    let is_first = matches!(bytes, [0, 0, _, _, a, b, ..] if [PROTOCOL_3, SPECIAL_REQUEST].contains(&[*a, *b]));
    is_first.then(|| Session { phase: Phase::Opening, ..Session::default() })
}

/// Each message in it has a client's type, and ends where another begins.
pub fn begins_request(mut bytes: &[u8]) -> bool {
    let is_query = matches!(bytes, [b'Q' | b'P' | b'B', ..]);
    while let Some((kind, length @ HEADER..=0x0fff_ffff)) = header(bytes) {
        match bytes.get(length..) {
            _ if !CLIENT_TYPES.contains(&kind) => break,
            Some([]) => return true,
            Some(rest) => bytes = rest,
            None => return is_query,
        }
    }
    false
}

fn header(bytes: &[u8]) -> Option<(u8, usize)> {
    let [kind, length @ ..] = *bytes.first_chunk::<HEADER>()?;
    Some((kind, u32::from_be_bytes(length) as usize + 1))
}

#[derive(Default)]
pub struct Postgres {
    session: Session,
    inboxes: [Inbox; 2],
    /// By name: each one's text and parameters.
    portals: BTreeMap<String, (String, Vec<Option<String>>)>,
    pending: VecDeque<Pending>,
    /// How many rows the first of those has had.
    rows: u64,
    /// The last that was answered since the server was ready. Its commit may yet fail.
    last: Option<Id>,
}

impl Protocol for Postgres {
    fn read(&mut self, side: Side, bytes: &[u8], sink: &mut Sink) -> Reading {
        self.inboxes[side as usize].add(bytes);
        while self.open(side)? {
            let inbox = &mut self.inboxes[side as usize];
            let Some((kind, length)) = header(inbox.held()) else { break };
            let (types, read) = match side {
                Side::Client => (CLIENT_TYPES, &b"QPBEDC"[..]),
                Side::Server => (SERVER_TYPES, &b"CEt"[..]),
            };
            if !types.contains(&kind) || length < HEADER {
                return Err(WhyUnread::Garbled);
            }
            let wanted = if read.contains(&kind) { WANTED } else { HEADER };
            let Some(mut body) = inbox.take(length, wanted) else { break };
            body.advance(HEADER);
            if length > WANTED {
                close_cut(kind, &mut body);
            }
            match side {
                Side::Client => self.asked(kind, body, sink)?,
                Side::Server => self.answered(kind, body, sink)?,
            }
        }
        check_pending(self.pending.len())
    }

    fn close(&mut self, _: &mut Sink) -> Vec<Id> {
        self.pending.drain(..).filter_map(|it| it.id()).collect()
    }
}

impl Pending {
    fn id(&self) -> Option<Id> {
        if let Self::Simple(id) | Self::Execute(id) = self { Some(*id) } else { None }
    }

    /// Whether the server says that it is ready once it has answered this.
    fn ends_batch(&self) -> bool {
        matches!(self, Self::Simple(_) | Self::Sync)
    }
}

/// Makes the beginning of a long message a whole one, with no parameters.
fn close_cut(kind: u8, body: &mut BytesMut) {
    if kind == b'B' {
        let names = memchr::memchr_iter(0, body).nth(1);
        body.truncate(names.unwrap_or(0));
    }
    body.extend_from_slice(&[0; 8]);
}

fn decode<M: Message>(mut body: BytesMut) -> Reading<M> {
    let length = body.len() + HEADER - 1;
    M::decode_body(&mut body, length, &DecodeContext::default()).map_err(garbled)
}

impl Postgres {
    pub fn new(session: Session) -> Self {
        Self { session, ..Self::default() }
    }

    pub fn session(&self) -> Session {
        Session { phase: Phase::Ready, ..self.session.clone() }
    }

    /// Gets past the first bytes, which have no type. Says whether typed messages follow.
    fn open(&mut self, side: Side) -> Reading<bool> {
        let (phase, inbox) = (&mut self.session.phase, &mut self.inboxes[side as usize]);
        match (*phase, side, inbox.held()) {
            (Phase::Opening, Side::Client, &[a, b, c, d, e, f, ..]) => {
                inbox.take(u32::from_be_bytes([a, b, c, d]) as usize, 0);
                *phase = if [e, f] == PROTOCOL_3 { Phase::LoggingIn } else { Phase::Asked };
            }
            (Phase::Asked, Side::Server, [b'N', ..]) => {
                inbox.take(1, 0);
                *phase = Phase::Opening;
            }
            (Phase::Asked, Side::Server, [b'S' | b'G', ..]) => return Err(WhyUnread::EncryptedSql),
            (Phase::Opening | Phase::Asked, _, held) if held.len() > LONG => {
                return Err(WhyUnread::Garbled);
            }
            _ => {}
        }
        Ok(matches!(phase, Phase::LoggingIn | Phase::Ready))
    }

    fn asked(&mut self, kind: u8, body: BytesMut, sink: &mut Sink) -> Reading {
        let statements = &mut self.session.statements;
        match kind {
            b'Q' => {
                let text = shorten(decode::<Query>(body)?.query.as_bytes(), LONG);
                self.pending.push_back(Pending::Simple(sink.begin(query(text, Vec::new()))));
            }
            b'P' => {
                let Parse { name, query, type_oids: types, .. } = decode(body)?;
                let text = shorten(query.as_bytes(), LONG);
                self.pending.push_back(Pending::Parse(text.clone(), sink.at));
                if statements.len() >= STATEMENTS {
                    statements.pop_first();
                }
                statements.insert(name.unwrap_or_default(), Statement { text, types });
            }
            b'B' => {
                let bind: Bind = decode(body)?;
                let statement = statements.get(bind.statement_name.as_deref().unwrap_or_default());
                let params = postgres_values::params(&bind, statement.map_or(&[], |it| &it.types));
                let text = statement.map_or_else(|| unknown_statement(sink), |it| it.text.clone());
                if self.portals.len() >= STATEMENTS {
                    self.portals.pop_first();
                }
                self.portals.insert(bind.portal_name.unwrap_or_default(), (text, params));
            }
            b'E' => {
                let portal = self.portals.get(&decode::<Execute>(body)?.name.unwrap_or_default());
                let (text, params) =
                    portal.cloned().unwrap_or_else(|| (unknown_statement(sink), Vec::new()));
                self.pending.push_back(Pending::Execute(sink.begin(query(text, params))));
            }
            b'D' => {
                if let Describe { target_type: b'S', name, .. } = decode(body)? {
                    self.pending.push_back(Pending::Describe(name.unwrap_or_default()));
                }
            }
            b'C' => {
                if let Close { target_type: b'S', name, .. } = decode(body)? {
                    statements.remove(&name.unwrap_or_default());
                }
            }
            b'S' | b'F' => self.pending.push_back(Pending::Sync),
            _ => {}
        }
        Ok(())
    }

    fn answered(&mut self, kind: u8, body: BytesMut, sink: &mut Sink) -> Reading {
        // A server that takes a COPY ignores a Sync.
        while b"1tDCsI".contains(&kind) && matches!(self.pending.front(), Some(Pending::Sync)) {
            self.pending.pop_front();
        }
        match (kind, self.pending.front()) {
            (b'D', _) => self.rows += 1,
            (b'1', Some(Pending::Parse(..))) => drop(self.pending.pop_front()),
            (b't', Some(Pending::Describe(name))) => {
                if let Some(statement) = self.session.statements.get_mut(name) {
                    statement.types = decode::<ParameterDescription>(body)?.types;
                }
                self.pending.pop_front();
            }
            (b'C' | b's' | b'I', Some(&(Pending::Simple(id) | Pending::Execute(id)))) => {
                let tag =
                    if kind == b'C' { decode::<CommandComplete>(body)?.tag } else { "".into() };
                let counted = tag.rsplit(' ').next().and_then(|count| count.parse().ok());
                let seen = Some(std::mem::take(&mut self.rows)).filter(|rows| *rows > 0);
                seen.or(counted).inspect(|rows| sink.add_rows(id, *rows));
                if !self.pending[0].ends_batch() {
                    sink.end(id, None);
                    self.last = self.pending.pop_front().and_then(|it| it.id());
                }
            }
            (b'E', _) => self.failed(postgres_values::error(&decode::<ErrorResponse>(body)?), sink),
            (b'Z', _) if self.session.phase == Phase::LoggingIn => {
                self.session.phase = Phase::Ready
            }
            (b'Z', _) => {
                let end = self.pending.iter().position(Pending::ends_batch).map_or(0, |at| at + 1);
                self.pending
                    .drain(..end)
                    .filter_map(|it| it.id())
                    .for_each(|id| sink.end(id, None));
                (self.rows, self.last) = (0, None);
            }
            _ => {}
        }
        Ok(())
    }

    /// The server skips the rest of the batch.
    fn failed(&mut self, error: String, sink: &mut Sink) {
        if self.session.phase == Phase::LoggingIn {
            return sink.refused(error);
        }
        let batch = self.pending.iter().position(Pending::ends_batch).unwrap_or(self.pending.len());
        let skipped = Vec::from_iter(self.pending.drain(..batch));
        let mut calls = skipped.iter().filter_map(Pending::id);
        let id = match (calls.next(), skipped.first()) {
            (None, Some(Pending::Parse(text, at))) => {
                let (log, link) = (&mut *sink.log, sink.link);
                Some(Sink { log, link, at: *at }.begin(query(text.clone(), Vec::new())))
            }
            (None, _) => self.pending.front().and_then(Pending::id).or(self.last),
            (first, _) => first,
        };
        id.inspect(|id| sink.end(*id, Some(error)));
        calls.for_each(|id| sink.end(id, None));
    }
}
