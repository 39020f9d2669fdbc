//! What a step must have done with a file to notice a change to it.

use std::collections::BTreeSet;
use std::path::Path;

use forkspec_observe::{Mark, PROJECT};

use crate::table::Change;

/// Stands for a path in one of a world's tables: a project's file, or what a build wrote, as one
/// service has it.
pub(crate) type FileId = Mark;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Clue {
    /// It was edited.
    Content(FileId),
    /// It was edited, and coverage judges what the `reporters` do with it. `is_held` says that
    /// another service is known to have it.
    Uncovered { id: FileId, reporters: BTreeSet<String>, is_held: bool },
    /// The folder that describes a Python package has another version in its name.
    Version(FileId),
    /// Its permissions or its owner changed, and perhaps its content.
    Mode(FileId),
    /// It is gone, or is another type of file.
    Presence(FileId),
    /// It is new. `folders` are those above it, the nearest first.
    Absence { holder: String, path: Mark, folders: Vec<Mark>, name: Mark },
}

impl Clue {
    /// None for a new file.
    pub fn of(holder: &str, change: &Change) -> Option<Self> {
        let (id, old) = (held_by(holder, change.id()), change.old?);
        Some(match change.is_edit() {
            true if old.is_plain() => Self::Content(id),
            true if old.is_folder() => Self::Version(id),
            false if change.keeps_type() => Self::Mode(id),
            _ => Self::Presence(id),
        })
    }

    pub fn of_new(holder: &str, path: &Path) -> Self {
        Self::Absence {
            holder: holder.into(),
            path: Mark::of_path(path),
            folders: path.ancestors().skip(1).map(Mark::of_path).collect(),
            name: Mark::of_name(path),
        }
    }
}

/// Services that share an image each have their own files.
pub(crate) fn held_by(holder: &str, key: Mark) -> FileId {
    if holder == PROJECT { key } else { key.within(holder) }
}

impl Change {
    pub fn id(&self) -> FileId {
        Mark::of(&self.path)
    }
}
