//! A conversation in each protocol, with its awkward cases.

use std::io::Write;

use super::Script;
use crate::protocol::Side::{Client, Server};

pub fn all() -> [Script; 4] {
    [http(), postgres(), mysql(), redis()]
}

pub fn http() -> Script {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(b"{\"a\":1}").unwrap();
    let packed = packer.finish().unwrap();
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Encoding: gzip\r\nContent-Length: {}\r\n\r\n",
        packed.len()
    );
    vec![
        (Client, b"POST /a HTTP/1.1\r\nHost: db\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n".into()),
        (Server, b"HTTP/1.1 100 Continue\r\n\r\n".into()),
        (Client, b"2;x=y\r\nhi\r\n1\r\n!\r\n0\r\nSum: 1\r\n\r\n".into()),
        (Server, [head.as_bytes(), &packed].concat()),
        (Client, b"HEAD /b HTTP/1.1\r\nHost: db\r\n\r\nGET /c HTTP/1.1\r\nHost: db\r\n\r\n".into()),
        (Server, b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nHTTP/1.1 503 No\r\nContent-Length: 4\r\n\r\nbusy".into()),
        (Client, b"GET /d HTTP/1.1\r\nHost: db\r\n\r\n".into()),
        (Server, b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 3\r\n\r\n<p>".into()),
    ]
}

pub fn pg(messages: &[(char, &[u8])]) -> Vec<u8> {
    let framed = |(kind, body): &(char, &[u8])| {
        [&[*kind as u8][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
    };
    messages.iter().flat_map(framed).collect()
}

pub const READY: (char, &[u8]) = ('Z', b"I");
const SYNC: (char, &[u8]) = ('S', b"");
const EXECUTE: (char, &[u8]) = ('E', b"\0\0\0\0\0");
/// Of the statement `s`: 7 in binary, and a null.
const BIND: (char, &[u8]) =
    ('B', b"\0s\0\0\x01\0\x01\0\x02\0\0\0\x04\0\0\0\x07\xff\xff\xff\xff\0\0");

pub fn postgres_call() -> Script {
    vec![
        (Client, pg(&[BIND, EXECUTE, SYNC])),
        (Server, pg(&[('2', b""), ('D', b"\0\0"), ('D', b"\0\0"), ('C', b"SELECT 2\0"), READY])),
    ]
}

pub fn postgres() -> Script {
    let error = ('E', &b"SERROR\0C42703\0Mno such column\0\0"[..]);
    let start = vec![
        (Client, b"\0\0\0\x08\x04\xd2\x16\x2f".into()),
        (Server, b"N".into()),
        (Client, b"\0\0\0\x10\0\x03\0\0user\0a\0\0".into()),
        (Server, pg(&[('R', b"\0\0\0\x03")])),
        (Client, pg(&[('p', b"hunter2\0")])),
        (Server, pg(&[('R', b"\0\0\0\0"), READY])),
        (Client, pg(&[('P', b"s\0select $1, $2\0\0\0"), ('D', b"Ss\0"), SYNC])),
        (Server, pg(&[('1', b""), ('t', b"\0\x02\0\0\0\x17\0\0\0\x19"), ('n', b""), READY])),
    ];
    let rest = vec![
        (Client, pg(&[('Q', b"update a; update b\0")])),
        (Server, pg(&[('C', b"UPDATE 2\0"), ('C', b"UPDATE 3\0"), READY])),
        (Client, pg(&[('P', b"\0select x\0\0\0"), SYNC])),
        (Server, pg(&[error, READY])),
        (Client, pg(&[BIND, EXECUTE, BIND, EXECUTE, SYNC])),
        (Server, pg(&[error, READY])),
        (Client, pg(&[BIND, EXECUTE, SYNC])),
        (
            Server,
            pg(&[('2', b""), ('C', b"INSERT 0 1\0"), ('E', b"C23503\0Mat commit\0\0"), READY]),
        ),
    ];
    [start, postgres_call(), rest].concat()
}

fn my(first: u8, packets: &[&[u8]]) -> Vec<u8> {
    let framed = |(index, body): (usize, &&[u8])| {
        [&(body.len() as u32).to_le_bytes()[..3], &[first + index as u8], body].concat()
    };
    packets.iter().enumerate().flat_map(framed).collect()
}

const OLD_END: &[u8] = b"\xfe\0\0\x02\0";
const COLUMN: &[u8] = b"\x03def";

pub fn mysql_call() -> Script {
    vec![
        (Client, my(0, &[b"\x17\x01\0\0\0\0\x01\0\0\0\x02\x01\x03\0\xfd\0\x07\0\0\0"])),
        (Server, my(1, &[b"\x01", COLUMN, b"\0\0\x01", b"\0\0\x02", b"\xfe\0\0\x02\0\0\0"])),
    ]
}

pub fn mysql() -> Script {
    let start = vec![
        (Server, my(0, &[b"\x0a8.0.1\0greetings"])),
        (Client, my(1, &[b"\0\x02\0\0login"])),
        (Server, my(2, &[b"\0\0\0\x02\0\0\0"])),
        (Client, my(0, &[b"\x16select ?, ?"])),
        (
            Server,
            my(1, &[b"\0\x01\0\0\0\x01\0\x02\0\0\0\0", COLUMN, COLUMN, OLD_END, COLUMN, OLD_END]),
        ),
    ];
    let rest = vec![
        (Client, my(0, &[b"\x03call p()"])),
        (
            Server,
            my(
                1,
                &[b"\x01", COLUMN, OLD_END, b"\x01a", b"\xfe\0\0\x0a\0", b"\0\x02\0\x02\0\0\0info"],
            ),
        ),
        (Client, my(0, &[b"\x0e"])),
        (Server, my(1, &[b"\0\0\0\x02\0\0\0"])),
        (Client, my(0, &[b"\x03select nothing"])),
        (Server, my(1, &[b"\x01", COLUMN, OLD_END, OLD_END])),
        (Client, my(0, &[b"\x16select x"])),
        (Server, my(1, &[b"\xff\x1e\x04#42S22Unknown column"])),
    ];
    [start, mysql_call(), rest].concat()
}

pub fn command(words: &str) -> Vec<u8> {
    let items =
        Vec::from_iter(words.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len())));
    format!("*{}\r\n{}", items.len(), items.concat()).into()
}

pub fn redis() -> Script {
    vec![
        (Client, ["get a", "hgetall b", "incr c", "get d"].map(command).concat()),
        (Server, b"$4\r\n\r\n\r\n\r\n%1\r\n+k\r\n*2\r\n:1\r\n_\r\n>2\r\n+invalidate\r\n_\r\n-ERR no number\r\n$-1\r\n".into()),
        (Client, command("subscribe x")),
        (Server, [command("subscribe x 1"), command("message x hi")].concat()),
        (Client, command("ping")),
        (Server, b"+PONG\r\n".into()),
    ]
}
