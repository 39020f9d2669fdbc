use super::scripts::{self, READY, command, pg};
use super::*;
use crate::protocol::Side::{Client, Server};

#[test]
fn http() {
    let expected = [
        "POST http://db/a [hi!{\"a\":1}] 200",
        "HEAD http://db/b [] 200",
        "GET http://db/c [busy] 503",
        "GET http://db/d [] 200",
    ];
    assert_eq!(lines_of(&scripts::http()), expected);
}

#[test]
fn postgres() {
    let expected = [
        "select $1, $2 [7,NULL] 2 rows",
        "update a; update b [] 5 rows",
        "select x [] no such column (42703)",
        "select $1, $2 [7,NULL] no such column (42703)",
        "select $1, $2 [7,NULL] -",
        "select $1, $2 [7,NULL] at commit (23503)",
    ];
    assert_eq!(lines_of(&scripts::postgres()), expected);
}

#[test]
fn mysql() {
    let expected = [
        "select ?, ? [7,NULL] 2 rows",
        "call p() [] 3 rows",
        "select nothing [] 0 rows",
        "select x [] Unknown column (1054)",
    ];
    assert_eq!(lines_of(&scripts::mysql()), expected);
}

#[test]
fn redis() {
    let expected = [
        "GET a [] \r\n\r\n",
        "HGETALL b [] list of 1",
        "INCR c [] ERR no number",
        "GET d [] (nil)",
        "SUBSCRIBE x [] -",
        "PING [] PONG",
    ];
    assert_eq!(lines_of(&scripts::redis()), expected);
}

#[test]
fn a_fork_knows_the_statements_that_its_parent_prepared() {
    let cases = [
        (scripts::postgres(), scripts::postgres_call(), "select $1, $2 [7,NULL] 2 rows"),
        (scripts::mysql(), scripts::mysql_call(), "select ?, ? [7,NULL] 2 rows"),
    ];
    for (before, after, expected) in cases {
        let mut parent = Stack::default();
        let mut wire = parent.open(2, 3);
        parent.play(&mut wire, &before);
        let mut child = Stack { reader: Reader::new(&parent.reader.connections()), now_ms: 0 };
        child.play(&mut wire.clone(), &after);
        assert_eq!(child.lines(), [expected]);

        let mut stranger = Stack::default();
        stranger.play(&mut wire, &after);
        let lines = stranger.lines();
        assert!(lines[0].ends_with("2 rows") && lines[1].contains("is not known"), "{lines:?}");
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let upgrade = vec![
        (Client, b"GET /ws HTTP/1.1\r\nHost: db\r\n\r\n".to_vec()),
        (Server, b"HTTP/1.1 101 OK\r\nUpgrade: WebSocket\r\n\r\n\x81\x00".to_vec()),
    ];
    let cases: [(Script, &str); 7] = [
        (vec![(Client, b"\x16\x03\x01\x02\x00\x01\x00\x01".into())], "encrypted"),
        (
            vec![(Client, b"\0\0\0\x08\x04\xd2\x16\x2f".into()), (Server, b"S".into())],
            "encrypted SQL",
        ),
        (
            vec![scripts::mysql().remove(0), (Client, b"\x04\0\0\x01\0\x0a\0\0".into())],
            "encrypted SQL",
        ),
        (vec![(Client, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into())], "HTTP/2"),
        (vec![(Server, b"220 mail ESMTP\r\n".into())], "an unknown protocol"),
        (vec![(Client, b"GET /a b c\r\n\r\n".into())], "malformed or cut short"),
        (upgrade, "WebSocket"),
    ];
    for (script, why) in cases {
        assert_eq!(lines_of(&script).last().unwrap(), why);
    }
}

#[test]
fn a_lost_packet_is_a_gap_and_the_next_request_is_read() {
    let mut stack = Stack::default();
    let mut wire = stack.open(2, 3);
    let call = |key: &str| [(Client, command(&format!("get {key}"))), (Server, b":1\r\n".into())];
    stack.play(&mut wire, &call("a"));
    wire.packet(Client, '.', &command("get b"));
    stack.play(&mut wire, &call("b")[1..]);
    stack.play(&mut wire, &call("c"));
    assert_eq!(stack.lines(), ["GET a [] 1", "GET c [] 1", "malformed or cut short"]);
}

#[test]
fn only_a_server_that_hangs_up_or_refuses_is_at_fault() {
    let mut stack = Stack::default();
    for first in [Server, Client] {
        let mut wire = stack.open(2, 3);
        stack.play(&mut wire, &[(Client, command("get a"))]);
        stack.read(&wire.packet(first, 'F', b""));
        stack.read(&wire.packet(first.other(), 'F', b""));
    }
    let mut wire = Wire::new(2, 3, 1);
    stack.read(&wire.packet(Client, 'S', b""));
    stack.read(&wire.packet(Server, 'R', b""));
    let closed = "GET a [] the connection closed before its answer";
    assert_eq!(stack.lines(), [closed, "GET a [] -", "connect to port 7000 [] connection refused"]);
}

#[test]
fn huge_and_deep_messages_are_cut() {
    let long = [&[b'x'; 3 << 20][..], b"\0"].concat();
    let mut script = scripts::postgres()[..6].to_vec();
    script.extend([
        (Client, pg(&[('Q', &long)])),
        (Server, pg(&[('D', &long), ('C', b"SELECT 1\0"), READY])),
    ]);
    assert_eq!(lines_of(&script), [format!("{}… [] 1 row", "x".repeat(4096))]);

    let deep = ["*1\r\n".repeat(100_000), ":1\r\n".into()].concat();
    assert_eq!(
        lines_of(&[(Client, command("get a")), (Server, deep.into())]),
        ["GET a [] list of 1"]
    );
}

#[test]
fn a_flood_keeps_its_early_fault_and_says_what_is_missing() {
    let mut script = vec![(Client, command("incr a")), (Server, b"-ERR first\r\n".into())];
    script.extend([(Client, command("get a").repeat(12_000)), (Server, b":1\r\n".repeat(12_000))]);
    let lines = lines_of(&script);
    assert_eq!((lines.len(), &*lines[0]), (2004, "INCR a [] ERR first"));
    assert!(lines[2002].contains("last 10,000") && lines[2003].starts_with("7999 earlier"));
}
