//! Changes to a tree of files, against an oracle that asks each step's questions of the tree before
//! and after. The tree is a volume, or is copied into an image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forkspec_context::{Read, Rule};
use forkspec_coverage::{Coverage, Script};
use forkspec_observe::{PROJECT, Touch, Touched};
use forkspec_select::{
    Baseline, Blobs, Compiled, Digest, FileFacts, FileFinder, Files, Given, HostRead, Image, Known,
    LastResult, Outline, Present, Registry, StepChain, Table, Taken, World, decide, output_key,
};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;

use crate::model::{PARENTS, candidates};

const FILES: [&str; 6] = ["t/x", "t/y", "t/a/x", "t/a/y", "t/a/b/x", "t/c/x"];
const FOLDERS: [&str; 4] = ["t", "t/a", "t/a/b", "t/c"];
const TOUCHES: [Touch; 5] =
    [Touch::Opened, Touch::Moved, Touch::Listed, Touch::Examined, Touch::Sought];

type Question = (Touch, &'static str);

#[derive(Debug, Clone)]
struct Tree {
    /// Each file's version, and whether it is a program. Version 0 is empty.
    files: BTreeMap<&'static str, (u8, bool)>,
    is_built: bool,
}

impl Tree {
    fn entries(&self) -> BTreeMap<&'static Path, FileFacts> {
        let folder = FileFacts { content: Digest::default(), mode: 0o40_755 };
        let mut all = BTreeMap::from([(Path::new("t"), folder)]);
        for (&path, &(version, is_program)) in &self.files {
            let content = Digest::of(path.repeat(version.into()));
            let mode = if is_program { 0o100_755 } else { 0o100_644 };
            all.insert(path.as_ref(), FileFacts { content, mode });
            let above = Path::new(path).ancestors().skip(1).filter(|it| *it != Path::new(""));
            all.extend(above.map(|path| (path, folder)));
        }
        all
    }

    /// All that a call may learn. It stops at the first name that is missing.
    fn answer(&self, (touch, path): Question) -> String {
        let (all, path) = (self.entries(), Path::new(path));
        let own = all.get(path);
        let inside = all.iter().filter(|(it, _)| it.starts_with(path));
        let learnt = match touch {
            Touch::Sought => format!("{:?}", own.map(|it| it.mode)),
            Touch::Moved => format!("{:?}", Vec::from_iter(inside)),
            Touch::Listed => {
                let names = inside.map(|(it, _)| it).filter(|it| it.parent() == Some(path));
                format!("{own:?} {:?}", Vec::from_iter(names))
            }
            _ => format!("{own:?}"),
        };
        format!("{learnt} {}", path.ancestors().filter(|it| all.contains_key(it)).count())
    }

    fn world(&self, blobs: &mut Blobs) -> (World, FileFinder) {
        let (entries, mut finder) = (self.entries(), FileFinder::default());
        let key = |path: &Path| {
            let end = if FOLDERS.iter().any(|it| path == *it) { "/" } else { "" };
            format!("{}{end}", path.display()).into_bytes()
        };
        let sources: Files = entries.iter().map(|(path, facts)| (key(path), *facts)).collect();
        finder.add_sources(&sources);
        let mut given = Given { mounted: Table::new(&sources, blobs), ..Given::default() };
        if self.is_built {
            let copies = Vec::from_iter(entries.keys().map(|path| Path::new("/").join(path)));
            let copies = Vec::from_iter(copies.iter().map(|it| &**it).zip(entries.into_values()));
            finder.add_image(
                [&"app".to_owned()].into_iter(),
                &copies,
                &forkspec_select::output_key,
            );
            let outputs = copies.iter().map(|(path, facts)| (output_key(path), *facts)).collect();
            let (id, outputs) = (Digest::of_value(&sources), Some(Table::new(&outputs, blobs)));
            let image = Some(Image { id, origin: id, outputs, ..Image::default() });
            given = Given { built: given.mounted, image, ..Given::default() };
        }
        (World { services: [("app".into(), given)].into(), ..World::default() }, finder)
    }

    fn touched(&self, questions: &[Question]) -> Touched {
        let (mut touched, all) = (Touched::default(), self.entries());
        let marks = touched.services.entry("app".into()).or_default();
        let (holder, top) = if self.is_built { ("app", "/") } else { (PROJECT, "") };
        for &(touch, path) in questions {
            marks.note(holder, &Path::new(top).join(path), touch);
            let is_passed = |it: &&Path| it.parent().is_some_and(|it| all.contains_key(it));
            for passed in Path::new(path).ancestors().filter(is_passed) {
                marks.note(holder, &Path::new(top).join(passed), Touch::Sought);
            }
        }
        touched
    }
}

