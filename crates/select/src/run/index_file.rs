//! The index of a run: where it is, and what to do when it can't be used.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use forkspec_host::{Caller, Events};
use forkspec_model::{Logged, Problem, Result, problem};

use crate::baseline::Known;
use crate::index::{Index, Unusable};

pub const OWN_INDEX: &str = ".forkspec/index.sqlite";

pub struct IndexFile {
    path: PathBuf,
    /// As the user knows it.
    name: String,
    events: Events,
    contents: Mutex<Contents>,
}

struct Contents {
    /// None if nothing is to be kept.
    index: Option<Index>,
    /// What it held at the start, or why nothing is known.
    known: Result<Known, String>,
}

impl IndexFile {
    /// If it `keeps` baselines, it makes a missing index and replaces one that is of no use.
    pub fn open(root: &Path, named: Option<&Path>, keeps: bool, events: &Events) -> Self {
        let path = named.map_or_else(|| root.join(OWN_INDEX), PathBuf::from);
        let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        let missing = format!("there is no index at {name} yet");
        let is_new = path.metadata().map_or(true, |file| file.is_file() && file.len() == 0);
        let opened = (!is_new).then(|| read(&path));
        let contents = Mutex::new(Contents { index: None, known: Err(missing) });
        let file = Self { path, name, events: events.clone(), contents };
        let replace = match opened {
            None => keeps,
            Some(Ok((index, known))) => {
                *file.contents() = Contents { index: Some(index), known: Ok(known) };
                false
            }
            Some(Err(why)) => {
                // A file that the user has named may be anything, and is not ours to replace.
                let is_own = why == Unusable::Foreign && named.is_none();
                let why = if is_own { Unusable::Damaged } else { why };
                let is_spent = matches!(why, Unusable::Damaged | Unusable::Older);
                let problem = explain(&file.name, &why);
                file.contents().known = Err(problem.message.clone());
                if !is_spent {
                    events.warn(problem);
                } else if keeps {
                    fs::remove_file(&file.path).or_log("the old index stays");
                }
                is_spent && keeps
            }
        };
        if replace {
            file.contents().index = create(&file.path).map_err(|why| file.warn(&why)).ok();
        }
        file
    }

    /// It is given once.
    pub fn known(&self) -> Result<Known, String> {
        std::mem::replace(&mut self.contents().known, Ok(Known::default()))
    }

    /// Forgets every baseline, and says why.
    pub fn discard(&self) -> String {
        self.write(|index| index.tidy(&|_| false));
        explain(&self.name, &Unusable::Damaged).message
    }

    /// A failure is no reason to end the run: a test whose pass wasn't kept runs again.
    pub fn write(&self, change: impl FnOnce(&mut Index) -> Result<(), Unusable>) {
        let mut contents = self.contents();
        if let Some(Err(why)) = contents.index.as_mut().map(change) {
            contents.index = None;
            self.warn(&why);
        }
    }

    fn warn(&self, why: &Unusable) {
        let problem = explain(&self.name, why).within("this run's results are not kept");
        self.events.warn(problem);
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Adds the baselines of other indexes to one, which it makes if need be. Gives how many tests
/// have a pass there. If any of them can't be used, nothing is changed.
pub fn merge_indexes(into: &Path, from: &[PathBuf]) -> Result<usize> {
    let blame = |path: &Path, why| explain(&path.display().to_string(), &why);
    let open = |path: &Path| read(path).map(|(index, _)| index).map_err(|why| blame(path, why));
    let mut others = from.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;
    let mut index = match into.exists() {
        true => open(into)?,
        false => create(into).map_err(|why| blame(into, why))?,
    };
    let merged = index.merge(&mut others).and_then(|count| index.tidy(&|_| true).map(|()| count));
    merged.map_err(|why| blame(into, why))
}

fn read(path: &Path) -> Result<(Index, Known), Unusable> {
    let mut index = Index::open(path)?;
    let known = index.load()?;
    Ok((index, known))
}

fn create(path: &Path) -> Result<Index, Unusable> {
    // Under another name, since another run may be making it too and must not see it emptied.
    let empty = path.with_extension(format!("{:x}.new", RandomState::new().hash_one(())));
    let made = Caller::find().create_file(&empty).map(drop);
    let placed = made.and_then(|()| match fs::hard_link(&empty, path) {
        Err(_) if !path.exists() => fs::rename(&empty, path),
        _ => Ok(()),
    });
    let _ = fs::remove_file(&empty);
    placed.map_err(|error| Unusable::Failed(error.to_string()))?;
    Index::open(path)
}

fn explain(name: &str, why: &Unusable) -> Problem {
    let (what, help) = match why {
        Unusable::Damaged => ("is damaged".into(), "delete it; a run makes a new one"),
        Unusable::Older => ("is from an older forkspec".into(), "delete it; a run makes a new one"),
        Unusable::Newer => (
            "is from a newer forkspec".into(),
            "it is left as it is: update forkspec, or delete the file",
        ),
        Unusable::Foreign => (
            "is some other kind of file".into(),
            "it is left as it is: give --index an index, or a file that doesn't exist yet",
        ),
        Unusable::Failed(error) => {
            (format!("can't be used: {error}"), "check the path, and that its disk has free space")
        }
    };
    problem!("the index at {name} {what}").help(help)
}
