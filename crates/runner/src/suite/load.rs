//! A suite as data: its environment and its tree of tests.

use std::collections::BTreeMap;
use std::sync::Arc;

use forkspec_host::Events;
use forkspec_model::Result;
use forkspec_model::environment::Environment;
use forkspec_model::tree::Tree;
use forkspec_select::SuiteView;

use super::harness::Harness;
use super::secrets;
use super::workspace::{SuiteSource, Workspace};
use crate::machine::Machine;

pub struct LoadedSuite {
    pub workspace: Arc<Workspace>,
    pub harness: Harness,
    pub environment: Environment,
    pub tree: Tree,
    /// A digest of the code of every `setup`.
    pub setup_code: String,
    /// The same for each service whose `setup` is only a component's.
    pub built_in_setups: BTreeMap<String, String>,
    /// For each of the suite's modules, the project's files that it imports directly.
    pub imports: BTreeMap<String, Vec<String>>,
}

impl LoadedSuite {
    pub fn load(machine: Arc<Machine>, source: &SuiteSource, events: &Events) -> Result<Self> {
        let mut workspace = Workspace::open(machine, source, events)?;
        let harness = Harness::prepare(&workspace)?;
        let suite = secrets::discover(&mut workspace, &harness)?;
        suite.warnings.into_iter().for_each(|warning| events.warn(warning));
        suite.environment.validate()?;
        Ok(Self {
            workspace: workspace.into(),
            harness,
            environment: suite.environment,
            tree: Tree::new(suite.tests)?,
            setup_code: suite.setup_code,
            built_in_setups: suite.built_in_setups,
            imports: suite.imports,
        })
    }

    pub fn view(&self) -> SuiteView<'_> {
        let Self { workspace, environment, tree, imports, .. } = self;
        let Workspace { project, machine, coverage, events, .. } = &**workspace;
        SuiteView { project, environment, tree, imports, images: &machine.images, coverage, events }
    }
}
