//! What the services said to each other during a test.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::event::Text;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Traffic {
    /// In the order in which they began.
    pub exchanges: Vec<Exchange>,
    pub unread: Vec<Unread>,
    /// Each says which limit was reached, and so what is missing.
    pub gaps: Vec<String>,
}

/// A request, a query or a command, with its answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Exchange {
    pub id: u32,
    /// The `seq` of the op that it goes under.
    pub op: Option<u32>,
    /// Whether it is that op's own request, as `ctx.fetch` makes one.
    pub is_op: bool,
    /// The request that its sender was answering, if that can be told.
    pub parent: Option<u32>,
    /// The first of its siblings that differs from it only in values, if that is another.
    pub like: Option<u32>,
    /// Null for the test or its browser.
    pub from: Option<String>,
    pub to: String,
    /// Since the test began.
    pub start_ms: f64,
    /// Null if it had not ended when the test did.
    pub duration_ms: Option<f64>,
    pub error: Option<String>,
    /// Whether it has failed in a way that may explain a failed test.
    pub is_fault: bool,
    #[serde(flatten)]
    pub call: Call,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Call {
    Http {
        method: String,
        url: String,
        request_body: Option<Text>,
        status: Option<u16>,
        response_body: Option<Text>,
    },
    Sql {
        query: String,
        params: Vec<Option<String>>,
        /// How many were returned or changed.
        rows: Option<u32>,
    },
    Redis {
        /// Its name, in capitals, and its arguments.
        command: Vec<String>,
        reply: Option<String>,
        /// How many items the reply has, if it is a list.
        rows: Option<u32>,
    },
    /// A connection that failed before anything was asked on it.
    Connect { port: u16 },
}

/// Bytes that passed, and were only counted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Unread {
    pub from: Option<String>,
    pub to: String,
    pub port: u16,
    pub why: WhyUnread,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub enum WhyUnread {
    Encrypted,
    EncryptedSql,
    CompressedSql,
    Http2,
    /// It is malformed, or its beginning was not seen.
    Garbled,
    WebSocket,
    Udp,
    Unknown,
}

impl WhyUnread {
    /// Whether there may be requests, queries or commands in it.
    pub fn hides_calls(self) -> bool {
        !matches!(self, Self::WebSocket | Self::Udp | Self::Unknown)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Encrypted => "encrypted",
            Self::EncryptedSql => "encrypted SQL",
            Self::CompressedSql => "compressed SQL",
            Self::Http2 => "HTTP/2",
            Self::Garbled => "malformed or cut short",
            Self::WebSocket => "WebSocket",
            Self::Udp => "UDP",
            Self::Unknown => "an unknown protocol",
        }
    }
}

impl Traffic {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { from, to, port, why, bytes } = self;
        write!(f, "{}:{port}  {bytes} bytes not read: {}", route(from, to), why.words())
    }
}

fn route(from: &Option<String>, to: &str) -> String {
    format!("{} → {to}", from.as_deref().unwrap_or("test"))
}

impl Exchange {
    pub fn route(&self) -> String {
        route(&self.from, &self.to)
    }

    /// What was asked, without parameters or a body.
    pub fn question(&self) -> String {
        match &self.call {
            Call::Http { method, url, .. } => format!("{method} {url}"),
            Call::Sql { query, .. } => query.clone(),
            Call::Redis { command, .. } => command.join(" "),
            Call::Connect { port } => format!("connect to port {port}"),
        }
    }

    /// Its status, its number of rows, or its reply.
    pub fn answer(&self) -> Option<String> {
        match &self.call {
            Call::Http { status, .. } => status.map(|status| status.to_string()),
            Call::Sql { rows: Some(1), .. } => Some("1 row".into()),
            Call::Sql { rows, .. } => rows.map(|rows| format!("{rows} rows")),
            Call::Redis { reply, rows, .. } => {
                reply.clone().or(rows.map(|it| format!("list of {it}")))
            }
            Call::Connect { .. } => None,
        }
    }
}
