//! Masks a test's attachments, each in a way that keeps its format.

mod attached;
mod cast;
pub(crate) mod pieces;
mod replay;
pub mod screenshot;
#[cfg(test)]
mod tests;

use forkspec_model::event::AttachmentKind;

use crate::mask::{Masker, Place};

impl Masker {
    /// Remembers the credentials in a file.
    pub fn learn_file(&mut self, kind: AttachmentKind, file: &[u8]) {
        let text = || String::from_utf8_lossy(file);
        match kind {
            AttachmentKind::Screenshot | AttachmentKind::Comparison => {}
            AttachmentKind::Attached if attached::as_text(file).is_none() => {}
            AttachmentKind::Replay => replay::learn(self, &text()),
            AttachmentKind::Cast => cast::learn(self, &text()),
            _ => self.learn(None, &text(), Place::Text),
        }
    }

    /// A screenshot has no text of its own: see [`screenshot::cover`].
    pub fn mask_file(&mut self, kind: AttachmentKind, file: Vec<u8>) -> Vec<u8> {
        let text = || String::from_utf8_lossy(&file);
        match kind {
            AttachmentKind::Screenshot | AttachmentKind::Comparison => file,
            AttachmentKind::Attached => attached::mask(self, file),
            AttachmentKind::Replay => replay::mask(self, &text()).into(),
            AttachmentKind::Cast => cast::mask(self, &text()).into(),
            _ => self.mask(&text(), Place::Text).into(),
        }
    }
}
