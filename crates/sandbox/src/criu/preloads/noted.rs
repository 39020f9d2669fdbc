//! Reads the [`Notes`].

use super::c::pread;
use super::notes::{Notes, Span};

/// All is 0 if there are none.
pub fn notes() -> Notes {
    // SAFETY: it holds only numbers, and the read is of its size.
    unsafe {
        let mut notes: Notes = core::mem::zeroed();
        pread(0, (&raw mut notes).cast(), size_of::<Notes>(), 0);
        notes
    }
}

pub fn pair(index: u32) -> [u32; 2] {
    let (mut pair, at) = ([0; 2], size_of::<Notes>() as i64 + i64::from(index) * 8);
    // SAFETY: the read is of its size.
    unsafe { pread(0, (&raw mut pair).cast(), size_of_val(&pair), at) };
    pair
}

pub fn withheld(notes: &Notes, index: u32) -> Span {
    let first = size_of::<Notes>() as i64 + i64::from(notes.pairs) * 8;
    let (mut span, at) = ([0; 3], first + i64::from(index) * size_of::<Span>() as i64);
    // SAFETY: the read is of its size.
    unsafe { pread(0, (&raw mut span).cast(), size_of_val(&span), at) };
    span
}
