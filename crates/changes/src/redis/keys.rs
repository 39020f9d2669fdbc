//! Reads every key of every database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use forkspec_sandbox::Process;
use redis_protocol::resp2::types::OwnedFrame::{
    self, Array, BulkString, Error, Integer, SimpleString,
};

use super::connection::{Command, Connection};
use crate::cell;
use crate::limits::{KEY_MEMBERS, REDIS_KEYS, STRING_BYTES};
use crate::server::Server;

/// For each type, the command for its size, and that for its value with the key in second place.
const COMMANDS: [(&str, &str, &str); 7] = [
    ("string", "STRLEN", "GET"),
    ("hash", "HLEN", "HGETALL"),
    ("list", "LLEN", "LRANGE 0 -1"),
    ("set", "SCARD", "SMEMBERS"),
    ("zset", "ZCARD", "ZRANGE 0 -1 WITHSCORES"),
    ("stream", "XLEN", "XRANGE - +"),
    ("ReJSON-RL", "EXISTS", "JSON.GET"),
];
const ANY_TYPE: (&str, &str, &str) = ("", "EXISTS", "DUMP");
const BATCH: usize = 500;

/// By number. An empty one is missing.
pub type Databases = BTreeMap<String, Result<Keys, String>>;
pub type Keys = BTreeMap<Vec<u8>, Key>;

pub struct Key {
    pub kind: String,
    pub content: Result<Content, String>,
    pub expires_in_ms: Option<u64>,
    /// Unknown before Redis 7.
    pub expires_at: Option<i64>,
}

/// All of it is in [cells](cell).
#[derive(PartialEq)]
pub enum Content {
    Single(String),
    /// A list in its order, or a set sorted.
    Members(Vec<String>),
    /// A hash's fields or a sorted set's members, or `ID field` for each field in a stream.
    Named(BTreeMap<String, String>),
}

pub fn read(server: &Server, all: &[&Process], deadline: Instant) -> Result<Databases, String> {
    let mut connection = Connection::open(server, all, deadline)?;
    let info = String::from_utf8_lossy(&bytes(checked(connection.ask(&["INFO", "keyspace"])?)?))
        .into_owned();
    let numbers = info.lines().filter_map(|line| Some(line.strip_prefix("db")?.split_once(':')?.0));
    Ok(numbers.map(|number| (number.into(), database(&mut connection, number))).collect())
}

fn database(connection: &mut Connection, number: &str) -> Result<Keys, String> {
    checked(connection.ask(&["SELECT", number])?)?;
    let (mut names, mut cursor) = (BTreeSet::new(), String::from("0"));
    loop {
        let mut page = items(checked(connection.ask(&["SCAN", &cursor, "COUNT", "5000"])?)?);
        cursor = String::from_utf8_lossy(&page.next().map(bytes).unwrap_or_default()).into();
        names.extend(page.flat_map(items).map(bytes));
        if names.len() > REDIS_KEYS {
            return Err(format!("it has over {REDIS_KEYS} keys"));
        }
        if cursor == "0" {
            break;
        }
    }
    let mut keys = Keys::new();
    for batch in Vec::from_iter(names).chunks(BATCH) {
        let found = batch.iter().cloned().zip(read_batch(connection, batch)?);
        // It may have gone since the scan.
        keys.extend(found.filter(|(_, key)| key.kind != "none"));
    }
    Ok(keys)
}

fn read_batch(connection: &mut Connection, names: &[Vec<u8>]) -> Result<Vec<Key>, String> {
    let mut ask_each = |line: &dyn Fn(usize) -> &'static str| {
        let commands = names.iter().enumerate().map(|(at, name)| command(line(at), name));
        connection.ask_all(commands.collect())
    };
    let kinds = ask_each(&|_| "TYPE")?.into_iter().map(bytes);
    let kinds = Vec::from_iter(kinds.map(|kind| String::from_utf8_lossy(&kind).into_owned()));
    let commands =
        |at: usize| COMMANDS.into_iter().find(|it| it.0 == kinds[at]).unwrap_or(ANY_TYPE);
    let (lives, ends) = (ask_each(&|_| "PTTL")?, ask_each(&|_| "PEXPIRETIME")?);
    let sizes = ask_each(&|at| commands(at).1)?;
    let excess = |at: usize| {
        let (most, unit) =
            if kinds[at] == "string" { (STRING_BYTES, "bytes") } else { (KEY_MEMBERS, "members") };
        (integer(&sizes[at])? > most).then(|| format!("it has over {most} {unit}"))
    };
    let values = ask_each(&|at| if excess(at).is_some() { "EXISTS" } else { commands(at).2 })?;
    let key = |(at, value): (usize, OwnedFrame)| Key {
        content: excess(at).map_or_else(|| checked(value).map(|it| content(&kinds[at], it)), Err),
        kind: kinds[at].clone(),
        expires_in_ms: integer(&lives[at]).and_then(|ms| ms.try_into().ok()),
        expires_at: integer(&ends[at]),
    };
    Ok(values.into_iter().enumerate().map(key).collect())
}

fn command<'a>(line: &'a str, key: &'a [u8]) -> Command<'a> {
    let mut words = Vec::from_iter(line.split(' ').map(str::as_bytes));
    words.insert(1, key);
    words
}

fn content(kind: &str, value: OwnedFrame) -> Content {
    let fields = |prefix: Vec<u8>, all: OwnedFrame| {
        let mut all = items(all).map(bytes);
        let pairs = std::iter::from_fn(move || all.next().zip(all.next()));
        pairs.map(move |(name, value)| (cell::of(&[&prefix[..], &name].concat()), cell::of(&value)))
    };
    let entry = |entry: OwnedFrame| {
        let mut parts = items(entry);
        let id = parts.next().map(bytes).unwrap_or_default();
        fields([&id[..], b" "].concat(), parts.next().unwrap_or(OwnedFrame::Null))
    };
    let cells = |all| items(all).map(|member| cell::of(&bytes(member)));
    match kind {
        "hash" | "zset" => Content::Named(fields(Vec::new(), value).collect()),
        "stream" => Content::Named(items(value).flat_map(entry).collect()),
        "list" => Content::Members(cells(value).collect()),
        "set" => Content::Members(BTreeSet::from_iter(cells(value)).into_iter().collect()),
        _ => Content::Single(cell::of(&bytes(value))),
    }
}

fn checked(reply: OwnedFrame) -> Result<OwnedFrame, String> {
    if let Error(why) = reply { Err(why) } else { Ok(reply) }
}

fn bytes(reply: OwnedFrame) -> Vec<u8> {
    if let BulkString(bytes) | SimpleString(bytes) = reply { bytes } else { Vec::new() }
}

fn integer(reply: &OwnedFrame) -> Option<i64> {
    if let Integer(number) = reply { Some(*number) } else { None }
}

fn items(reply: OwnedFrame) -> std::vec::IntoIter<OwnedFrame> {
    if let Array(items) = reply { items } else { Vec::new() }.into_iter()
}
