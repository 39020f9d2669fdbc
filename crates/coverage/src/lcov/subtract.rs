//! Turns a cumulative report into a delta.

use super::read::FileRecord;

/// Leaves in `now` only what ran since `earlier`, if no count has gone down, and tells if it did.
/// Taking a delta for a cumulative report is harmless: what is left out was in the earlier take.
pub fn subtract(now: &mut Vec<FileRecord>, earlier: &[FileRecord]) -> bool {
    let has_grown = |(new, old): (&FileRecord, &FileRecord)| {
        new.path == old.path
            && new.lines.keys().eq(old.lines.keys())
            && new.lines.values().zip(old.lines.values()).all(|(new, old)| new >= old)
    };
    if now.len() != earlier.len() || !now.iter().zip(earlier).all(has_grown) {
        return false;
    }
    for (new, old) in now.iter_mut().zip(earlier) {
        new.lines.values_mut().zip(old.lines.values()).for_each(|(new, old)| *new -= old);
        new.lines.retain(|_, hits| *hits > 0);
        for (new, old) in new.functions.iter_mut().zip(&old.functions) {
            new.hits = new.hits.saturating_sub(old.hits);
        }
        new.functions.retain(|function| function.hits > 0);
    }
    now.retain(|record| {
        record.doubtful || !record.lines.is_empty() || !record.functions.is_empty()
    });
    true
}
