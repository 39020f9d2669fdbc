//! HTTP/1.

use std::collections::VecDeque;

use forkspec_model::traffic::{Call, WhyUnread};
use forkspec_secret::name::is_credential_if_random;
use httparse::{EMPTY_HEADER, Header, ParserConfig, Request, Response, Status};

use super::body::{Body, Framing};
use super::common::{Protocol, Reading, Side, check_pending, garbled};
use super::inbox::Inbox;
use crate::log::{Clues, Credential, Entry, Id, Sink};
use crate::text::{LONG, shorten};

const LONGEST_HEAD: usize = 256 << 10;
const HEADERS: usize = 200;
/// No entry has it. A server may say 408 on a connection on which nothing was asked.
const UNASKED: Id = Id::MAX;
/// A body is kept if its type has one of these in it. Of a page, only an error's is.
const DATA_TYPES: [&str; 5] = ["json", "urlencoded", "text/plain", "/xml", "graphql"];

/// A method in capitals, and what looks like the beginning of its target.
pub fn begins_request(bytes: &[u8]) -> bool {
    let method = bytes.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    let rest = &bytes[method..];
    match &bytes[..method] {
        b"CONNECT" | b"OPTIONS" | b"PROPFIND" | b"PROPPATC" | b"PROPPATCH" | b"MKCALEND" => true,
        _ => method >= 3 && (rest.starts_with(b" /") || rest.starts_with(b" h")),
    }
}

#[derive(Default)]
pub struct Http {
    /// The client's, and the server's.
    sides: [Half; 2],
    /// Each with its method.
    pending: VecDeque<(Id, String)>,
}

#[derive(Default)]
struct Half {
    inbox: Inbox,
    body: Option<(Id, Body)>,
}

/// A head that has been read: its length, and the body that follows if it is a final one.
type Head = Option<(usize, Option<(Id, Body)>)>;

impl Protocol for Http {
    fn read(&mut self, side: Side, bytes: &[u8], sink: &mut Sink) -> Reading {
        let Half { inbox, body } = &mut self.sides[side as usize];
        inbox.add(bytes);
        loop {
            if let Some((id, own)) = body {
                if !own.read(inbox)? {
                    return Ok(());
                }
                finish(side, *id, own, sink);
            }
            let head = match side {
                Side::Client => request(inbox.held(), &mut self.pending, sink)?,
                Side::Server => response(inbox.held(), &mut self.pending, sink)?,
            };
            let (length, next) = head.unzip();
            *body = next.flatten();
            match length {
                Some(length) => drop(inbox.take(length, 0)),
                None if inbox.held().len() > LONGEST_HEAD => return Err(WhyUnread::Garbled),
                None => return check_pending(self.pending.len()),
            }
        }
    }

    fn close(&mut self, sink: &mut Sink) -> Vec<Id> {
        let mut open = Vec::from_iter(self.pending.drain(..).map(|(id, _)| id));
        match self.sides[Side::Server as usize].body.take() {
            Some((id, body @ Body { framing: Framing::UntilClose, .. })) => {
                finish(Side::Server, id, &body, sink)
            }
            body => open.extend(body.map(|(id, _)| id)),
        }
        open
    }
}

fn finish(side: Side, id: Id, body: &Body, sink: &mut Sink) {
    if let Some(Entry { call: Call::Http { request_body, response_body, .. }, .. }) = sink.entry(id)
    {
        *if side == Side::Client { request_body } else { response_body } = body.text();
    }
    if side == Side::Server {
        sink.end(id, None);
    }
}

