//! The framing of CRIU's images, and the two kinds that say what is in a process's memory.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use prost::Message;
use prost::encoding::{self, DecodeContext};

use crate::system::memory;

pub const PAGE: u64 = 4096;
/// Two magic numbers.
pub const HEADER: usize = 8;
const MAPPINGS_FIELD: u32 = 14;
const PRESENT: u32 = 4;

/// The fields of a mapping that are read or changed. The numbers are CRIU's.
#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct DumpedMapping {
    #[prost(uint64, required, tag = "1")]
    pub start: u64,
    #[prost(uint64, required, tag = "2")]
    pub end: u64,
    #[prost(uint64, required, tag = "3")]
    pub offset: u64,
    #[prost(uint64, required, tag = "4")]
    pub file: u64,
    #[prost(uint32, required, tag = "5")]
    pub protection: u32,
    #[prost(uint32, required, tag = "6")]
    pub flags: u32,
    #[prost(uint32, required, tag = "7")]
    pub status: u32,
    #[prost(sint64, required, tag = "8")]
    pub fd: i64,
}

#[derive(prost::Message)]
struct PagemapHead {
    #[prost(uint32, required, tag = "1")]
    pages: u32,
}

#[derive(prost::Message)]
struct PagemapEntry {
    #[prost(uint64, required, tag = "1")]
    address: u64,
    #[prost(uint32, required, tag = "2")]
    short_count: u32,
    #[prost(uint32, optional, tag = "4")]
    flags: Option<u32>,
    #[prost(uint64, optional, tag = "5")]
    count: Option<u64>,
}

/// Pages that follow each other both in memory and in their file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PageRun {
    pub address: u64,
    pub length: u64,
    pub offset: u64,
    flags: u32,
}

impl PageRun {
    pub fn new(addresses: Range<u64>, offset: u64) -> Self {
        let length = addresses.end - addresses.start;
        Self { address: addresses.start, length, offset, flags: PRESENT }
    }

    pub fn end(&self) -> u64 {
        self.address + self.length
    }

    pub fn within(&self, range: Range<u64>) -> Option<Self> {
        let (address, end) = (self.address.max(range.start), self.end().min(range.end));
        let offset = self.offset + (address - self.address);
        (address < end).then(|| Self { address, length: end - address, offset, ..*self })
    }
}

/// A `pagemap-PID.img`.
pub struct Pagemap {
    /// Up to the first run.
    head: Vec<u8>,
    pub pages_file: String,
    /// In the order of their addresses.
    pub runs: Vec<PageRun>,
}

impl Pagemap {
    pub fn file(images: &Path, process: i32) -> PathBuf {
        images.join(format!("pagemap-{process}.img"))
    }

    pub fn read(images: &Path, process: i32) -> io::Result<Self> {
        let pagemap = Self::decode(&fs::read(Self::file(images, process))?)?;
        let listed = pagemap.runs.iter().map(|run| run.length).sum::<u64>() / PAGE;
        // As with a CRIU that compresses pages.
        if images.join(&pagemap.pages_file).metadata()?.len() != listed * memory::page_bytes() {
            return Err(io::Error::other("a file of pages isn't as long as its list says"));
        }
        Ok(pagemap)
    }

    fn decode(bytes: &[u8]) -> io::Result<Self> {
        let mut rest = bytes.get(HEADER..).ok_or_else(unknown)?;
        let pages_file = format!("pages-{}.img", PagemapHead::decode(take(&mut rest)?)?.pages);
        let (head, mut runs) = (bytes[..bytes.len() - rest.len()].to_vec(), Vec::<PageRun>::new());
        while !rest.is_empty() {
            let entry = PagemapEntry::decode(take(&mut rest)?)?;
            let (flags, last) = (entry.flags.unwrap_or(PRESENT), runs.last());
            let length = entry.count.unwrap_or(entry.short_count.into()).checked_mul(PAGE);
            let length = length.filter(|length| entry.address.checked_add(*length).is_some());
            if flags & PRESENT == 0 || last.is_some_and(|last| last.end() > entry.address) {
                return Err(unknown());
            }
            let offset = last.map_or(0, |last| last.offset + last.length);
            let length = length.ok_or_else(unknown)?;
            runs.push(PageRun { address: entry.address, length, offset, flags });
        }
        Ok(Self { head, pages_file, runs })
    }

    /// The image of a file of pages that holds only these runs.
    pub fn encode(&self, runs: &[PageRun]) -> Vec<u8> {
        let mut bytes = self.head.clone();
        for run in runs {
            let count = run.length / PAGE;
            let entry = PagemapEntry {
                address: run.address,
                short_count: count as u32,
                flags: Some(run.flags),
                count: Some(count),
            };
            put(&mut bytes, &entry.encode_to_vec());
        }
        bytes
    }

    pub fn runs_within(&self, range: Range<u64>) -> impl Iterator<Item = PageRun> {
        let first = self.runs.partition_point(|run| run.end() <= range.start);
        self.runs[first..].iter().map_while(move |run| run.within(range.clone()))
    }
}

