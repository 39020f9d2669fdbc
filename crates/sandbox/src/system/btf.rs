//! Where the running kernel's structures have their fields, by its own description of its types.
//!
//! Each run asks, so this only skims the megabytes that a library would parse in full.

use std::io;

const FILE: &str = "/sys/kernel/btf/vmlinux";
/// With version 1 and no flags.
const MAGIC: usize = 0x01_eb9f;
const STRUCT: usize = 4;
const UNION: usize = 5;
/// The size of a type's head, and of a member: a name and two numbers.
const ENTRY: usize = 12;

pub struct KernelTypes {
    bytes: Vec<u8>,
    names: usize,
    /// Where each type begins. Their ids count from 1.
    types: Vec<usize>,
    structs: Vec<usize>,
}

impl KernelTypes {
    pub fn read() -> io::Result<Self> {
        let bytes = std::fs::read(FILE)
            .map_err(|error| io::Error::other(format!("can't read {FILE}: {error}")))?;
        Self::parse(bytes).ok_or_else(|| io::Error::other(format!("{FILE} has an unknown format")))
    }

    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let mut all = Self { bytes, names: 0, types: Vec::new(), structs: Vec::new() };
        (all.word(0)? == MAGIC).then_some(())?;
        let mut at = all.word(4)? + all.word(8)?;
        let end = at + all.word(12)?;
        all.names = all.word(4)? + all.word(16)?;
        while at < end {
            let (kind, count) = all.kind(at)?;
            all.types.push(at);
            if kind == STRUCT {
                all.structs.push(at);
            }
            // What follows the head, by the numbers of `BTF_KIND_*`.
            at += ENTRY
                + match kind {
                    2 | 7..=12 | 16 | 18 => 0,
                    1 | 14 | 17 => 4,
                    3 => ENTRY,
                    STRUCT | UNION | 15 | 19 => count * ENTRY,
                    6 | 13 => count * 8,
                    _ => return None,
                };
        }
        Some(all)
    }

    /// In bytes.
    pub fn offset(&self, structure: &str, field: &str) -> io::Result<i16> {
        let mut named = self.structs.iter().filter(|&&at| self.is_named(at, structure));
        let bits = named.find_map(|&at| self.bits_before(at, field, 0));
        bits.and_then(|bits| i16::try_from(bits / 8).ok())
            .ok_or_else(|| io::Error::other(format!("its struct {structure} has no {field}")))
    }

    /// It also looks into members that have no name.
    fn bits_before(&self, at: usize, field: &str, depth: u8) -> Option<usize> {
        let (_, count) = self.kind(at).filter(|it| matches!(it.0, STRUCT | UNION) && depth < 8)?;
        (1..=count).map(|place| at + place * ENTRY).find_map(|member| {
            let bits = self.word(member + 8)? & 0xff_ffff;
            if self.word(member)? != 0 {
                return self.is_named(member, field).then_some(bits);
            }
            let inner = self.types.get(self.word(member + 4)?.checked_sub(1)?)?;
            Some(bits + self.bits_before(*inner, field, depth + 1)?)
        })
    }

    /// With the number of its members.
    fn kind(&self, at: usize) -> Option<(usize, usize)> {
        self.word(at + 4).map(|info| (info >> 24 & 0x7f, info & 0xff_ffff))
    }

    fn is_named(&self, at: usize, name: &str) -> bool {
        let text = self.word(at).and_then(|start| self.bytes.get(self.names + start..));
        text.and_then(|text| text.strip_prefix(name.as_bytes())?.first()) == Some(&0)
    }

    fn word(&self, at: usize) -> Option<usize> {
        match self.bytes.get(at..)? {
            [a, b, c, d, ..] => Some(u32::from_le_bytes([*a, *b, *c, *d]) as usize),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `struct s { int a; union { int b; }; }`
    fn sample() -> Vec<u8> {
        let int = [0, 1 << 24, 4, 32];
        let union = [0, 5 << 24 | 1, 4, 5, 1, 0];
        let outer = [1, 4 << 24 | 2, 8, 3, 1, 0, 0, 2, 32];
        let words = [&[MAGIC as u32, 24, 0, 76, 76, 7][..], &int, &union, &outer].concat();
        words.iter().flat_map(|word| word.to_le_bytes()).chain(*b"\0s\0a\0b\0").collect()
    }

    #[test]
    fn a_field_is_found_inside_a_member_with_no_name() {
        let types = KernelTypes::parse(sample()).unwrap();
        let offsets = ["a", "b", "s"].map(|field| types.offset("s", field).ok());
        assert_eq!(offsets, [Some(0), Some(4), None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn damage_causes_no_panic(at in 0..107usize, byte: u8, length in 90..120usize) {
            let mut bytes = sample();
            bytes[at] = byte;
            bytes.truncate(length);
            let _ = KernelTypes::parse(bytes).map(|types| types.offset("s", "b"));
        }
    }
}
