//! An HTTP message's body: where it ends, and the text that it begins with.

use std::io::Read;

use flate2::read::{GzDecoder, ZlibDecoder};
use forkspec_model::event::Text;
use forkspec_model::traffic::WhyUnread;
use httparse::Status;

use super::common::{Reading, garbled};
use super::inbox::Inbox;
use crate::text::LONG;

const LONGEST_LINE: usize = 4096;
/// Enough for the text that is kept, however it is compressed.
const PACKED: usize = 8 * LONG;

#[derive(Clone, Copy)]
pub enum Framing {
    /// So many bytes are left.
    Length(u64),
    UntilClose,
    ChunkSize,
    Chunk(u64),
    AfterChunk,
    Trailers,
}

pub struct Body {
    pub framing: Framing,
    /// Its `Content-Encoding`, if its text is wanted.
    coding: Option<String>,
    kept: Vec<u8>,
}

impl Body {
    pub fn new(framing: Framing, coding: Option<String>) -> Self {
        Self { framing, coding, kept: Vec::new() }
    }

    /// Takes its bytes out of the inbox, and says whether it has ended.
    pub fn read(&mut self, inbox: &mut Inbox) -> Reading<bool> {
        loop {
            let line = || memchr::memchr(b'\n', inbox.held()).map(|at| at + 1);
            let (used, next) = match self.framing {
                Framing::Length(0) => return Ok(true),
                Framing::Chunk(0) => (0, Framing::AfterChunk),
                _ if inbox.held().is_empty() => return Ok(false),
                Framing::UntilClose => (self.keep(inbox, u64::MAX), Framing::UntilClose),
                Framing::Length(left) | Framing::Chunk(left) => {
                    let used = self.keep(inbox, left);
                    let is_chunk = matches!(self.framing, Framing::Chunk(_));
                    (
                        used,
                        if is_chunk { Framing::Chunk } else { Framing::Length }(left - used as u64),
                    )
                }
                _ if line().is_none() && inbox.held().len() > LONGEST_LINE => {
                    return Err(WhyUnread::Garbled);
                }
                Framing::ChunkSize => {
                    match httparse::parse_chunk_size(inbox.held()).map_err(garbled)? {
                        Status::Partial => return Ok(false),
                        Status::Complete((used, 0)) => (used, Framing::Trailers),
                        Status::Complete((used, size)) => (used, Framing::Chunk(size)),
                    }
                }
                Framing::AfterChunk | Framing::Trailers => match (line(), self.framing) {
                    (None, _) => return Ok(false),
                    (Some(used @ ..=2), Framing::Trailers) => (used, Framing::Length(0)),
                    (Some(used), Framing::Trailers) => (used, Framing::Trailers),
                    (Some(used), _) => (used, Framing::ChunkSize),
                },
            };
            inbox.take(used, 0);
            self.framing = next;
        }
    }

    /// Gives how many of the held bytes are the body's.
    fn keep(&mut self, inbox: &Inbox, left: u64) -> usize {
        let own = left.min(inbox.held().len() as u64) as usize;
        if self.coding.is_some() {
            self.kept.extend(&inbox.held()[..own.min(PACKED - self.kept.len())]);
        }
        own
    }

    pub fn text(&self) -> Option<Text> {
        let packed = &self.kept[..];
        let plain: Box<dyn Read> = match self.coding.as_deref().filter(|_| !packed.is_empty())? {
            "" | "identity" => Box::new(packed),
            "gzip" | "x-gzip" => Box::new(GzDecoder::new(packed)),
            "deflate" => Box::new(ZlibDecoder::new(packed)),
            "br" => Box::new(brotli_decompressor::Decompressor::new(packed, LONG)),
            "zstd" => Box::new(zstd::Decoder::with_buffer(packed).ok()?),
            _ => return None,
        };
        let mut bytes = Vec::new();
        let truncated =
            plain.take(LONG as u64 + 1).read_to_end(&mut bytes).is_err() || bytes.len() > LONG;
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONG)]);
        Some(Text { text: text.trim_end_matches(char::REPLACEMENT_CHARACTER).into(), truncated })
    }
}
