//! A small program with a suite, simple enough to know exactly what each test depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use forkspec_context::{Read, Rule};
use forkspec_coverage::{Coverage, FileCoverage, Holdings, ServiceCoverage};
use forkspec_observe::{Touch, Touched};
use forkspec_select::{
    Baseline, Blobs, Candidate, Compiled, Digest, FileFacts, FileFinder, Files, Given, Image,
    Outline, Present, Registry, StepChain, Table, Taken, World, output_key,
};

use crate::no_images::NoImages;

pub const MODULES: usize = 3;
pub const FUNCTIONS: usize = 3;
/// The parent of each test.
pub const PARENTS: [Option<usize>; 6] = [None, Some(0), Some(1), Some(0), None, None];

/// Each thing that can be edited. Its value is a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thing {
    Body(usize, usize),
    Constant(usize),
    /// The number of blank lines at a module's top.
    Layout(usize),
    /// A file that only the harness reads.
    Fixture(usize),
    Template,
    Setting,
    /// A file outside the reach.
    Readme,
}

/// What the boot or a test does.
#[derive(Debug, Clone, Default)]
pub struct Script {
    pub calls: Vec<(usize, usize)>,
    pub fixture: Option<usize>,
    /// A module that it reads as text.
    pub text: Option<usize>,
    /// Whether it opens the template, and the file that the build writes.
    pub renders: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Program(pub BTreeMap<Thing, u8>);

pub fn candidates() -> Vec<Candidate> {
    let candidate = |(index, parent): (usize, Option<usize>)| Candidate {
        id: index.to_string(),
        name: index.to_string(),
        parent,
        lineage: Digest::default(),
        always: false,
        skipped: false,
    };
    PARENTS.into_iter().enumerate().map(candidate).collect()
}

fn path(module: usize) -> String {
    format!("src/m {module}\n.{}", ["ts", "py", "js"][module])
}

/// The first function of the first module also runs in the build, and writes a data file.
pub const IN_BUILD: Thing = Thing::Body(0, 0);

impl Program {
    pub fn value(&self, thing: Thing) -> u8 {
        self.0.get(&thing).copied().unwrap_or_default()
    }

    fn text(&self, module: usize) -> String {
        let mut text = "\n".repeat(self.value(Thing::Layout(module)).into());
        text += &format!("RATE = rate({})\n", self.value(Thing::Constant(module)));
        for function in 0..FUNCTIONS {
            let body =
                format!("return mark{function}({})", self.value(Thing::Body(module, function)));
            // All have one name, or none.
            text += &match module {
                0 => format!("class C{function} {{ run() {{ {body} }} }}\n"),
                1 => format!("@route({function})\ndef run():\n    {body}\n"),
                _ => format!("route({function}, () => {{ {body} }});\n"),
            };
        }
        text
    }

    pub fn world(&self, blobs: &mut Blobs) -> World {
        self.survey(blobs).0
    }

    fn survey(&self, blobs: &mut Blobs) -> (World, FileFinder) {
        let entry = |text: &str| FileFacts { content: Digest::of(text), mode: 0o100_644 };
        let mut files: Files =
            (0..MODULES).map(|at| (path(at).into(), entry(&self.text(at)))).collect();
        files.insert("page.html".into(), entry(&format!("<p>{}", self.value(Thing::Template))));
        let copy = |(path, entry): (&Vec<u8>, &FileFacts)| {
            (Path::new("/app").join(String::from_utf8_lossy(path).as_ref()), *entry)
        };
        let data = ("/data.json".into(), entry(&self.value(IN_BUILD).to_string()));
        let written = Vec::from_iter(files.iter().map(copy).chain([data]));
        let written = Vec::from_iter(written.iter().map(|(path, entry)| (&**path, *entry)));
        let mut finder = FileFinder::default();
        finder.add_sources(&files);
        finder.add_image([&"app".to_owned()].into_iter(), &written, &forkspec_select::output_key);
        let outputs: Files = written.iter().map(|(path, it)| (output_key(path), *it)).collect();
        let id = Digest::of_value(&outputs);
        let image = Image {
            id,
            origin: id,
            outputs: Some(Table::new(&outputs, blobs)),
            ..Image::default()
        };
        let given =
            Given { built: Table::new(&files, blobs), image: Some(image), ..Given::default() };
        let world = World {
            settings: [("a setting".into(), Digest::of([self.value(Thing::Setting)]))].into(),
            services: [("app".into(), given)].into(),
            ..World::default()
        };
        (world, finder)
    }

    /// The baseline that these scripts leave, the boot's first.
    pub fn pass(&self, trail: &[&Script], blobs: &mut Blobs) -> Digest {
        let (world, finder) = self.survey(blobs);
        let world = world.store(blobs);
        let trail = trail.iter().enumerate().fold(None, |above, (index, script)| {
            let file = |&(module, function): &(usize, usize)| {
                let start = self.text(module).find(&format!("mark{function}")).unwrap() as u32;
                let ran = vec![(start, start + 4)];
                FileCoverage { path: path(module).into(), ran, ..FileCoverage::default() }
            };
            let reported = (0..MODULES).map(|module| path(module).into()).collect();
            let holdings = Holdings { reported, unreported: ["page.html".into()].into() };
            let service = ServiceCoverage {
                holdings: (index == 0).then_some(holdings),
                texts: script.text.map(|module| path(module).into()).into_iter().collect(),
                files: script.calls.iter().map(file).collect(),
                ..ServiceCoverage::default()
            };
            let coverage = Coverage { services: [("app".into(), service)].into() };
            let reads = script.fixture.map(|fixture| Read::File(fixture.to_string().into()));
            let mut touched = Touched::default();
            let marks = touched.services.entry("app".into()).or_default();
            let rendered = ["/app/page.html", "/data.json"].into_iter().filter(|_| script.renders);
            let modules = script.calls.iter().map(|call| call.0).chain(script.text);
            for path in
                modules.map(|it| format!("/app/{}", path(it))).chain(rendered.map(String::from))
            {
                marks.note("app", path.as_ref(), Touch::Opened);
            }
            let taken = Taken {
                reads: BTreeSet::from_iter(reads),
                coverage: &coverage,
                opens: finder.opens(&touched),
                started: Vec::new(),
                outside: None,
            };
            Some(StepChain { above, step: taken.store(self, blobs) }.store(blobs))
        });
        Baseline { world, lineage: Digest::default(), trail: trail.unwrap() }.store(blobs)
    }
}

impl Present for Program {
    fn digest_on_host(&self, read: &forkspec_select::HostRead) -> Digest {
        unreachable!("no test of the model runs on the host, yet one read {read}")
    }

    fn digest_of(&self, read: &Read) -> Digest {
        Digest::of([self.value(Thing::Fixture(read.to_string().parse().unwrap()))])
    }

    fn bytes(&self, _: &Path) -> Option<Vec<u8>> {
        None
    }

    fn outline(&self, file: &Path) -> Option<Arc<Outline>> {
        let module = (0..MODULES).find(|module| Path::new(&path(*module)) == file)?;
        Outline::parse(file, self.text(module).as_bytes()).map(Arc::new)
    }

    fn reach(&self, _: &[Rule]) -> Option<Files> {
        None
    }

    fn compiled(&self, _: &str, _: &Path) -> Option<Arc<Compiled>> {
        None
    }

    fn registry(&self) -> &dyn Registry {
        &NoImages
    }
}
