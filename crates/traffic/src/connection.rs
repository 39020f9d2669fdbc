//! One TCP connection: finds out what is spoken on it, and finds its footing again after a hole.

use forkspec_model::traffic::WhyUnread;

use crate::log::Sink;
use crate::protocol::{self, Decoder, Known, Side};
use crate::stream::Piece;

/// So many first bytes tell any protocol.
const TELLING: usize = 8;
/// On these, a protocol that isn't recognised may still carry calls.
const USUAL_PORTS: [u16; 4] = [80, 3306, 5432, 6379];

pub enum Talk {
    /// It has just been opened, and these are the first bytes of the side that spoke first.
    Opening(Vec<u8>),
    /// It is somewhere in the middle, and waits for a packet that begins a request.
    Lost(Option<Known>),
    Read(Box<Decoder>),
    Unread(WhyUnread),
}

impl Talk {
    /// Goes on from what was known of it before a snapshot or a hole.
    pub fn resume(known: Option<Known>) -> Self {
        match known {
            Some(Known::Unread(why)) => Self::Unread(why),
            known => Self::Lost(known),
        }
    }

    pub fn known(&self) -> Option<Known> {
        match self {
            Self::Opening(_) => None,
            Self::Lost(known) => known.clone(),
            Self::Read(decoder) => Some(decoder.known()),
            Self::Unread(why) => Some(Known::Unread(*why)),
        }
    }

    pub fn take(&mut self, side: Side, piece: &Piece, sink: &mut Sink) {
        match (&mut *self, piece) {
            (_, Piece::End) => {}
            (Self::Unread(why), Piece::Bytes(bytes)) => sink.unread(*why, bytes.len()),
            (Self::Unread(why), Piece::Hole(length)) => sink.unread(*why, *length),
            (_, Piece::Hole(length)) => self.stop(WhyUnread::Garbled, *length, sink),
            (Self::Read(decoder), Piece::Bytes(bytes)) => {
                if let Err(why) = decoder.protocol().read(side, bytes, sink) {
                    self.stop(why, bytes.len(), sink);
                }
            }
            (Self::Opening(first), Piece::Bytes(bytes)) => {
                first.extend(*bytes);
                if first.len() >= TELLING {
                    let first = std::mem::take(first);
                    let unknown = || Self::Unread(unknown(sink));
                    *self = protocol::opened_by(side, &first).map_or_else(unknown, Self::from);
                    self.take(side, &Piece::Bytes(&first), sink);
                }
            }
            (Self::Lost(known), Piece::Bytes(bytes)) => {
                let asked = protocol::of_request(bytes).filter(|_| side == Side::Client);
                match (known.take(), asked) {
                    (Some(known), _) if side == Side::Client && known.begins_request(bytes) => {
                        *self = known.into()
                    }
                    (None, Some(asked)) => *self = asked.into(),
                    (None, None) => return sink.unread(unknown(sink), bytes.len()),
                    // The server's bytes answer what was asked earlier.
                    (Some(own), _) => {
                        if side == Side::Client {
                            sink.unread(WhyUnread::Garbled, bytes.len());
                        }
                        return *known = Some(own);
                    }
                }
                self.take(side, piece, sink);
            }
        }
    }

    /// `by` is the side that hung up first.
    pub fn close(&mut self, by: Side, sink: &mut Sink) {
        match self {
            Self::Read(decoder) => {
                let error =
                    (by == Side::Server).then_some("the connection closed before its answer");
                decoder
                    .protocol()
                    .close(sink)
                    .into_iter()
                    .for_each(|id| sink.end(id, error.map(Into::into)));
            }
            Self::Opening(first) if !first.is_empty() => sink.unread(unknown(sink), first.len()),
            _ => {}
        }
    }

    fn stop(&mut self, why: WhyUnread, length: usize, sink: &mut Sink) {
        sink.unread(why, length);
        let known = self.known();
        if let Self::Read(decoder) = self {
            decoder.protocol().close(sink).into_iter().for_each(|id| sink.end(id, None));
        }
        *self = if why == WhyUnread::Garbled { Self::Lost(known) } else { Self::Unread(why) };
    }
}

impl From<Known> for Talk {
    fn from(known: Known) -> Self {
        known.start().map_or_else(Self::Unread, |decoder| Self::Read(decoder.into()))
    }
}

fn unknown(sink: &Sink) -> WhyUnread {
    let is_usual = USUAL_PORTS.contains(&sink.link.server.port());
    if is_usual { WhyUnread::Garbled } else { WhyUnread::Unknown }
}
