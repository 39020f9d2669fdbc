//! What one take found, in terms of the project's files. Paths are relative to its root.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Bytes of a project file: the first, and the one after the last.
pub type Span = (u32, u32);

/// What ran during a boot or a test. A test also depends on every take before it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// Empty if no service opts in. Otherwise every service of the fork is here.
    pub services: BTreeMap<String, ServiceCoverage>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ServiceCoverage {
    /// Why more may have run than `files` says.
    pub unknown: Option<String>,
    /// In the service's first take: the boot's, or that of the test that started it. A later
    /// take adds to `unreported` the files that ran where the service has no adapter.
    pub holdings: Option<Holdings>,
    /// The files that were loaded or ran. One comes twice if two scripts were made from it.
    pub files: Vec<FileCoverage>,
    /// The files whose text was used other than by loading them, or that ran where no hook is.
    pub texts: BTreeSet<PathBuf>,
    /// Absolute paths in the container: bundles, compiled files and maps that were used, and
    /// that are made only from the project's files and from packages. Each has those files.
    pub outputs: BTreeMap<PathBuf, BTreeSet<PathBuf>>,
}

/// The project files of which a service's image or volumes have a copy.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holdings {
    /// Its adapters would tell if one of these ran.
    pub reported: BTreeSet<PathBuf>,
    pub unreported: BTreeSet<PathBuf>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: PathBuf,
    /// Any part of it may have run.
    pub whole: bool,
    /// Sorted and apart.
    pub ran: Vec<Span>,
    /// Where coverage would notice code running, sorted and apart. A function with nothing here
    /// was folded or dropped by a compiler. None if it is everywhere, or an earlier take has said.
    pub visible: Option<Vec<Span>>,
    /// Lines, from 1, with their hits. Only for reports: `uses` is what decides.
    pub lines: Vec<(u32, u32)>,
    pub functions: Vec<FunctionHits>,
    pub form: Form,
}

/// The form in which a runtime got a file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Form {
    #[default]
    Unknown,
    /// No compiler has touched it.
    AsWritten,
    /// As part of the script at this path in the container.
    CompiledInto(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionHits {
    pub name: String,
    pub line: u32,
    pub hits: u32,
}

impl Coverage {
    /// A service whose take is incomplete, and why.
    pub fn unknown(&self) -> Option<(&str, &str)> {
        self.services
            .iter()
            .find_map(|(name, service)| Some((&**name, service.unknown.as_deref()?)))
    }

    pub fn files(&self) -> impl Iterator<Item = &FileCoverage> {
        self.services.values().flat_map(|service| &service.files)
    }
}

impl FileCoverage {
    pub fn whole(path: PathBuf) -> Self {
        Self { path, whole: true, ..Self::default() }
    }

    /// Whether the take may depend on a function. `own` is its body, without its signature and
    /// without the bodies of the functions in it.
    pub fn uses(&self, own: &[Span]) -> bool {
        let meets = |spans: &[Span]| own.iter().any(|&part| overlaps(spans, part));
        self.whole || meets(&self.ran) || self.visible.as_ref().is_some_and(|spans| !meets(spans))
    }
}

fn overlaps(spans: &[Span], (start, end): Span) -> bool {
    let next = spans.partition_point(|span| span.1 <= start);
    start < end && spans.get(next).is_some_and(|span| span.0 < end)
}

/// Sorts spans, and joins those that touch.
pub(crate) fn tidy(mut spans: Vec<Span>) -> Vec<Span> {
    spans.retain(|span| span.0 < span.1);
    spans.sort_unstable();
    spans.dedup_by(|next, last| {
        let touches = next.0 <= last.1;
        if touches {
            last.1 = last.1.max(next.1);
        }
        touches
    });
    spans
}
