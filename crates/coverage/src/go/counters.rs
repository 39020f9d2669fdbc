//! A program's counters: in its memory, or in the file `covcounters.*` that it writes as it exits.

use std::ops::Range;

use super::meta::Meta;
use crate::bytes::Bytes;

const MAGIC_AND_VERSION: &[u8] = b"\0cwm\x01\0\0\0";
const FOOTER: &[u8] = b"\0cwm\0\0\0\0\x01\0\0\0\0\0\0\0";
const VARINTS: u8 = 2;

/// How often each block of a function ran.
#[derive(Debug, PartialEq)]
pub struct Counts {
    pub(super) package: u32,
    pub(super) function: u32,
    pub(super) blocks: Vec<u32>,
}

impl Counts {
    fn fit(&self, meta: &Meta) -> bool {
        let function = meta.function(self.package, self.function);
        function.is_some_and(|function| function.blocks.len() == self.blocks.len())
    }
}

pub fn in_file(bytes: &[u8], meta: &Meta) -> Result<Vec<Counts>, String> {
    let body = bytes.strip_prefix(MAGIC_AND_VERSION).ok_or("it is in an unknown format of Go's")?;
    let read = || {
        let mut bytes = Bytes(body.strip_suffix(FOOTER)?);
        bytes.array::<24>().filter(|header| header[16] == VARINTS)?;
        let (count, texts, arguments) = (bytes.le64()?, bytes.le32()?, bytes.le32()?);
        bytes.take(texts as usize + arguments as usize)?;
        let function = |_| {
            let (length, package, function) = (bytes.varint()?, bytes.varint()?, bytes.varint()?);
            let blocks = (0..length).map(|_| bytes.varint()).collect::<Option<_>>()?;
            Some(Counts { package, function, blocks }).filter(|counts| counts.fit(meta))
        };
        let all: Vec<_> = (0..count).map(function).collect::<Option<_>>()?;
        bytes.0.is_empty().then_some(all)
    };
    read().ok_or("it is damaged".into())
}

/// Also gives the bytes to clear. None if it makes no sense, as when a function was first entered
/// while it was read.
///
/// A function writes three words before its counters on entry: their number, its package from 1,
/// and its own number. Those must stay, since a literal in it only counts.
pub fn in_memory(memory: &[u8], meta: &Meta) -> Option<(Vec<Counts>, Vec<Range<usize>>)> {
    let (mut bytes, mut all, mut set) = (Bytes(memory), Vec::new(), Vec::<Range<usize>>::new());
    while let Some(length) = bytes.le32() {
        if length == 0 {
            continue;
        }
        let (package, function) = (bytes.le32()?, bytes.le32()?);
        let start = memory.len() - bytes.0.len();
        let blocks: Vec<_> = (0..length).map(|_| bytes.le32()).collect::<Option<_>>()?;
        // Those of Go's own runtime have negative numbers.
        if package.cast_signed() < 0 {
            continue;
        }
        let counts = Counts { package: package.checked_sub(1)?, function, blocks };
        counts.fit(meta).then_some(())?;
        for (at, _) in (start..).step_by(4).zip(&counts.blocks).filter(|(_, hits)| **hits > 0) {
            match set.last_mut() {
                Some(last) if last.end == at => last.end += 4,
                _ => set.push(at..at + 4),
            }
        }
        all.extend(counts.blocks.iter().any(|&hits| hits > 0).then_some(counts));
    }
    Some((all, set))
}
