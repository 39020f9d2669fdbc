//! What every protocol does, and needs for that.

use forkspec_model::traffic::{Call, WhyUnread};

use crate::log::{Id, Sink};

/// How many calls may wait for their answers on one connection.
const PENDING: usize = 100_000;
/// How many prepared statements of one connection are remembered.
pub const STATEMENTS: usize = 2000;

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
}

/// For what a library has refused.
pub fn garbled<E>(_: E) -> WhyUnread {
    WhyUnread::Garbled
}

pub fn check_pending(count: usize) -> Reading {
    if count > PENDING { Err(WhyUnread::Garbled) } else { Ok(()) }
}

pub fn query(query: String, params: Vec<Option<String>>) -> Call {
    Call::Sql { query, params, rows: None }
}

/// The text of a statement whose preparation was not seen, or is no longer remembered.
pub fn unknown_statement(sink: &mut Sink) -> String {
    sink.log.gap("the text of a prepared statement is not known");
    "(a statement that was prepared earlier)".into()
}
