//! Gathers one side's bytes into messages, and drops the rest of a long one as it comes.

use bytes::{Buf, BytesMut};

#[derive(Default)]
pub struct Inbox {
    held: BytesMut,
    /// How many bytes that are yet to come are not wanted.
    unwanted: usize,
}

impl Inbox {
    pub fn add(&mut self, bytes: &[u8]) {
        let dropped = self.unwanted.min(bytes.len());
        self.unwanted -= dropped;
        self.held.extend_from_slice(&bytes[dropped..]);
    }

    pub fn held(&self) -> &[u8] {
        &self.held
    }

    /// The first `wanted` bytes of a message of this `length`, once they have come.
    pub fn take(&mut self, length: usize, wanted: usize) -> Option<BytesMut> {
        let wanted = wanted.min(length);
        let message = (self.held.len() >= wanted).then(|| self.held.split_to(wanted))?;
        let dropped = (length - wanted).min(self.held.len());
        self.held.advance(dropped);
        self.unwanted = length - wanted - dropped;
        Some(message)
    }
}
