//! A connection to a Redis server, with the password that its service was given.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;
use std::time::Instant;

use forkspec_sandbox::Process;
use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::encode::encode;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use regex::Regex;

use crate::limits::{OUT_OF_TIME, time_left};
use crate::login::{self, Login};
use crate::server::Server;

/// In a script, a variable of flags or a file of settings.
static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^|--)requirepass[ \t]+(?:"([^"]*)"|'([^']*)'|(\S+))"#).unwrap()
});
const DEBIANS_SETTINGS: &str = "/etc/redis/redis.conf";
const READ_BYTES: usize = 1 << 20;

pub type Command<'a> = Vec<&'a [u8]>;

pub struct Connection {
    stream: TcpStream,
    deadline: Instant,
}

impl Connection {
    pub fn open(server: &Server, all: &[&Process], deadline: Instant) -> Result<Self, String> {
        let address = server.addresses.first().ok_or("it listens on no TCP port")?;
        let stream = server.container.connect_to(*address, time_left(deadline)?);
        let mut connection = Self { stream: stream.map_err(|it| it.to_string())?, deadline };
        let OwnedFrame::Error(refusal) = connection.ask(&["PING"])? else { return Ok(connection) };
        let own =
            passwords(server).into_iter().map(|password| Login { password, ..Login::default() });
        for Login { user, password } in
            own.chain(login::candidates(server, &[""], &["redis", "valkey"], all))
        {
            let words =
                Vec::from_iter(["AUTH", &user, &password].into_iter().filter(|it| !it.is_empty()));
            if !matches!(connection.ask(&words)?, OwnedFrame::Error(_)) {
                return Ok(connection);
            }
        }
        Err(refusal)
    }

    pub fn ask(&mut self, words: &[&str]) -> Result<OwnedFrame, String> {
        let command = words.iter().map(|word| word.as_bytes()).collect();
        Ok(self.ask_all(vec![command])?.swap_remove(0))
    }

    /// Gives a reply for each, which may be an error.
    pub fn ask_all(&mut self, commands: Vec<Command>) -> Result<Vec<OwnedFrame>, String> {
        let explain = |error: std::io::Error| match error.kind() {
            ErrorKind::WouldBlock => OUT_OF_TIME.into(),
            _ => format!("{error}; it may take only TLS"),
        };
        let mut bytes = Vec::new();
        for words in &commands {
            let words = words.iter().map(|word| OwnedFrame::BulkString(word.to_vec()));
            let (frame, start) = (OwnedFrame::Array(words.collect()), bytes.len());
            bytes.resize(start + frame.encode_len(false), 0);
            encode(&mut bytes[start..], &frame, false).map_err(|error| error.to_string())?;
        }
        self.stream.set_write_timeout(Some(time_left(self.deadline)?)).map_err(explain)?;
        self.stream.write_all(&bytes).map_err(explain)?;

        let (mut replies, mut done, mut chunk) = (Vec::new(), 0, vec![0; READ_BYTES]);
        bytes.clear();
        while replies.len() < commands.len() {
            if let Some((reply, length)) = decode(&bytes[done..]).map_err(|it| it.to_string())? {
                replies.push(reply);
                done += length;
                continue;
            }
            bytes.drain(..std::mem::take(&mut done));
            self.stream.set_read_timeout(Some(time_left(self.deadline)?)).map_err(explain)?;
            match self.stream.read(&mut chunk).map_err(explain)? {
                0 => return Err(explain(ErrorKind::UnexpectedEof.into())),
                length => bytes.extend(&chunk[..length]),
            }
        }
        Ok(replies)
    }
}

fn passwords(server: &Server) -> Vec<String> {
    let Process { command, env, .. } = server.service;
    let flags = command.windows(2).filter(|it| it[0] == "--requirepass").map(|it| it[1].clone());
    let words = command.iter().flat_map(|word| word.split_whitespace());
    let files = words.filter(|word| word.ends_with(".conf")).chain([DEBIANS_SETTINGS]);
    let texts = files.filter_map(|path| server.read(path));
    let mut all = Vec::from_iter(flags);
    for text in texts.chain(command.iter().chain(env.values()).cloned()) {
        for (_, [password]) in PASSWORD.captures_iter(&text).map(|found| found.extract()) {
            let variable = password.strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
            all.push(variable.and_then(|name| env.get(name)).map_or(password, |it| it).into());
        }
    }
    all
}
