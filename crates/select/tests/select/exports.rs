//! Who is selected when a public constant changes, by how other files take its module.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use forkspec_context::{Read, Rule};
use forkspec_coverage::{Coverage, FileCoverage, Holdings, ServiceCoverage};
use forkspec_select::{
    Baseline, Blobs, Compiled, Digest, FileFacts, Files, Given, HostRead, Known, LastResult,
    Outline, Present, Registry, StepChain, Table, Taken, World, decide,
};

use crate::model::candidates;
use crate::no_images::NoImages;

struct Sources(BTreeMap<String, String>);

impl Sources {
    fn world(&self, blobs: &mut Blobs) -> World {
        let entry = |(path, text): (&String, &String)| {
            (path.clone().into(), FileFacts { content: Digest::of(text), mode: 0o100_644 })
        };
        let mounted = Table::new(&self.0.iter().map(entry).collect(), blobs);
        let services = [("app".into(), Given { mounted, ..Given::default() })].into();
        World { services, ..World::default() }
    }

    /// It loads all code, and runs the functions that have this word.
    fn step(&self, word: &str, blobs: &mut Blobs) -> Digest {
        let code = self.0.iter().filter(|(path, _)| self.outline(path.as_ref()).is_some());
        let files = Vec::from_iter(code.map(|(path, text)| FileCoverage {
            path: path.into(),
            ran: text.find(word).map(|at| (at as u32, at as u32 + 1)).into_iter().collect(),
            ..FileCoverage::default()
        }));
        let reported = files.iter().map(|file| file.path.clone()).collect();
        let holdings = Some(Holdings { reported, ..Holdings::default() });
        let service = ServiceCoverage { holdings, files, ..ServiceCoverage::default() };
        let coverage = &Coverage { services: [("app".into(), service)].into() };
        let (reads, opens, started) = (BTreeSet::new(), Default::default(), Vec::new());
        Taken { reads, coverage, opens, started, outside: None }.store(self, blobs)
    }
}

/// How many of two tests run once `LIMIT` has changed. One ran the function that has `marked`.
fn selected(module: (&str, &str), others: &[(&str, &str)]) -> usize {
    let all =
        others.iter().chain([&module]).map(|(path, text)| (path.to_string(), text.to_string()));
    let (mut sources, mut known) = (Sources(all.collect()), Known::default());
    let blobs = &mut known.blobs;
    let world = sources.world(blobs).store(blobs);
    let boot = StepChain { above: None, step: sources.step("nothing", blobs) }.store(blobs);
    for (id, word) in [("4", "marked"), ("5", "nothing")] {
        let trail = StepChain { above: Some(boot), step: sources.step(word, blobs) }.store(blobs);
        let baseline = Baseline { world, lineage: Digest::default(), trail }.store(blobs);
        known.tests.insert(id.into(), (LastResult::Passed, Some(baseline)));
    }
    sources.0.insert(module.0.into(), module.1.replace('1', "2"));
    let world = sources.world(&mut known.blobs);
    decide(&candidates()[4..], &known, &world, &sources).unwrap().reasons.iter().flatten().count()
}

#[test]
fn a_python_constant_selects_all_if_its_module_may_be_taken_whole() {
    let module = ("shop/rates.py", "LIMIT = 1\n");
    let user = ("shop/views.py", "from shop import rates\ndef f(): marked(rates.LIMIT)\n");
    assert_eq!(selected(module, &[user]), 1);
    assert_eq!(selected(module, &[user, ("README.md", "See 'rates' for LIMIT.")]), 1);
    let importer = ("app.py", "from .rates import LIMIT\ndef f(): marked(LIMIT)\n");
    assert_eq!(selected(module, &[importer, ("Dockerfile", "CMD gunicorn app:app")]), 1);
    assert_eq!(selected(module, &[importer]), 2, "a library may read all that app.py has");
    assert_eq!(selected(module, &[]), 2);
    for other in [
        ("a.py", "from shop.rates import *\n"),
        ("a.py", "import shop.rates as r\nconfigure(r)\n"),
        ("a.py", "import shop.rates\ndef f(): return shop.rates.__dict__\n"),
        ("a.py", "from shop import rates\ndef f(key): return f'{getattr(rates, key)}'\n"),
        ("a.py", "from shop.rates import LIMIT as MOST\n"),
        ("a.py", "import importlib\ndef f(name): return importlib.import_module(name)\n"),
        ("a.py", "import os\nos.environ['DJANGO_SETTINGS_MODULE'] = 'shop.rates'\n"),
        ("a.py", "import rates\nTWICE = rates.LIMIT * 2\n"),
        ("a.py", "import rates\ndef f(:\n"),
        (".env", "SETTINGS=shop.rates\n"),
        ("page.html", "{{ config.LIMIT }}"),
    ] {
        assert_eq!(selected(module, &[user, other]), 2, "{other:?}");
    }
}

#[test]
fn an_exported_constant_selects_all_if_its_module_may_be_taken_whole() {
    let module = ("src/rates.ts", "export const LIMIT = 1;\n");
    let user = ("src/view.ts", "import { LIMIT } from './rates.js';\nuse(() => marked(LIMIT));\n");
    assert_eq!(selected(module, &[user]), 1);
    assert_eq!(selected(module, &[user, ("a.js", "const b = require('./b');\n")]), 1);
    assert_eq!(selected(("src/index.ts", module.1), &[user]), 2);
    assert_eq!(selected(module, &[]), 2);
    for other in [
        ("a.ts", "import * as all from '@/rates';\n"),
        ("a.ts", "import all from './rates';\n"),
        ("a.ts", "export * from './rates';\n"),
        ("a.ts", "export { LIMIT as MOST } from './rates';\n"),
        ("a.ts", "import { LIMIT as MOST } from './rates';\n"),
        ("a.js", "use(() => require('./src/rates.ts'));\n"),
        ("a.js", "use((name) => import(`./src/${name}.ts`));\n"),
        ("a.js", "use(import.meta.glob('./src/*.ts'));\n"),
        ("a.vue", "<script>import * as all from './rates';</script>"),
    ] {
        assert_eq!(selected(module, &[user, other]), 2, "{other:?}");
    }
}

impl Present for Sources {
    fn digest_of(&self, _: &Read) -> Digest {
        unreachable!("the suite reads nothing")
    }

    fn digest_on_host(&self, _: &HostRead) -> Digest {
        unreachable!("nothing runs on the host")
    }

    fn bytes(&self, path: &Path) -> Option<Vec<u8>> {
        self.0.get(path.to_str()?).map(|text| text.clone().into())
    }

    fn outline(&self, path: &Path) -> Option<Arc<Outline>> {
        Outline::parse(path, &self.bytes(path)?).map(Arc::new)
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