fn request(bytes: &[u8], pending: &mut VecDeque<(Id, String)>, sink: &mut Sink) -> Reading<Head> {
    let mut headers = [EMPTY_HEADER; HEADERS];
    let mut head = Request::new(&mut headers);
    let Status::Complete(length) = head.parse(bytes).map_err(garbled)? else { return Ok(None) };
    let headers = Headers(head.headers);
    let (method, target) = (head.method.unwrap_or_default(), head.path.unwrap_or_default());
    let scheme = if headers.get("x-forwarded-proto") == "https" { "https" } else { "http" };
    let url = match headers.text("host") {
        _ if !target.starts_with('/') => target.into(),
        Some(host) => format!("{scheme}://{host}{target}"),
        None => format!("{scheme}://{}{target}", sink.link.server),
    };
    let (method, url) = (shorten(method.as_bytes(), LONG), shorten(url.as_bytes(), LONG));
    let body = headers.body(Framing::Length(0), false)?;
    let (request_body, status, response_body) = Default::default();
    let id =
        sink.begin(Call::Http { method: method.clone(), url, request_body, status, response_body });
    if let Some(entry) = sink.entry(id) {
        let trace = headers.text("traceparent").and_then(|it| it.split('-').nth(1));
        let last_hop = headers.text("x-forwarded-for").and_then(|it| it.rsplit(',').next());
        entry.clues = Clues {
            trace: trace.or(headers.text("x-request-id")).map(|it| shorten(it.as_bytes(), LONG)),
            forwarded_for: last_hop.and_then(|it| it.trim().parse().ok()),
            awaited_until: None,
        };
    }
    headers.note_credentials(true, sink);
    pending.push_back((id, method));
    Ok(Some((length, Some((id, body)))))
}

fn response(bytes: &[u8], pending: &mut VecDeque<(Id, String)>, sink: &mut Sink) -> Reading<Head> {
    let mut headers = [EMPTY_HEADER; HEADERS];
    let (mut head, mut lenient) = (Response::new(&mut headers), ParserConfig::default());
    lenient.ignore_invalid_headers_in_responses(true);
    let parsed = lenient.parse_response(&mut head, bytes).map_err(garbled)?;
    let Status::Complete(length) = parsed else { return Ok(None) };
    let (headers, code) = (Headers(head.headers), head.code.unwrap_or_default());
    if code < 200 && code != 101 {
        return Ok(Some((length, None)));
    }
    let (id, method) = pending.pop_front().unwrap_or((UNASKED, String::new()));
    let at = sink.at;
    if let Some(Entry { call: Call::Http { status, .. }, clues, .. }) = sink.entry(id) {
        *status = Some(code);
        clues.awaited_until = headers.get("content-type").contains("event-stream").then_some(at);
    }
    headers.note_credentials(false, sink);
    let body = match (code, &*method) {
        (101, _) | (200..300, "CONNECT") => {
            sink.end(id, None);
            return Err(match &*headers.get("upgrade") {
                "websocket" => WhyUnread::WebSocket,
                "h2c" => WhyUnread::Http2,
                "" => WhyUnread::Encrypted,
                _ => WhyUnread::Unknown,
            });
        }
        (204 | 304, _) | (_, "HEAD") => Body::new(Framing::Length(0), None),
        _ => headers.body(Framing::UntilClose, code >= 400)?,
    };
    Ok(Some((length, Some((id, body)))))
}

struct Headers<'a>(&'a [Header<'a>]);

impl Headers<'_> {
    fn text(&self, name: &str) -> Option<&str> {
        let header = self.0.iter().rfind(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(header.value).ok().map(str::trim)
    }

    /// In small letters, and empty if it isn't there.
    fn get(&self, name: &str) -> String {
        self.text(name).unwrap_or_default().to_ascii_lowercase()
    }

    /// It has the framing `otherwise` if the headers give it none.
    fn body(&self, otherwise: Framing, is_error: bool) -> Reading<Body> {
        let framing = match self.text("content-length") {
            _ if self.get("transfer-encoding").ends_with("chunked") => Framing::ChunkSize,
            Some(length) => Framing::Length(length.parse().map_err(garbled)?),
            None => otherwise,
        };
        let kind = self.get("content-type");
        let is_wanted = DATA_TYPES.iter().any(|it| kind.contains(it))
            || (is_error && (kind.is_empty() || kind.starts_with("text/")));
        Ok(Body::new(framing, is_wanted.then(|| self.get("content-encoding"))))
    }

    fn note_credentials(&self, is_sent: bool, sink: &mut Sink) {
        for Header { name, value } in self.0.iter().filter(|it| is_credential_if_random(it.name)) {
            sink.credential(Credential {
                name: (*name).into(),
                value: shorten(value, LONG),
                is_sent,
            });
        }
    }
}
