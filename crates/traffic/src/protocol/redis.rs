//! Redis and Valkey.

use std::collections::VecDeque;

use forkspec_model::traffic::{Call, WhyUnread};
use serde::{Deserialize, Serialize};

use super::common::{Protocol, Reading, Side, check_pending};
use super::resp::{Value, Values};
use crate::log::{Entry, Id, Sink};
use crate::text::{SHORT, shorten};

/// After these, replies no longer follow commands one for one.
const UNANSWERED: [&str; 3] = ["MONITOR", "PSYNC", "SYNC"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Session {
    has_subscribed: bool,
}

/// A list whose first item is a text.
pub fn begins_request(bytes: &[u8]) -> bool {
    let digits = bytes.iter().skip(1).take_while(|byte| byte.is_ascii_digit()).count();
    bytes.starts_with(b"*") && digits > 0 && bytes[1 + digits..].starts_with(b"\r\n$")
}

#[derive(Default)]
pub struct Redis {
    session: Session,
    sides: [Values; 2],
    pending: VecDeque<Id>,
}

impl Protocol for Redis {
    fn read(&mut self, side: Side, bytes: &[u8], sink: &mut Sink) -> Reading {
        self.sides[side as usize].inbox.add(bytes);
        while let Some(value) = self.sides[side as usize].next()? {
            match side {
                Side::Client => self.asked(value.items, sink)?,
                Side::Server => self.answered(value, sink),
            }
        }
        check_pending(self.pending.len())
    }

    fn close(&mut self, _: &mut Sink) -> Vec<Id> {
        self.pending.drain(..).collect()
    }
}

impl Redis {
    pub fn new(session: Session) -> Self {
        Self { session, ..Self::default() }
    }

    pub fn session(&self) -> Session {
        self.session.clone()
    }

    fn asked(&mut self, mut command: Vec<String>, sink: &mut Sink) -> Reading {
        let name = command.first_mut().ok_or(WhyUnread::Garbled)?;
        name.make_ascii_uppercase();
        let (subscribes, is_last) = (name.ends_with("SUBSCRIBE"), UNANSWERED.contains(&&**name));
        let id = sink.begin(Call::Redis { command, reply: None, rows: None });
        self.session.has_subscribed |= subscribes;
        // It gets one reply for each channel, which look like messages.
        if subscribes {
            sink.end(id, None)
        } else {
            self.pending.push_back(id)
        }
        if is_last { Err(WhyUnread::Unknown) } else { Ok(()) }
    }

    fn answered(&mut self, Value { items, length, error, is_push }: Value, sink: &mut Sink) {
        let is_message =
            |first: &String| first.ends_with("message") || first.ends_with("subscribe");
        let may_be_message = self.session.has_subscribed && matches!(length, Some(3 | 4));
        if is_push || (may_be_message && items.first().is_some_and(is_message)) {
            return;
        }
        let Some(id) = self.pending.pop_front() else { return };
        if let Some(Entry { call: Call::Redis { reply, rows, .. }, .. }) = sink.entry(id) {
            // The items of a list aren't kept: nothing tells which of them are secrets.
            let plain = items.first().filter(|_| length.is_none() && error.is_none());
            (*reply, *rows) = (plain.map(|text| shorten(text.as_bytes(), 2 * SHORT)), length);
        }
        sink.end(id, error);
    }
}