fn questions(most: usize) -> impl Strategy<Value = Vec<Question>> {
    vec((select(&TOUCHES[..]), select([&FILES[..], &FOLDERS].concat())), 0..most)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn a_test_runs_just_when_an_answer_that_it_got_has_changed(
        is_built: bool,
        files in btree_map(select(&FILES[..]), (0..3u8, any::<bool>()), 0..6),
        changes in vec((select(&FILES[..]), prop::option::of((0..3u8, any::<bool>()))), 1..3),
        (boot, asked) in (questions(2), vec(questions(3), PARENTS.len())),
    ) {
        let (then, mut known) = (Tree { files, is_built }, Known::default());
        let (world, finder) = then.world(&mut known.blobs);
        let world = world.store(&mut known.blobs);
        let steps = |test| {
            let line = std::iter::successors(Some(test), |test| PARENTS[*test]);
            Vec::from_iter(line.map(|test| &asked[test]).chain([&boot])).into_iter().rev()
        };
        for test in 0..PARENTS.len() {
            let trail = steps(test).fold(None, |above, questions| {
                let taken = Taken {
                    reads: Default::default(),
                    coverage: &Coverage::default(),
                    opens: finder.opens(&then.touched(questions)),
                    started: Vec::new(),
                    outside: None,
                };
                let step = taken.store(&then, &mut known.blobs);
                Some(StepChain { above, step }.store(&mut known.blobs))
            });
            let baseline = Baseline { world, lineage: Digest::default(), trail: trail.unwrap() };
            let row = (LastResult::Passed, Some(baseline.store(&mut known.blobs)));
            known.tests.insert(test.to_string(), row);
        }

        let mut now = then.clone();
        for (path, state) in changes {
            now.files.remove(path);
            now.files.extend(state.map(|state| (path, state)));
        }
        let (world, _) = now.world(&mut known.blobs);
        let reasons = decide(&candidates(), &known, &world, &now).unwrap().reasons;
        for (test, reason) in reasons.iter().enumerate() {
            let must = steps(test).flatten().any(|it| then.answer(*it) != now.answer(*it));
            prop_assert_eq!(reason.is_some(), must, "test {}: {:?}", test, reason);
        }
    }
}

impl Present for Tree {
    fn bytes(&self, _: &Path) -> Option<Vec<u8>> {
        None
    }

    fn digest_on_host(&self, read: &HostRead) -> Digest {
        unreachable!("no test runs on the host, yet one read {read}")
    }

    fn digest_of(&self, read: &Read) -> Digest {
        unreachable!("the harness reads nothing, yet it read {read}")
    }

    fn outline(&self, _: &Path) -> Option<Arc<Outline>> {
        None
    }

    fn reach(&self, _: &[Rule]) -> Option<Files> {
        None
    }

    fn compiled(&self, _: &str, _: &Path) -> Option<Arc<Compiled>> {
        None
    }

    fn registry(&self) -> &dyn Registry {
        self
    }
}

impl Registry for Tree {
    fn bases(&self, _: &[String]) -> Option<Digest> {
        None
    }

    fn script(&self, _: &str, _: &Path) -> Option<Script> {
        None
    }

    fn output(&self, _: &str, key: &[u8]) -> Option<PathBuf> {
        let mut paths = self.entries().into_keys().map(|path| Path::new("/").join(path));
        paths.find(|path| output_key(path) == key)
    }
}
