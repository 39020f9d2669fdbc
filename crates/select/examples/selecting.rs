//! Selecting among 10,000 files and 1,000 tests, beside hashing those files.
//!
//! Hashing is to open, read and SHA-256 each file once, from the page cache, on one thread.
//! Selecting is all that `--affected` adds to a run once the project is frozen: finding the reach,
//! reading and checking the index, parsing the edited files, and deciding.

use std::collections::BTreeSet;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use forkspec_context::{Project, Read, Rule};
use forkspec_coverage::{Coverage, FileCoverage, Holdings, Script, ServiceCoverage};
use forkspec_select::{
    Baseline, Blobs, Candidate, Digest, FrozenPresent, Given, Index, LastResult, Registry,
    StepChain, Table, Taken, World, decide, files_of,
};
use sha2::{Digest as _, Sha256};

const FILES: usize = 10_000;
const TESTS: usize = 1_000;
const TESTS_IN_A_MODULE: usize = 10;
const FUNCTIONS: usize = 20;
/// How many files the boot loads, and in how many a test runs a function.
const AT_BOOT: usize = 2_000;
const IN_A_TEST: usize = 40;
/// The baselines are from this many versions of the project.
const VERSIONS: usize = 10;
const ROUNDS: usize = 9;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct NoImages;

impl Registry for NoImages {
    fn script(&self, _: &str, _: &Path) -> Option<Script> {
        None
    }

    fn bases(&self, _: &[String]) -> Option<Digest> {
        None
    }

    fn output(&self, _: &str, _: &[u8]) -> Option<PathBuf> {
        None
    }
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (root, index) = (&folder.path().join("project"), &folder.path().join("index.sqlite"));
    let freeze = || {
        Project::freeze(root, "forkspec", &folder.path().join("frozen")).map_err(|why| why.message)
    };
    (0..FILES).try_for_each(|file| write(root, &source(file), &text(file, 0)))?;
    (0..TESTS).try_for_each(|test| write(root, &module(test), "// a test"))?;
    fs::write(index, "")?;
    for version in 0..VERSIONS {
        write(root, &source(version), &text(version, 1))?;
        record(&freeze()?, index, version)?;
    }
    write(root, &source(100), &text(100, 1))?;
    let project = freeze()?;

    let (mut hashing, mut selecting, mut selected) = (Vec::new(), Vec::new(), 0);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for file in 0..FILES {
            std::hint::black_box(Sha256::digest(fs::read(root.join(source(file)))?));
        }
        hashing.push(start.elapsed());
        let start = Instant::now();
        selected = select(&project, index)?;
        selecting.push(start.elapsed());
    }
    let (hashing, selecting) = (median(hashing), median(selecting));
    let (size, kept) = (text(0, 0).len(), fs::metadata(index)?.len() / 1000);
    println!(
        "{FILES} files of {size} bytes, {TESTS} tests, {selected} selected, an index of {kept} kB"
    );
    println!("hashing    {hashing:.1?}\nselecting  {selecting:.1?}");
    println!("ratio      {:.2} (medians of {ROUNDS})", selecting.div_duration_f64(hashing));
    assert!((1..TESTS / 4).contains(&selected), "the edits select a few tests");
    Ok(())
}

fn select(project: &Project, index: &Path) -> Result<usize> {
    let loaded = Index::open(index).and_then(|mut index| index.load());
    let mut known = loaded.map_err(|why| format!("{why:?}"))?;
    let world = world(project, &mut known.blobs)?;
    let candidate = |test: usize| {
        let (id, name) = (test.to_string(), test.to_string());
        Candidate {
            id,
            name,
            parent: None,
            lineage: Digest::default(),
            always: false,
            skipped: false,
        }
    };
    let tests: Vec<_> = (0..TESTS).map(candidate).collect();
    let decision = decide(&tests, &known, &world, &FrozenPresent::new(project, NoImages));
    Ok(decision.map_err(|why| format!("{why:?}"))?.reasons.iter().flatten().count())
}

fn world(project: &Project, blobs: &mut Blobs) -> Result<World> {
    let (context, sources) = (".".into(), vec![".".into()]);
    let exclude = ["*.md", "**/node_modules", "dist"].map(String::from).into();
    let reached = project
        .reach(&Rule::Build { context, dockerfile: None, exclude, sources })
        .map_err(|why| why.message)?;
    let given = Given { built: Table::new(&files_of(reached), blobs), ..Given::default() };
    Ok(World { services: [("app".into(), given)].into(), ..World::default() })
}

fn record(project: &Project, index: &Path, version: usize) -> Result<()> {
    let (present, blobs) = (FrozenPresent::new(project, NoImages), &mut Blobs::default());
    let world = world(project, blobs)?.store(blobs);
    let step = |service, reads, blobs: &mut Blobs| {
        let coverage = Coverage { services: [("app".into(), service)].into() };
        Taken {
            reads,
            coverage: &coverage,
            opens: Default::default(),
            started: Vec::new(),
            outside: None,
        }
        .store(&present, blobs)
    };
    let file = |file, ran| FileCoverage { path: source(file), ran, ..FileCoverage::default() };
    let boot = ServiceCoverage {
        holdings: Some(Holdings {
            reported: (0..FILES).map(source).collect(),
            ..Holdings::default()
        }),
        files: (0..AT_BOOT).map(|at| file(at, Vec::new())).collect(),
        ..ServiceCoverage::default()
    };
    let boot = StepChain { above: None, step: step(boot, BTreeSet::new(), blobs) }.store(blobs);
    let mut index = Index::open(index).map_err(|why| format!("{why:?}"))?;
    for test in (version..TESTS).step_by(VERSIONS) {
        // The first function's body.
        let files = (0..IN_A_TEST).map(|at| file((test * 7 + at * 53) % AT_BOOT, vec![(70, 80)]));
        let service = ServiceCoverage { files: files.collect(), ..ServiceCoverage::default() };
        let step = step(service, [Read::File(module(test))].into(), blobs);
        let trail = StepChain { above: Some(boot), step }.store(blobs);
        let baseline = Baseline { world, lineage: Digest::default(), trail }.store(blobs);
        let id = test.to_string();
        let passed = [(&*id, LastResult::Passed, Some(baseline))];
        index.record(&passed, blobs).map_err(|why| format!("{why:?}"))?;
    }
    Ok(())
}

fn source(file: usize) -> PathBuf {
    format!("src/area{}/part{}/file{file}.ts", file % 20, file % 400).into()
}

fn module(test: usize) -> PathBuf {
    format!("forkspec/tests/module{}.ts", test / TESTS_IN_A_MODULE).into()
}

fn text(file: usize, edit: usize) -> String {
    let function = |at: usize| {
        let extra = if at == 0 { edit } else { 0 };
        format!(
            "export function total{at}(items: Item[]): number {{\n  let sum = {file} + {extra};\n  \
             for (const item of items) {{\n    if (item.count > {at}) {{\n      \
             sum += item.price * item.count;\n    }}\n  }}\n  return Math.round(sum);\n}}\n\n"
        )
    };
    (0..FUNCTIONS).map(function).collect()
}

fn write(root: &Path, path: &Path, text: &str) -> std::io::Result<()> {
    let path = root.join(path);
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
