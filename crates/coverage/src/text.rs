//! Converts between the ways in which tools count places in a text: bytes, UTF-16 units, lines.

use crate::take::Span;

pub(crate) struct Text {
    pub content: String,
    /// The byte at which each line begins.
    lines: Vec<u32>,
    /// After each character that is not ASCII: how many bytes, and how many units, have gone by.
    wide: Vec<(u32, u32)>,
}

impl Text {
    pub fn new(content: String) -> Self {
        let (mut lines, mut wide, mut surplus) = (vec![0], Vec::new(), 0);
        let bytes = content.as_bytes();
        for (index, &byte) in bytes.iter().enumerate() {
            if byte == b'\n' || byte == b'\r' && bytes.get(index + 1) != Some(&b'\n') {
                lines.push(index as u32 + 1);
            } else if byte >= 0xc0 {
                let length = byte.leading_ones();
                surplus += length - if length == 4 { 2 } else { 1 };
                wide.push((index as u32 + length, index as u32 + length - surplus));
            }
        }
        Self { content, lines, wide }
    }

    fn bytes(&self) -> u32 {
        self.content.len() as u32
    }

    pub fn units(&self) -> u32 {
        self.unit_at(self.bytes())
    }

    fn unit_at(&self, byte: u32) -> u32 {
        let before = self.wide.partition_point(|wide| wide.0 <= byte);
        self.wide[..before].last().map_or(byte, |&(bytes, units)| units + (byte - bytes))
    }

    /// A unit beyond the end gives the end.
    pub fn byte_at(&self, unit: u32) -> u32 {
        let before = self.wide.partition_point(|wide| wide.1 <= unit);
        let (bytes, units) = self.wide[..before].last().copied().unwrap_or_default();
        bytes.saturating_add(unit - units).min(self.bytes())
    }

    /// Counted from 1.
    pub fn line_at(&self, byte: u32) -> u32 {
        self.lines.partition_point(|&start| start <= byte) as u32
    }

    /// The byte at a line and a column of UTF-16 units, both from 0.
    pub fn find(&self, line: u32, column: u32) -> Option<u32> {
        let start = self.unit_at(*self.lines.get(line as usize)?);
        let end = self.lines.get(line as usize + 1).map_or(self.units(), |&end| self.unit_at(end));
        start.checked_add(column).filter(|&unit| unit <= end).map(|unit| self.byte_at(unit))
    }

    /// A line, from 1, without the space around it.
    pub fn line(&self, line: u32) -> Option<Span> {
        let start = *self.lines.get(line.checked_sub(1)? as usize)?;
        let end = self.lines.get(line as usize).copied().unwrap_or(self.bytes());
        let text = self.slice((start, end)).trim_ascii_end();
        let end = start + text.len() as u32;
        Some((end - text.trim_ascii_start().len() as u32, end))
    }

    pub fn slice(&self, (start, end): Span) -> &[u8] {
        self.content.as_bytes().get(start as usize..end as usize).unwrap_or_default()
    }

    pub fn byte(&self, at: u32) -> u8 {
        self.content.as_bytes().get(at as usize).copied().unwrap_or(0)
    }

    pub fn is_inside_a_word(&self, at: u32) -> bool {
        at > 0 && self.byte(at - 1).is_ascii_alphabetic() && self.byte(at).is_ascii_alphabetic()
    }

    /// Whether a line of JavaScript has more than a comment or closing brackets.
    pub fn is_code(&self, line: u32) -> bool {
        let text = self.slice(self.line(line).unwrap_or_default());
        let comments: [&[u8]; 5] = [b"//", b"/*", b"* ", b"*/", b"#!"];
        !comments.iter().any(|start| text.starts_with(start))
            && !text.iter().all(|byte| b"})];,* ".contains(byte))
    }

    pub fn line_count(&self) -> u32 {
        self.lines.len() as u32
    }
}
