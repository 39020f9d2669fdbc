//! A plan's bytes as UTF-8, within the limits on size and nesting.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::flaw::{Flaw, MAX_DEPTH};

/// A byte-order mark picks the encoding: Windows PowerShell's `>` writes UTF-16.
pub fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// Passes JSON through, and fails with a [`Flaw`] once it is too long or too deep.
pub struct Limited<R> {
    source: R,
    bytes_left: u64,
    depth: u32,
    in_string: bool,
    escaped: bool,
}

impl<R> Limited<R> {
    pub fn new(source: R, max_bytes: u64) -> Self {
        Self { source, bytes_left: max_bytes, depth: 0, in_string: false, escaped: false }
    }

    fn scan(&mut self, bytes: &[u8]) -> Result<(), Flaw> {
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).ok_or(Flaw::TooLarge)?;
        for &byte in bytes {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.escaped = byte == b'\\',
                b'{' | b'[' if self.depth == MAX_DEPTH => return Err(Flaw::TooDeep),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
        Ok(())
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.scan(&buffer[..count]).map_err(io::Error::other)?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flaw::MAX_BYTES;

    fn flaw(text: &str, max_bytes: u64) -> Option<Flaw> {
        let mut limited = Limited::new(io::empty(), max_bytes);
        text.as_bytes().chunks(3).try_for_each(|chunk| limited.scan(chunk)).err()
    }

    #[test]
    fn the_limits_are_exact() {
        let deepest = "[".repeat(MAX_DEPTH as usize);
        assert_eq!(flaw(&deepest, MAX_BYTES), None);
        assert_eq!(flaw(&(deepest + "{"), MAX_BYTES), Some(Flaw::TooDeep));
        assert_eq!(flaw("[1, 2]", 6), None);
        assert_eq!(flaw("[1, 2] ", 6), Some(Flaw::TooLarge));
    }

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        let brackets = "[".repeat(200);
        assert_eq!(flaw(&format!(r#"["\"{brackets}"]"#), MAX_BYTES), None);
        assert_eq!(flaw(&format!(r#"["\\",{brackets}"#), MAX_BYTES), Some(Flaw::TooDeep));
    }
}
