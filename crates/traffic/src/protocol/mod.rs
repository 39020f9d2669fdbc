//! The protocols that are read, and how each is recognised.

mod body;
mod http;
mod inbox;
mod mysql;
mod mysql_values;
mod postgres;
mod postgres_values;
mod redis;
mod resp;

use forkspec_model::traffic::{Call, WhyUnread};
use serde::{Deserialize, Serialize};

use crate::log::{Id, Sink};

/// How many calls may wait for their answers on one connection.
const PENDING: usize = 100_000;
/// How many prepared statements of one connection are remembered.
const STATEMENTS: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Client { Self::Server } else { Self::Client }
    }
}

/// An error says why the rest of the connection can't be read.
pub type Reading<T = ()> = Result<T, WhyUnread>;

pub trait Protocol: Send {
    /// Takes the next bytes of one side, cut anywhere.
    fn read(&mut self, side: Side, bytes: &[u8], sink: &mut Sink) -> Reading;
    /// Nothing more will be read. Gives the calls that still wait for an answer.
    fn close(&mut self, sink: &mut Sink) -> Vec<Id>;
    fn known(&self) -> Known;
}

/// What holds for a connection between any two of its calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Known {
    Http,
    Postgres(postgres::Session),
    Mysql(mysql::Session),
    Redis(redis::Session),
    Unread(WhyUnread),
}

impl Known {
    pub fn start(self) -> Reading<Box<dyn Protocol>> {
        Ok(match self {
            Self::Http => Box::new(http::Http::default()),
            Self::Postgres(session) => Box::new(postgres::Postgres::new(session)),
            Self::Mysql(session) => Box::new(mysql::Mysql::new(session)),
            Self::Redis(session) => Box::new(redis::Redis::new(session)),
            Self::Unread(why) => return Err(why),
        })
    }

    /// Whether a client's packet looks like the beginning of a request.
    pub fn begins_request(&self, bytes: &[u8]) -> bool {
        match self {
            Self::Http => http::begins_request(bytes),
            Self::Postgres(_) => postgres::begins_request(bytes),
            Self::Mysql(_) => mysql::begins_request(bytes),
            Self::Redis(_) => redis::begins_request(bytes),
            Self::Unread(WhyUnread::Encrypted) => matches!(bytes, [0x14..=0x17, 3, 0..=4, ..]),
            Self::Unread(WhyUnread::Http2) => bytes.starts_with(b"PRI * HT"),
            Self::Unread(_) => false,
        }
    }
}

/// The protocol in which a packet from the middle of a connection asks for something.
pub fn of_request(bytes: &[u8]) -> Option<Known> {
    let all = [
        Known::Unread(WhyUnread::Http2),
        Known::Http,
        Known::Postgres(Default::default()),
        Known::Mysql(Default::default()),
        Known::Redis(Default::default()),
        Known::Unread(WhyUnread::Encrypted),
    ];
    all.into_iter().find(|known| known.begins_request(bytes))
}

/// The protocol of a connection on which these bytes are the first.
pub fn opened_by(side: Side, bytes: &[u8]) -> Option<Known> {
    match side {
        Side::Server => mysql::greeted(bytes).map(Known::Mysql),
        Side::Client => postgres::opened(bytes).map(Known::Postgres).or_else(|| {
            of_request(bytes).filter(|it| !matches!(it, Known::Postgres(_) | Known::Mysql(_)))
        }),
    }
}

/// For what a library has refused.
fn garbled<E>(_: E) -> WhyUnread {
    WhyUnread::Garbled
}

fn check_pending(count: usize) -> Reading {
    if count > PENDING { Err(WhyUnread::Garbled) } else { Ok(()) }
}

fn query(query: String, params: Vec<Option<String>>) -> Call {
    Call::Sql { query, params, rows: None }
}

/// The text of a statement whose preparation was not seen, or is no longer remembered.
fn unknown_statement(sink: &mut Sink) -> String {
    sink.log.gap("the text of a prepared statement is not known");
    "(a statement that was prepared earlier)".into()
}
