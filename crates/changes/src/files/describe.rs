//! What is shown of a file that has changed.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use forkspec_model::changes::{Change, FileChange, LineChange};
use forkspec_secret::mask::{self, Place};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::walk::Entry;
use crate::cell::as_text;
use crate::limits::{LINE_CHARACTERS, SHOWN_LINES, TEXT_BYTES};

type Side = Option<(PathBuf, Metadata)>;

pub fn change(Entry { path, sides, .. }: &Entry, deadline: Instant) -> Option<FileChange> {
    let [old, new] = sides;
    let differs = |part: fn(&Metadata) -> (u32, u32)| {
        old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| part(&old.1) != part(&new.1))
    };
    let [before, after] = [old, new].map(|side| {
        let (path, metadata) = side.as_ref()?;
        let mut facts = vec![what(path, metadata)];
        if differs(|it| (it.mode() & 0o7777, 0)) {
            facts.push(format!("mode {:o}", metadata.mode() & 0o7777));
        }
        if differs(|it| (it.uid(), it.gid())) {
            facts.push(format!("owner {}:{}", metadata.uid(), metadata.gid()));
        }
        Some(facts.join(", "))
    });
    let (lines, note) = match [old, new].map(|side| text(path, side)) {
        [Ok(old), Ok(new)] => lines(&old, &new, deadline),
        [Err(why), _] | [_, Err(why)] => (Vec::new(), Some(why)),
    };
    let (change, path) = (Change::between(old, new)?, path.to_string_lossy().into());
    Some(FileChange { change, path, before, after, lines, note })
}

fn what(path: &Path, metadata: &Metadata) -> String {
    match (metadata.file_type(), metadata.len()) {
        (kind, 1) if kind.is_file() => "1 byte".into(),
        (kind, length) if kind.is_file() => format!("{length} bytes"),
        (kind, _) if kind.is_dir() => "folder".into(),
        (kind, _) if kind.is_symlink() => {
            format!("link to {}", path.read_link().unwrap_or_default().display())
        }
        _ => "socket, pipe or device".into(),
    }
}

/// It is masked whole, since the line that gives a secret away may not be among those that changed.
fn text(name: &Path, side: &Side) -> Result<String, String> {
    let Some((path, metadata)) = side.as_ref().filter(|it| it.1.is_file()) else {
        return Ok(String::new());
    };
    if metadata.len() > TEXT_BYTES {
        return Err(format!("the lines of a file over {} KiB are not compared", TEXT_BYTES >> 10));
    }
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    let text = as_text(&bytes).ok_or("binary")?;
    // As in /run/secrets/db_password.
    let name = name.file_stem().and_then(|it| it.to_str()).filter(|_| text.lines().count() == 1);
    Ok(mask::apply(text, &mask::shared().edits(name, text, Place::Text)))
}

fn lines(old: &str, new: &str, deadline: Instant) -> (Vec<LineChange>, Option<String>) {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline));
    let mut changed = Vec::new();
    for step in steps.iter().filter(|step| step.tag() != DiffTag::Equal) {
        changed.extend(step.old_range().map(|at| (Change::Deleted, at, old[at])));
        changed.extend(step.new_range().map(|at| (Change::Inserted, at, new[at])));
    }
    let line = |&(change, at, text): &(Change, usize, &str)| {
        let cut = text.char_indices().nth(LINE_CHARACTERS);
        let text = cut.map_or(text.into(), |(end, _)| format!("{}…", &text[..end]));
        LineChange { change, number: at + 1, text }
    };
    let note = format!("the first {SHOWN_LINES} of {} changed lines", changed.len());
    (
        changed.iter().take(SHOWN_LINES).map(line).collect(),
        (changed.len() > SHOWN_LINES).then_some(note),
    )
}
