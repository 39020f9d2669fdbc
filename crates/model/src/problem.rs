//! The one error type: what went wrong, where, and how to fix it.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// How the system says that a disk takes no more.
const FULL: [&str; 2] = ["No space left on device", "quota exceeded"];

/// A place in one of the user's files.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Location {
    /// Relative to the project's root.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1.
    pub column: u32,
    /// The text of that line, so that reports need not read the project.
    pub text: Option<String>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Problem {
    /// One line that names the file, field or service.
    pub message: String,
    pub location: Option<Box<Location>>,
    /// Evidence, such as a service's last output. An entry may span lines.
    pub details: Vec<String>,
    /// The fix.
    pub help: Option<String>,
    #[serde(skip)]
    pub kind: ProblemKind,
}

/// What code may ask of a problem, whose words are only for people.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ProblemKind {
    #[default]
    Other,
    /// The container of this service could not be made.
    Container(Box<str>),
    /// A program that was to be started is not in the container.
    MissingProgram,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        let (details, kind) = Default::default();
        Self { message: message.into(), location: None, details, help: None, kind }
    }

    #[must_use]
    pub fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind, ..self }
    }

    #[must_use]
    pub fn at(mut self, location: impl Into<Option<Location>>) -> Self {
        self.location = location.into().map(Box::new);
        self
    }

    /// Like [`Problem::at`], but a place that is already known stays.
    #[must_use]
    pub fn or_at(self, location: impl Into<Option<Location>>) -> Self {
        if self.location.is_some() { self } else { self.at(location) }
    }

    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    #[must_use]
    pub fn details(mut self, details: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.details.extend(details.into_iter().map(Into::into));
        self
    }

    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Puts `what` before the message: `what: message`.
    #[must_use]
    pub fn within(mut self, what: impl fmt::Display) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(location) = &self.location {
            write!(f, "\n  at {location}")?;
        }
        for line in self.details.iter().flat_map(|detail| detail.lines()) {
            write!(f, "\n  {line}")?;
        }
        match &self.help {
            Some(help) => write!(f, "\n  help: {help}"),
            None => Ok(()),
        }
    }
}

/// [`Problem::new`], with a message as for `format!`.
#[macro_export]
macro_rules! problem {
    ($($message:tt)*) => { $crate::Problem::new(format!($($message)*)) };
}

/// Turns a library's or the system's error into a [`Problem`] that says what was being done.
pub trait Context<T>: Sized {
    fn with_context<D: fmt::Display>(self, doing: impl FnOnce() -> D) -> Result<T>;

    fn context(self, doing: impl fmt::Display) -> Result<T> {
        self.with_context(|| doing)
    }

    /// As in `could not read a.txt: …`.
    fn path_context(self, doing: &str, path: &Path) -> Result<T> {
        self.with_context(|| format!("{doing} {}", path.display()))
    }
}

impl<T, E: std::error::Error> Context<T> for std::result::Result<T, E> {
    fn with_context<D: fmt::Display>(self, doing: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|error| {
            let cause = error.to_string();
            // By its words, since a library's error may wrap the system's.
            let is_full = FULL.iter().any(|words| cause.contains(words));
            let help = is_full.then(|| "free some space on that disk, and run again".into());
            Problem { help, ..Problem::new(format!("{}: {cause}", doing())) }
        })
    }
}

/// [`Problem::help`] and [`Problem::within`], for the error of a result.
pub trait Annotate {
    fn help(self, help: impl Into<String>) -> Self;
    fn within(self, what: impl fmt::Display) -> Self;
}

impl<T> Annotate for Result<T> {
    fn help(self, help: impl Into<String>) -> Self {
        self.map_err(|problem| problem.help(help))
    }

    fn within(self, what: impl fmt::Display) -> Self {
        self.map_err(|problem| problem.within(what))
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (word.chars().count() / 3).max(1))
        .min()
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_gets_its_fix() {
        let write = |path| std::fs::write(path, "text").context("could not write").unwrap_err();
        let help = "free some space on that disk, and run again";
        assert_eq!(write("/dev/full").help.as_deref(), Some(help));
        assert_eq!(write("/dev/null/file").help, None);
    }
}
