//! The protocols that are read, and how each is recognised.

mod body;
mod common;
mod http;
mod inbox;
mod mysql;
mod mysql_values;
mod postgres;
mod postgres_values;
mod redis;
mod resp;

use forkspec_model::traffic::WhyUnread;
use serde::{Deserialize, Serialize};

use self::common::Reading;
pub use self::common::{Protocol, Side};

/// What holds for a connection between any two of its calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Known {
    Http,
    Postgres(postgres::Session),
    Mysql(mysql::Session),
    Redis(redis::Session),
    Unread(WhyUnread),
}

pub enum Decoder {
    Http(http::Http),
    Postgres(postgres::Postgres),
    Mysql(mysql::Mysql),
    Redis(redis::Redis),
}

impl Decoder {
    pub fn protocol(&mut self) -> &mut dyn Protocol {
        match self {
            Self::Http(it) => it,
            Self::Postgres(it) => it,
            Self::Mysql(it) => it,
            Self::Redis(it) => it,
        }
    }

    pub fn known(&self) -> Known {
        match self {
            Self::Http(_) => Known::Http,
            Self::Postgres(it) => Known::Postgres(it.session()),
            Self::Mysql(it) => Known::Mysql(it.session()),
            Self::Redis(it) => Known::Redis(it.session()),
        }
    }
}

impl Known {
    pub fn start(self) -> Reading<Decoder> {
        Ok(match self {
            Self::Http => Decoder::Http(http::Http::default()),
            Self::Postgres(session) => Decoder::Postgres(postgres::Postgres::new(session)),
            Self::Mysql(session) => Decoder::Mysql(mysql::Mysql::new(session)),
            Self::Redis(session) => Decoder::Redis(redis::Redis::new(session)),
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
