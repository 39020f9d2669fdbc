//! Hashes the values with which a program's package-level variables start. They hold what a build
//! adds to the code: embedded files, `-ldflags -X`, generated tables and the list of dependencies.
//! Addresses are left out, since any edit moves them.

use std::ops::Range;

use sha2::{Digest, Sha256};

use super::binary::{Binary, Field};
use crate::artifact::{Hash, add};
use crate::bytes::Bytes;

/// The most that the runtime's own table takes. It holds the sizes of the program's parts.
const TABLE_BYTES: u64 = 0x280;
/// An entry of an `embed.FS`: two strings and a hash.
const EMBEDDED_BYTES: usize = 48;

impl Binary {
    pub fn variables(&self) -> Option<Hash> {
        let (mut hasher, extent) = (Sha256::new(), self.extent()?);
        // Rounded, so that no number turns into an address as the program grows.
        let addresses = extent.start..extent.end.checked_next_power_of_two()?;
        let is_number = |word: u64| word != 0 && !addresses.contains(&word);

        let (numbers, variables) = (self.range(Field::Numbers)?, self.range(Field::Variables)?);
        let table = self.table..self.table.saturating_add(TABLE_BYTES);
        for (at, word) in (numbers.start..).step_by(8).zip(self.words(&numbers)?) {
            if is_number(word) && !table.contains(&at) {
                hasher.update(word.to_le_bytes());
            }
        }

        let words = self.words(&variables)?;
        let mask = pointer_mask(self.from(self.range(Field::PointerMask)?.start)?, words.len())?;
        for (index, &word) in words.iter().enumerate() {
            if !mask[index] {
                hasher.update(if is_number(word) { word } else { 0 }.to_le_bytes());
            } else if let Some(files) = self.embedded(word) {
                files.into_iter().for_each(|piece| add(&mut hasher, piece));
            } else if word < numbers.start && mask.get(index + 1) == Some(&false) {
                // A pointer to constants and then a number is a string, unless it leads to a function.
                let is_function = self.word(word).is_some_and(|to| addresses.contains(&to));
                let text = self.at(word, words[index + 1]).filter(|_| !is_function);
                add(&mut hasher, text.unwrap_or_default());
            }
        }
        Some(hasher.finalize().into())
    }

    fn words(&self, range: &Range<u64>) -> Option<Vec<u64>> {
        let mut bytes = Bytes(self.at(range.start, range.end.checked_sub(range.start)?)?);
        Some(std::iter::from_fn(|| bytes.le64()).collect())
    }

    /// The names and contents in an `embed.FS`: a slice whose entries come right after it.
    fn embedded(&self, address: u64) -> Option<Vec<&[u8]>> {
        let mut bytes = Bytes(self.from(address)?);
        let (first, count, capacity) = (bytes.le64()?, bytes.le64()?, bytes.le64()?);
        (first == address.wrapping_add(24) && count == capacity).then_some(())?;
        let mut pieces = Vec::new();
        for _ in 0..count {
            let mut entry = Bytes(bytes.take(EMBEDDED_BYTES)?);
            for _ in 0..2 {
                pieces.push(self.at(entry.le64()?, entry.le64()?).unwrap_or_default());
            }
        }
        Some(pieces)
    }
}

/// Which of `count` words are pointers, from the program that tells the garbage collector.
fn pointer_mask(program: &[u8], count: usize) -> Option<Vec<bool>> {
    let (mut program, mut mask) = (Bytes(program), Vec::new());
    loop {
        match usize::from(program.byte()?) {
            0 => break,
            bits @ ..0x80 => {
                let given = program.take(bits.div_ceil(8))?;
                mask.extend((0..bits).map(|bit| given[bit / 8] >> (bit % 8) & 1 == 1));
            }
            repeat => {
                let bits = if repeat == 0x80 { program.varint()? as usize } else { repeat - 0x80 };
                let from = mask.len().checked_sub(bits)?;
                let more = Some(bits * program.varint()? as usize).filter(|&more| more <= count)?;
                (from..from + more).for_each(|at| mask.push(mask[at]));
            }
        }
        (mask.len() <= count + 8).then_some(())?;
    }
    mask.resize(count, false);
    Some(mask)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_mask_has_given_and_repeated_bits() {
        let mask = pointer_mask(&[3, 0b011, 0x82, 2, 0x80, 1, 1, 0], 10).unwrap();
        assert_eq!(Vec::from_iter(mask.into_iter().map(u8::from)), [1, 1, 0, 1, 0, 1, 0, 0, 0, 0]);
        assert_eq!(pointer_mask(&[1, 1, 0x81, 0xff, 0xff, 0x7f, 0], 10), None);
    }
}
