//! Bytes from the wire as text, within the limits on what is kept.

/// For a query or a body.
pub const LONG: usize = 4096;
/// For a parameter, an argument or a reply.
pub const SHORT: usize = 256;
/// How many of those one call keeps.
pub const VALUES: usize = 64;

/// One that is longer than `limit` ends in an ellipsis.
pub fn shorten(bytes: &[u8], limit: usize) -> String {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(limit)]).into_owned();
    if bytes.len() > limit {
        text.truncate(text.trim_end_matches(char::REPLACEMENT_CHARACTER).len());
        text.push('…');
    }
    text
}

/// A value that may be binary. `length` is that of the whole, of which `bytes` is the beginning.
pub fn value(bytes: &[u8], length: usize) -> String {
    let text = shorten(bytes, SHORT);
    let is_binary = |char: char| {
        char == char::REPLACEMENT_CHARACTER || (char.is_control() && !char.is_whitespace())
    };
    // In any other form, a secret in it might not be recognised.
    if text.contains(is_binary) { format!("({length} bytes)") } else { text }
}
