//! What a test's last pass depended on.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use forkspec_context::{Read, Rule};
use forkspec_coverage::{Coverage, FileCoverage, Form};
use serde::{Deserialize, Serialize};

use crate::blobs::Blobs;
use crate::digest::Digest;
use crate::host::HostRead;
use crate::opens::Opens;
use crate::present::Present;
use crate::table::Table;

/// All that an index holds.
#[derive(Debug, Clone, Default)]
pub struct Known {
    /// By the test's id.
    pub tests: HashMap<String, (LastResult, Option<Digest>)>,
    /// The tests that have failed or been flaky of late.
    pub failed_lately: HashSet<String>,
    pub blobs: Blobs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LastResult {
    Passed,
    Failed,
    Flaky,
    Blocked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub world: Digest,
    /// Its place in the tree, and which modules it is made of.
    pub lineage: Digest,
    /// Names its [`StepChain`].
    pub trail: Digest,
}

/// The steps of the boot, of each ancestor and of a test. A child's trail names its parent's, so a
/// long chain of tests takes no more room than as many apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepChain {
    /// None for the boot's.
    pub above: Option<Digest>,
    pub step: Digest,
}

/// What a boot or a test has used.
pub struct Taken<'a> {
    pub reads: BTreeSet<Read>,
    pub coverage: &'a Coverage,
    pub opens: Opens,
    pub started: Vec<Started>,
    /// An allowed host that it connected to.
    pub outside: Option<String>,
}

/// A service that a test added. Its image is only built when the test runs, so nothing shows what
/// a rebuild would change, and every file in its reach counts whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Started {
    pub name: String,
    pub rules: Vec<Rule>,
    /// The references of the images that it needs.
    pub bases: Vec<String>,
}

/// A [`Taken`] as it is kept.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Step {
    pub reads: Vec<(Read, Digest)>,
    pub files: Vec<Use>,
    /// The files that a service used as text.
    pub texts: BTreeSet<String>,
    pub opens: Opens,
    /// For each service, the outputs that coverage maps back.
    pub outputs: Vec<(String, Vec<Output>)>,
    /// Names a [`Holders`].
    pub holders: Option<Digest>,
    /// Each with its files and its bases.
    pub started: Vec<(Started, Table, Option<Digest>)>,
    /// A service whose coverage is incomplete.
    pub unknown: Option<String>,
    pub outside: Option<String>,
    pub host_reads: Vec<(HostRead, Digest)>,
    /// Why what was used on the host is not known.
    pub host_unknown: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    pub key: Vec<u8>,
    /// Names the set of the project's files that its map lists.
    pub sources: Digest,
    /// Names a `Compiled`. None for a map, and for a script that is not in the image.
    pub compiled: Option<Digest>,
}

/// A file that was loaded.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Use {
    pub path: String,
    /// Names a `Shape`. None if the file counts whole.
    pub shape: Option<Digest>,
    /// Its functions that ran, in order.
    pub ran: Vec<u32>,
    /// Whether a compiler may have dropped its imports, and no image has the result to show it.
    pub hides_imports: bool,
}

/// By the service's name.
pub(crate) type Holders = BTreeMap<String, Held>;

/// The project files of which a service has a copy.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Held {
    pub reported: BTreeSet<String>,
    pub unreported: BTreeSet<String>,
}

impl Baseline {
    pub fn store(&self, blobs: &mut Blobs) -> Digest {
        blobs.put(self, &[self.trail, self.world])
    }
}

impl StepChain {
    pub fn store(&self, blobs: &mut Blobs) -> Digest {
        blobs.put(self, &Vec::from_iter(self.above.into_iter().chain([self.step])))
    }
}

impl Step {
    pub fn on_host(reads: Vec<&HostRead>, unknown: Option<String>, present: &dyn Present) -> Self {
        let digested = reads.into_iter().map(|read| (read.clone(), present.digest_on_host(read)));
        Self { host_reads: digested.collect(), host_unknown: unknown, ..Self::default() }
    }
}

impl Taken<'_> {
    pub fn store(self, present: &dyn Present, blobs: &mut Blobs) -> Digest {
        let Self { reads, coverage, opens, started, outside } = self;
        let mut step = Step {
            reads: reads.into_iter().map(|read| (read.clone(), present.digest_of(&read))).collect(),
            texts: coverage.services.values().flat_map(|service| keys(&service.texts)).collect(),
            holders: holders(coverage).map(|holders| blobs.put(&holders, &[])),
            unknown: coverage.unknown().map(|(service, _)| service.into()),
            opens,
            outside,
            ..Step::default()
        };
        for (name, service) in &coverage.services {
            step.files.extend(service.files.iter().map(|it| Use::new(name, it, present, blobs)));
            let outputs = Vec::from_iter(service.outputs.iter().map(|(path, sources)| {
                let is_map = path.extension().is_some_and(|extension| extension == "map");
                let compiled = if is_map { None } else { present.compiled(name, path) };
                Output {
                    key: present.registry().output_key(path),
                    sources: blobs.put(&keys(sources), &[]),
                    compiled: compiled.map(|compiled| blobs.put(&*compiled, &[])),
                }
            }));
            step.outputs.extend((!outputs.is_empty()).then(|| (name.clone(), outputs)));
        }
        for service in started {
            let files = present.reach(&service.rules);
            let bases = files.as_ref().and(present.registry().bases(&service.bases));
            step.started.push((service, Table::new(&files.unwrap_or_default(), blobs), bases));
        }
        let shapes = step.files.iter().filter_map(|file| file.shape);
        let pieces = step.started.iter().flat_map(|(_, files, _)| files.0.iter().copied());
        let outputs = step.outputs.iter().flat_map(|(_, outputs)| outputs);
        let sources =
            outputs.flat_map(|output| output.compiled.into_iter().chain([output.sources]));
        let links: Vec<_> = shapes.chain(pieces).chain(sources).chain(step.holders).collect();
        blobs.put(&step, &links)
    }
}

impl Use {
    fn new(service: &str, file: &FileCoverage, present: &dyn Present, blobs: &mut Blobs) -> Self {
        let outline = present.outline(&file.path).filter(|_| !file.whole);
        let path = key(file.path.as_os_str().as_bytes());
        Self {
            hides_imports: match &file.form {
                Form::Unknown => true,
                Form::AsWritten => false,
                Form::CompiledInto(script) => {
                    !present.compiled(service, script).is_some_and(|it| it.is_made_from(&path))
                }
            },
            path,
            shape: outline.as_ref().map(|outline| blobs.put(&outline.shape, &[])),
            ran: outline.map(|outline| outline.used_by(file)).unwrap_or_default(),
        }
    }
}

fn keys(paths: &BTreeSet<PathBuf>) -> BTreeSet<String> {
    paths.iter().map(|path| key(path.as_os_str().as_bytes())).collect()
}

fn holders(coverage: &Coverage) -> Option<Holders> {
    let held = coverage.services.iter().filter_map(|(name, service)| {
        let holdings = service.holdings.as_ref()?;
        let (reported, unreported) = (keys(&holdings.reported), keys(&holdings.unreported));
        Some((name.clone(), Held { reported, unreported }))
    });
    Some(held.collect::<Holders>()).filter(|holders| !holders.is_empty())
}

/// A path as text. One that isn't UTF-8 gets a NUL, which no name holds, so that none collide.
pub(crate) fn key(path: &[u8]) -> String {
    String::from_utf8(path.into()).unwrap_or_else(|_| format!("\0{}", path.escape_ascii()))
}