/// Copies an `mm-PID.img`. For a mapping, `change` may give its new values, after any mappings
/// to put before it. Fields that aren't known here stay.
pub fn edit_mappings(
    bytes: &[u8],
    mut change: impl FnMut(DumpedMapping) -> Option<Vec<DumpedMapping>>,
) -> io::Result<Vec<u8>> {
    let (header, mut rest) = bytes.split_at_checked(HEADER).ok_or_else(unknown)?;
    let decoded = |old: &[u8]| Ok(change(DumpedMapping::decode(old)?));
    let mut bytes = header.to_vec();
    put(&mut bytes, &edit_field(take(&mut rest)?, MAPPINGS_FIELD, decoded)?);
    rest.is_empty().then_some(bytes).ok_or_else(unknown)
}

/// Copies a message. For a value of `field`, `change` may give what is to change in it, after any
/// new values to put before it.
pub fn edit_field<M: Message>(
    mut rest: &[u8],
    field: u32,
    mut change: impl FnMut(&[u8]) -> io::Result<Option<Vec<M>>>,
) -> io::Result<Vec<u8>> {
    let mut edited = Vec::new();
    while !rest.is_empty() {
        let (from, mut old) = (rest, Vec::new());
        let (tag, kind) = encoding::decode_key(&mut rest)?;
        let new = if tag == field {
            encoding::bytes::merge(kind, &mut old, &mut rest, DecodeContext::default())?;
            change(&old)?
        } else {
            encoding::skip_field(kind, tag, &mut rest, DecodeContext::default())?;
            None
        };
        if let Some([before @ .., own]) = new.as_deref() {
            encoding::message::encode_repeated(tag, before, &mut edited);
            // Of a field that comes twice, the last counts.
            encoding::bytes::encode(tag, &[old, own.encode_to_vec()].concat(), &mut edited);
        } else {
            edited.extend(&from[..from.len() - rest.len()]);
        }
    }
    Ok(edited)
}

/// The messages of an image that holds nothing else.
pub fn entries(bytes: &[u8]) -> io::Result<Vec<&[u8]>> {
    let (mut rest, mut entries) = (bytes.get(HEADER..).ok_or_else(unknown)?, Vec::new());
    while !rest.is_empty() {
        entries.push(take(&mut rest)?);
    }
    Ok(entries)
}

fn take<'a>(bytes: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk().ok_or_else(unknown)?;
    let (entry, rest) =
        rest.split_at_checked(u32::from_ne_bytes(*length) as usize).ok_or_else(unknown)?;
    *bytes = rest;
    Ok(entry)
}

pub fn put(bytes: &mut Vec<u8>, entry: &[u8]) {
    bytes.extend((entry.len() as u32).to_ne_bytes());
    bytes.extend(entry);
}

pub fn unknown() -> io::Error {
    io::Error::other("an image of CRIU's has an unknown format")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(entries: &[Vec<u8>]) -> Vec<u8> {
        let mut bytes = b"twomagic".to_vec();
        entries.iter().for_each(|entry| put(&mut bytes, entry));
        bytes
    }

    fn pagemap() -> Vec<u8> {
        let entry = |page: u64, count: u32| {
            let (address, flags) = (page * PAGE, Some(PRESENT));
            PagemapEntry { address, short_count: count, flags, count: Some(count.into()) }
                .encode_to_vec()
        };
        image(&[PagemapHead { pages: 7 }.encode_to_vec(), entry(10, 4), entry(20, 4)])
    }

    #[test]
    fn runs_are_cut_at_a_mapping_s_ends_and_keep_their_place_in_the_file() {
        let map = Pagemap::decode(&pagemap()).unwrap();
        assert_eq!((map.encode(&map.runs), &*map.pages_file), (pagemap(), "pages-7.img"));
        let pages = |from: u64, to: u64| -> Vec<_> {
            let runs = map.runs_within(from * PAGE..to * PAGE);
            runs.map(|run| [run.address, run.length, run.offset].map(|bytes| bytes / PAGE))
                .collect()
        };
        assert_eq!(pages(12, 21), [[12, 2, 2], [20, 1, 4]]);
        assert_eq!(pages(21, 99), [[21, 3, 5]]);
        assert!(pages(14, 20).is_empty());
    }

    #[test]
    fn an_edit_keeps_unknown_fields() {
        let old = DumpedMapping { start: 1, end: 2, ..DumpedMapping::default() };
        let (advice, mut fields) = (vec![9 << 3, 77], vec![1 << 3, 55]);
        encoding::bytes::encode(
            MAPPINGS_FIELD,
            &[old.encode_to_vec(), advice.clone()].concat(),
            &mut fields,
        );
        let before = image(&[fields]);
        assert_eq!(edit_mappings(&before, |_| None).unwrap(), before);

        let new = [DumpedMapping::default(), DumpedMapping { offset: 5, ..old }];
        let (after, mut seen) = (edit_mappings(&before, |_| Some(new.into())).unwrap(), Vec::new());
        edit_mappings(&after, |mapping| {
            seen.push(mapping);
            None
        })
        .unwrap();
        assert_eq!(seen, new);
        assert!(
            [&advice[..], &[1 << 3, 55]]
                .iter()
                .all(|kept| after.windows(2).any(|pair| pair == *kept))
        );
    }

    #[test]
    fn no_damage_panics() {
        for bit in 0..pagemap().len() * 8 {
            let mut bad = pagemap();
            bad[bit / 8] ^= 1 << (bit % 8);
            let _ = (Pagemap::decode(&bad), edit_mappings(&bad, |_| None));
        }
        assert!(Pagemap::decode(&pagemap()[..pagemap().len() - 1]).is_err());
    }
}
