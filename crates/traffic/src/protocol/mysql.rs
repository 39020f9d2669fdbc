//! MySQL and MariaDB, with text queries and prepared statements.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use forkspec_model::traffic::WhyUnread;
use mysql_common::constants::{CapabilityFlags, Command, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{CommonOkPacket, ErrPacket, OkPacket, OkPacketDeserializer};
use mysql_common::packets::{OkPacketKind, OldEofPacket, ResultSetTerminator, StmtPacket};
use serde::{Deserialize, Serialize};

use super::common::{Protocol, Reading, STATEMENTS, Side};
use super::common::{check_pending, garbled, query, unknown_statement};
use super::inbox::Inbox;
use super::mysql_values::{self, Type};
use crate::log::{Id, Sink};
use crate::text::{LONG, shorten};

/// A packet's length and number.
const HEADER: usize = 4;
/// A packet of this length goes on in the next.
const LONGEST: usize = 0xff_ffff;
/// How much of the client's is read, and of the server's.
const WANTED: [usize; 2] = [1 << 20, 1024];
/// The length of the packet that ends columns or rows, unless the client has asked for a newer one.
const OLD_EOF: usize = 5;
const OK: u8 = 0x00;
const UPLOAD: u8 = 0xfb;
const EOF: u8 = 0xfe;
const ERROR: u8 = 0xff;

const QUIT: u8 = Command::COM_QUIT as u8;
const QUERY: u8 = Command::COM_QUERY as u8;
const PREPARE: u8 = Command::COM_STMT_PREPARE as u8;
const EXECUTE: u8 = Command::COM_STMT_EXECUTE as u8;
const LONG_DATA: u8 = Command::COM_STMT_SEND_LONG_DATA as u8;
const CLOSE: u8 = Command::COM_STMT_CLOSE as u8;
const BULK_EXECUTE: u8 = 0xfa;
/// MariaDB lets a client execute the statement that it has only just sent.
const LATEST: u32 = u32::MAX;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Session {
    /// Those that the client chose, if its login was seen.
    flags: Option<u32>,
    statements: BTreeMap<u32, Statement>,
    #[serde(skip)]
    is_logging_in: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Statement {
    text: String,
    count: u16,
    /// A client sends them only when they change.
    types: Vec<Type>,
}

/// What the server has yet to answer.
enum Pending {
    Call(Id),
    /// Its text, and when it was sent. It is a call of its own only if it fails.
    Prepare(String, Duration),
    Other,
}

/// What the server's next packet is.
#[derive(Clone, Copy, Default)]
enum Expected {
    #[default]
    Answer,
    /// So many are left.
    Columns(u64),
    /// The number that have come, unless the packet that may end the columns is still to come.
    Rows(Option<u64>),
    /// More of an answer that says nothing of interest, as long as the packets count on from this.
    Rest(u8),
}

pub fn greeted(bytes: &[u8]) -> Option<Session> {
    let is_greeting = matches!(bytes, [_, _, 0, 0, 10, b'0'..=b'9', ..]);
    is_greeting.then(|| Session { is_logging_in: true, ..Session::default() })
}

pub fn begins_request(bytes: &[u8]) -> bool {
    let Some((length, 0)) = header(bytes) else { return false };
    match bytes.get(HEADER) {
        Some(&(QUERY | PREPARE | EXECUTE | CLOSE)) if bytes.len() > LONG => true,
        Some(1..=0x1f) => {
            bytes.get(HEADER + length..).is_some_and(|rest| matches!(rest, [] | [_, _, _, 0, ..]))
        }
        _ => false,
    }
}

fn header(bytes: &[u8]) -> Option<(usize, u8)> {
    let [a, b, c, number] = *bytes.first_chunk::<HEADER>()?;
    Some((u32::from_le_bytes([a, b, c, 0]) as usize, number))
}

#[derive(Default)]
pub struct Mysql {
    session: Session,
    inboxes: [Inbox; 2],
    /// For each side, whether its next packet only goes on with the last.
    goes_on: [bool; 2],
    pending: VecDeque<Pending>,
    expected: Expected,
    /// Whether the client is sending a file, whose packets could be taken for commands.
    is_uploading: bool,
    last_prepared: String,
}

impl Protocol for Mysql {
    fn read(&mut self, side: Side, bytes: &[u8], sink: &mut Sink) -> Reading {
        let own = side as usize;
        self.inboxes[own].add(bytes);
        while let Some((length, number)) = header(self.inboxes[own].held()) {
            let taken = self.inboxes[own].take(HEADER + length, HEADER + WANTED[own]);
            let Some(packet) = taken else { break };
            let body = &packet[HEADER..];
            match side {
                _ if std::mem::replace(&mut self.goes_on[own], length == LONGEST) => {}
                _ if self.session.is_logging_in => self.log_in(side, body, sink)?,
                Side::Client if number == 0 && !self.is_uploading => self.asked(body, sink)?,
                Side::Client => {}
                Side::Server => self.answered(body, length, number, sink)?,
            }
        }
        check_pending(self.pending.len())
    }

    fn close(&mut self, _: &mut Sink) -> Vec<Id> {
        let id = |pending| if let Pending::Call(id) = pending { Some(id) } else { None };
        self.pending.drain(..).filter_map(id).collect()
    }
}

/// Only the fields that every server sends are wanted, and a long packet may be cut after them.
fn ok<Kind: OkPacketKind>(body: &[u8]) -> Reading<OkPacket<'_>> {
    let mut rest = ParseBuf(body.get(1..).unwrap_or_default());
    if body.len() > OLD_EOF {
        rest.checked_eat_lenenc_int()
            .and(rest.checked_eat_lenenc_int())
            .ok_or(WhyUnread::Garbled)?;
    }
    let fields = &body[..body.len().min(body.len() - rest.len() + 4)];
    let packet =
        ParseBuf(fields).parse::<OkPacketDeserializer<Kind>>(CapabilityFlags::CLIENT_PROTOCOL_41);
    packet.map(OkPacketDeserializer::into_inner).map_err(garbled)
}

/// Nothing for MariaDB's report of its progress.
fn error(body: &[u8]) -> Reading<Option<String>> {
    let flags = CapabilityFlags::CLIENT_PROTOCOL_41 | CapabilityFlags::CLIENT_PROGRESS_OBSOLETE;
    Ok(match ParseBuf(body).parse(flags).map_err(garbled)? {
        ErrPacket::Error(error) => {
            Some(format!("{} ({})", error.message_str(), error.error_code()))
        }
        ErrPacket::Progress(_) => None,
    })
}

impl Mysql {
    pub fn new(session: Session) -> Self {
        Self { session, ..Self::default() }
    }

    pub fn session(&self) -> Session {
        Session { is_logging_in: false, ..self.session.clone() }
    }

    fn flags(&self) -> Option<CapabilityFlags> {
        self.session.flags.map(CapabilityFlags::from_bits_truncate)
    }

    fn log_in(&mut self, side: Side, body: &[u8], sink: &mut Sink) -> Reading {
        let compressing =
            CapabilityFlags::CLIENT_COMPRESS | CapabilityFlags::CLIENT_ZSTD_COMPRESSION_ALGORITHM;
        match (side, self.flags(), body.first()) {
            (Side::Client, None, _) => {
                self.session.flags = ParseBuf(body).checked_eat_u32_le();
                if self.flags().ok_or(WhyUnread::Garbled)?.contains(CapabilityFlags::CLIENT_SSL) {
                    return Err(WhyUnread::EncryptedSql);
                }
            }
            (Side::Server, Some(flags), Some(&OK)) if flags.intersects(compressing) => {
                return Err(WhyUnread::CompressedSql);
            }
            (Side::Server, Some(_), Some(&OK)) => self.session.is_logging_in = false,
            (Side::Server, _, Some(&ERROR)) => sink.refused(error(body)?.unwrap_or_default()),
            _ => {}
        }
        Ok(())
    }

    fn asked(&mut self, body: &[u8], sink: &mut Sink) -> Reading {
        let (&command, rest) = body.split_first().ok_or(WhyUnread::Garbled)?;
        let has_attributes =
            self.flags().map(|it| it.contains(CapabilityFlags::CLIENT_QUERY_ATTRIBUTES));
        let (mut rest, statements) = (ParseBuf(rest), &mut self.session.statements);
        let pending = match command {
            QUERY => {
                // Without the flags, a text that begins with the bytes of "none" must do.
                if has_attributes.unwrap_or(rest.0.starts_with(&[0, 1])) {
                    mysql_values::skip_attributes(&mut rest).ok_or(WhyUnread::Garbled)?;
                }
                Pending::Call(sink.begin(query(shorten(rest.0, LONG), Vec::new())))
            }
            PREPARE => {
                self.last_prepared = shorten(rest.0, LONG);
                Pending::Prepare(self.last_prepared.clone(), sink.at)
            }
            EXECUTE | BULK_EXECUTE => {
                let id = rest.checked_eat_u32_le().ok_or(WhyUnread::Garbled)?;
                let (text, params) = match statements.get_mut(&id) {
                    Some(Statement { text, count, types }) if command == EXECUTE => {
                        let named = has_attributes == Some(true);
                        (text.clone(), mysql_values::params(rest, *count, types, named))
                    }
                    Some(statement) => (statement.text.clone(), Vec::new()),
                    None if id == LATEST => (self.last_prepared.clone(), Vec::new()),
                    None => (unknown_statement(sink), Vec::new()),
                };
                Pending::Call(sink.begin(query(text, params)))
            }
            CLOSE => {
                rest.checked_eat_u32_le().and_then(|id| statements.remove(&id));
                return Ok(());
            }
            QUIT | LONG_DATA => return Ok(()),
            _ => Pending::Other,
        };
        self.pending.push_back(pending);
        Ok(())
    }

    fn answered(&mut self, body: &[u8], length: usize, number: u8, sink: &mut Sink) -> Reading {
        let (rest, first) = (Expected::Rest(number.wrapping_add(1)), body.first().copied());
        self.is_uploading = false;
        if matches!(self.expected, Expected::Rest(next) if next == number) {
            self.expected = rest;
            return Ok(());
        }
        if first == Some(ERROR) {
            return error(body).map(|error| error.map_or((), |error| self.failed(error, sink)));
        }
        self.expected = match (self.pending.front(), self.expected) {
            (Some(&Pending::Call(id)), Expected::Rows(rows))
                if first == Some(EOF) && length < LONGEST =>
            {
                let is_old = length == OLD_EOF;
                let end =
                    if is_old { ok::<OldEofPacket>(body) } else { ok::<ResultSetTerminator>(body) };
                let status = end?.status_flags();
                match rows {
                    None if is_old
                        && !status.contains(StatusFlags::SERVER_STATUS_CURSOR_EXISTS) =>
                    {
                        Expected::Rows(Some(0))
                    }
                    _ => self.result(id, rows.unwrap_or(0), status, sink),
                }
            }
            (_, Expected::Rows(rows)) => Expected::Rows(Some(rows.unwrap_or(0) + 1)),
            (_, Expected::Columns(..=1)) => Expected::Rows(None),
            (_, Expected::Columns(left)) => Expected::Columns(left - 1),
            (Some(&Pending::Call(id)), _) if first == Some(OK) => {
                let done = ok::<CommonOkPacket>(body)?;
                self.result(id, done.affected_rows(), done.status_flags(), sink)
            }
            (Some(Pending::Call(_)), _) if first == Some(UPLOAD) => {
                self.is_uploading = true;
                Expected::Answer
            }
            (Some(Pending::Call(_)), _) => {
                let mut fields = ParseBuf(body);
                let count = fields.checked_eat_lenenc_int().ok_or(WhyUnread::Garbled)?;
                // MariaDB leaves out the columns that the client has been sent before.
                if fields.0 == [0] { Expected::Rows(None) } else { Expected::Columns(count) }
            }
            _ => {
                if let Some(Pending::Prepare(text, _)) = self.pending.pop_front() {
                    self.prepared(text, ParseBuf(body).parse(()).map_err(garbled)?);
                }
                rest
            }
        };
        Ok(())
    }

    fn prepared(&mut self, text: String, packet: StmtPacket) {
        let statements = &mut self.session.statements;
        if statements.len() >= STATEMENTS {
            statements.pop_first();
        }
        let statement = Statement { text, count: packet.num_params(), types: Vec::new() };
        statements.insert(packet.statement_id(), statement);
    }

    fn result(&mut self, id: Id, rows: u64, status: StatusFlags, sink: &mut Sink) -> Expected {
        sink.add_rows(id, rows);
        if !status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS) {
            sink.end(id, None);
            self.pending.pop_front();
        }
        Expected::Answer
    }

    fn failed(&mut self, error: String, sink: &mut Sink) {
        self.expected = Expected::Answer;
        let id = match self.pending.pop_front() {
            Some(Pending::Call(id)) => id,
            Some(Pending::Prepare(text, at)) => {
                Sink { log: sink.log, link: sink.link, at }.begin(query(text, Vec::new()))
            }
            Some(Pending::Other) | None => return,
        };
        sink.end(id, Some(error));
    }
}
