//! Bytes as text.

use std::borrow::Cow;

use encoding_rs::UTF_8;

/// UTF-8, without a byte-order mark. Other bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_with_bom_removal(bytes).0
}

/// The same, but nothing if there are other bytes.
pub fn decode_exactly(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, is_malformed) = UTF_8.decode_with_bom_removal(bytes);
    (!is_malformed).then_some(text)
}

/// Only drops the mark, for a format in which other bytes matter.
pub fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
