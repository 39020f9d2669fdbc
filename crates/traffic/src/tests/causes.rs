use forkspec_model::event::{Detail, Event};

use super::scripts::command;
use super::*;
use crate::protocol::Side::{Client, Server};

fn ask(stack: &mut Stack, (from, to): (u8, u8), path: &str, header: &str) -> Wire {
    let mut wire = stack.open(from, to);
    stack.play(
        &mut wire,
        &[(Client, format!("GET {path} HTTP/1.1\r\nHost: app\r\n{header}\r\n").into())],
    );
    wire
}

fn answer(stack: &mut Stack, mut wire: Wire) {
    stack.play(&mut wire, &[(Server, b"HTTP/1.1 204 OK\r\n\r\n".into())]);
}

fn get(stack: &mut Stack, key: &str) {
    let mut wire = stack.open(2, 3);
    stack.play(
        &mut wire,
        &[(Client, command(&format!("get item:{key}"))), (Server, b":1\r\n".into())],
    );
}

fn op(seq: u32, start_ms: u64, detail: Detail) -> Event {
    let (parent_seq, duration_ms, location, error) = Default::default();
    Event { seq, parent_seq, start_ms: start_ms as f64, duration_ms, location, error, detail }
}

fn browser(action: &str) -> Detail {
    let (session, target, args, url, value) = Default::default();
    Detail::Browser { session, action: action.into(), target, args, url, value }
}

#[test]
fn a_call_goes_under_its_request_only_where_that_can_be_told() {
    let (mut stack, mut events) = (Stack::default(), vec![op(1, 0, browser("click"))]);
    events.push(op(2, 1, browser("toBeVisible")));
    let first = ask(&mut stack, (1, 2), "/first", "X-Request-Id: 1\r\n");
    get(&mut stack, "a");
    get(&mut stack, "b");

    let (request_headers, request_body, status, response_headers, response_body) =
        Default::default();
    let (method, url) = ("GET".into(), "https://shop.test/second".into());
    let fetch = Detail::Http {
        method,
        url,
        request_headers,
        request_body,
        status,
        response_headers,
        response_body,
    };
    events.push(op(3, stack.now_ms, fetch));
    let second = ask(&mut stack, (1, 2), "/second", "");
    get(&mut stack, "either");
    let traced = ask(&mut stack, (2, 3), "/traced", "X-Request-Id: 1\r\n");
    [traced, first, second].into_iter().for_each(|wire| answer(&mut stack, wire));
    get(&mut stack, "later");

    let all = arrange(stack.found(), &events).exchanges;
    let places =
        Vec::from_iter(all.iter().map(|it| (it.op.unwrap(), it.parent, it.like, it.is_op)));
    let expected = [
        (1, None, None, false),
        (1, Some(1), None, false),
        (1, Some(1), Some(2), false),
        (3, None, None, true),
        (3, None, None, false),
        (1, Some(1), None, false),
        (3, None, Some(5), false),
    ];
    assert_eq!(places, expected);
}
