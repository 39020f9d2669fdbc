//! Finds its way in a Go program without symbols, by the table that the linker leaves for the
//! runtime: `moduledata`.

use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::ops::Range;

use memchr::memmem;
use object::elf::{R_AARCH64_RELATIVE, R_X86_64_RELATIVE};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSegment, ReadCache, RelocationFlags};

use super::meta::Meta;
use crate::bytes::Bytes;

/// The first bytes of the table of functions, since Go 1.20.
const FUNCTIONS_MAGIC: &[u8] = b"\xf1\xff\xff\xff\0\0";

/// The places of the table's fields, in words. Each but the last begins a pair.
#[derive(Clone, Copy)]
pub(super) enum Field {
    Names = 1,
    Numbers = 24,
    Variables = 26,
    ZeroedNumbers = 30,
    Counters = 32,
    PointerMask = 35,
}

/// How a file was built.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Build {
    NotGo,
    Plain,
    Covered,
}

impl Build {
    /// It reads little of the file.
    pub fn of(file: impl Read + Seek) -> Self {
        let cache = ReadCache::new(file);
        let elf = ElfFile64::<LittleEndian, _>::parse(&cache).ok();
        match elf.as_ref().and_then(|elf| elf.section_by_name(".go.buildinfo")?.data().ok()) {
            None => Self::NotGo,
            Some(info) if memmem::find(info, b"\t-cover=true\n").is_some() => Self::Covered,
            Some(_) => Self::Plain,
        }
    }
}

/// Addresses are those in the file. A process may have all of them moved by the same distance.
pub struct Binary {
    bytes: Vec<u8>,
    /// Where each is loaded, and its bytes.
    segments: Vec<(Range<u64>, Range<usize>)>,
    pub(super) table: u64,
    pub entry: u64,
    pub counters: Range<u64>,
}

impl Binary {
    /// None unless it is laid out as forkspec expects.
    pub fn read(bytes: Vec<u8>) -> Option<Self> {
        let elf = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
        let segments = elf.segments().map(|segment| {
            let (address, (offset, size)) = (segment.address(), segment.file_range());
            let loaded = address..address.checked_add(segment.size())?;
            Some((loaded, offset as usize..offset.checked_add(size)? as usize))
        });
        let segments = segments.collect::<Option<_>>()?;
        let section = [".go.module", ".noptrdata"].iter().find_map(|it| elf.section_by_name(it))?;
        let (first, words) = (section.address(), section.data().ok()?.len() as u64 / 8);
        let relative = [R_X86_64_RELATIVE, R_AARCH64_RELATIVE];
        let relative = relative.map(|r_type| RelocationFlags::Elf { r_type });
        let pointers = elf.dynamic_relocations().into_iter().flatten();
        let pointers = pointers.filter(|(_, it)| relative.contains(&it.flags()));
        let pointers = Vec::from_iter(pointers.map(|(at, it)| (at, it.addend().to_le_bytes())));

        let entry = elf.entry();
        let mut binary = Self { bytes, segments, table: 0, entry, counters: 0..0 };
        for (at, value) in pointers {
            let place = binary.place(at, 8)?;
            binary.bytes.get_mut(place)?.copy_from_slice(&value);
        }
        let is_table =
            |&at: &u64| binary.word(at).and_then(|to| binary.at(to, 6)) == Some(FUNCTIONS_MAGIC);
        binary.table = (0..words).map(|word| first.wrapping_add(word * 8)).find(is_table)?;
        let (around, own) = (binary.range(Field::ZeroedNumbers)?, binary.range(Field::Counters)?);
        let is_sound = [around.start, own.start, own.end, around.end].is_sorted();
        is_sound.then_some(Self { counters: own, ..binary })
    }

    /// Those of `metas` that it may have written, by their places.
    pub fn find_own(&self, metas: &[&Meta]) -> Vec<usize> {
        let holds = |hash: &[u8; 16]| memmem::find(&self.bytes, hash).is_some();
        let mut own = Vec::from_iter(0..metas.len());
        own.retain(|&at| metas[at].packages.last().is_some_and(|main| holds(&main.hash)));
        if own.len() > 1 {
            own.retain(|&at| metas[at].packages.iter().all(|package| holds(&package.hash)));
        }
        own
    }

    /// The paths of the packages from which it has a function, even one that was inlined.
    pub(super) fn packages(&self) -> BTreeSet<String> {
        let names = self.range(Field::Names).and_then(|pair| self.at(pair.start, pair.end));
        let names = String::from_utf8_lossy(names.unwrap_or_default());
        let packages = names.split('\0').filter_map(|name| {
            let name = name.split(['[', '(']).next()?;
            let last = name.rfind('/').unwrap_or(0);
            Some(&name[..last + name[last..].find('.')?])
        });
        BTreeSet::from_iter(packages).iter().map(|path| path.replace("%2e", ".")).collect()
    }

    pub(super) fn range(&self, field: Field) -> Option<Range<u64>> {
        let at = self.table.checked_add(field as u64 * 8)?;
        Some(self.word(at)?..self.word(at.checked_add(8)?)?)
    }

    /// From the first address that it has to the last.
    pub(super) fn extent(&self) -> Option<Range<u64>> {
        Some(self.segments.first()?.0.start..self.segments.last()?.0.end)
    }

    pub(super) fn word(&self, address: u64) -> Option<u64> {
        Bytes(self.at(address, 8)?).le64()
    }

    pub(super) fn at(&self, address: u64, length: u64) -> Option<&[u8]> {
        self.bytes.get(self.place(address, length)?)
    }

    /// All that its segment has from there on.
    pub(super) fn from(&self, address: u64) -> Option<&[u8]> {
        let (loaded, bytes) = self.segments.iter().find(|(it, _)| it.contains(&address))?;
        self.bytes.get(bytes.clone())?.get((address - loaded.start) as usize..)
    }

    fn place(&self, address: u64, length: u64) -> Option<Range<usize>> {
        let (loaded, bytes) = self.segments.iter().find(|(it, _)| it.contains(&address))?;
        let start = bytes.start.checked_add((address - loaded.start) as usize)?;
        Some(start..start.checked_add(length as usize).filter(|&end| end <= bytes.end)?)
    }
}
