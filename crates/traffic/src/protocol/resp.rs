//! Redis's values, in both versions of its protocol. The library reads each plain value. Lists are
//! counted here, since it would hold a whole reply and recurse as deep as that is nested.

use forkspec_model::traffic::WhyUnread;
use redis_protocol::resp3::decode::complete::decode;
use redis_protocol::resp3::types::{FrameKind, OwnedFrame, Resp3Frame};

use super::common::{Reading, garbled};
use super::inbox::Inbox;
use crate::text::{self, SHORT, VALUES};

const LONGEST_LINE: usize = 64 << 10;
const NIL: &str = "(nil)";

/// A command or a reply, flattened.
#[derive(Default)]
pub struct Value {
    /// Its first plain values.
    pub items: Vec<String>,
    /// How many items it has, if it is a list.
    pub length: Option<u32>,
    /// The first error in it.
    pub error: Option<String>,
    /// Whether the server has sent it unasked.
    pub is_push: bool,
}

#[derive(Default)]
pub struct Values {
    pub inbox: Inbox,
    value: Value,
    /// How many items the value still lacks, at whatever depth.
    missing: u64,
}

impl Values {
    pub fn next(&mut self) -> Reading<Option<Value>> {
        while let Some(inner) = self.item()? {
            self.missing = self.missing.saturating_sub(1).saturating_add(inner);
            if self.missing == 0 {
                return Ok(Some(std::mem::take(&mut self.value)));
            }
        }
        Ok(None)
    }

    /// Reads one, and gives the number of items in it.
    fn item(&mut self) -> Reading<Option<u64>> {
        let held = self.inbox.held();
        let Some(end) = memchr::memmem::find(held, b"\r\n") else {
            return if held.len() > LONGEST_LINE { Err(WhyUnread::Garbled) } else { Ok(None) };
        };
        let (line, kind) = (end + 2, FrameKind::from_byte(held[0]).ok_or(WhyUnread::Garbled)?);
        let count =
            || str::from_utf8(&held[1..end]).map_err(garbled)?.parse::<u32>().map_err(garbled);
        let (length, text) = match kind {
            FrameKind::Array | FrameKind::BlobString if &held[1..end] == b"-1" => {
                (line, NIL.into())
            }
            FrameKind::Array
            | FrameKind::Set
            | FrameKind::Push
            | FrameKind::Map
            | FrameKind::Attribute => {
                let count = count()?;
                if self.missing == 0 {
                    (self.value.length, self.value.is_push) =
                        (Some(count), kind == FrameKind::Push);
                }
                self.inbox.take(line, 0);
                return Ok(Some(match kind {
                    FrameKind::Map => 2 * u64::from(count),
                    // The value that they describe follows them.
                    FrameKind::Attribute => 2 * u64::from(count) + 1,
                    _ => count.into(),
                }));
            }
            FrameKind::BlobString | FrameKind::BlobError | FrameKind::VerbatimString => {
                let size = count()? as usize;
                let Some(start) = held.get(line..line + size.min(SHORT + 1)) else {
                    return Ok(None);
                };
                (line + size + 2, text::value(start, size))
            }
            _ => {
                (line, plain(decode(&held[..line]).map_err(garbled)?.ok_or(WhyUnread::Garbled)?.0))
            }
        };
        self.inbox.take(length, 0);
        if matches!(kind, FrameKind::SimpleError | FrameKind::BlobError) {
            self.value.error.get_or_insert_with(|| text.clone());
        }
        if self.value.items.len() < VALUES {
            self.value.items.push(text);
        }
        Ok(Some(0))
    }
}

fn plain(frame: OwnedFrame) -> String {
    match (frame.as_bytes(), &frame) {
        (Some(bytes), _) => text::value(bytes, bytes.len()),
        (None, OwnedFrame::Boolean { data, .. }) => data.to_string(),
        (None, _) => frame.to_string().unwrap_or(NIL.into()),
    }
}
