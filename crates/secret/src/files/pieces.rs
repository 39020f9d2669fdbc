//! Texts that are read one after the other, so that a secret can span several.

use std::ops::Deref;

use crate::mask::{Edit, Masker, Place, apply};

pub fn join(pieces: &[impl Deref<Target = String>], separator: &str) -> String {
    pieces.iter().map(|piece| piece.as_str()).collect::<Vec<_>>().join(separator)
}

/// For each piece, its share of the edits of the whole. A share comes with whether it is the first.
pub fn edits(masker: &mut Masker, pieces: &[&str], separator: &str) -> Vec<Vec<(Edit, bool)>> {
    let all = masker.edits(None, &pieces.join(separator), Place::Text);
    let (mut rest, mut start) = (&all[..], 0);
    let share = |piece: &&str| {
        let end = start + piece.len();
        rest = &rest[rest.partition_point(|(range, _)| range.end <= start)..];
        let own = rest.iter().take_while(|(range, _)| range.start < end).map(|(range, mark)| {
            let own = range.start.max(start) - start..range.end.min(end) - start;
            ((own, mark.clone()), range.start >= start)
        });
        let own = own.filter(|((range, _), _)| !range.is_empty()).collect();
        start = end + separator.len();
        own
    };
    pieces.iter().map(share).collect()
}

/// Each line that has some of a secret gets its mark.
pub fn mask_lines(masker: &mut Masker, lines: &mut [&mut String]) {
    let texts: Vec<_> = lines.iter().map(|line| line.as_str()).collect();
    let shares = edits(masker, &texts, "\n");
    for (line, share) in lines.iter_mut().zip(shares).filter(|(_, share)| !share.is_empty()) {
        **line = apply(line, &share.into_iter().map(|(edit, _)| edit).collect::<Vec<_>>());
    }
}
