//! The one set-up that every command uses: the machine, the loaded suite, the engine and the images.

use std::sync::Arc;

use forkspec_cassette::CassetteRecorder;
use forkspec_host::Events;
use forkspec_model::Result;
use forkspec_model::run::EngineKind;
use forkspec_sandbox::Criu;

use crate::execute::{Engine, StateCache, choose_engine};
use crate::fork::{Blueprint, Sandboxed};
use crate::machine::Machine;
use crate::states::DiskStates;
use crate::suite::{LoadedSuite, SuiteSource};

#[derive(Default, Clone, Copy)]
pub struct Setup {
    /// Nothing means `criu` where that works.
    pub engine: Option<EngineKind>,
    /// Whether stored states are used at all.
    pub cache: bool,
    /// Whether they are used however old they are.
    pub any_age: bool,
    /// Whether images are built again, without their cached layers.
    pub rebuild: bool,
}

pub struct Session {
    pub suite: LoadedSuite,
    pub criu: Option<Criu>,
    setup: Setup,
}

impl Session {
    /// Does `work` in a new session. If the disk has failed, the error says so.
    pub fn run<T>(
        machine: Machine,
        source: &SuiteSource,
        setup: Setup,
        events: &Events,
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let machine = Arc::new(machine);
        if setup.rebuild {
            machine.images.rebuild();
        }
        let session = std::thread::scope(|scope| {
            let criu = scope.spawn(|| choose_engine(setup.engine, || machine.criu(events), events));
            let suite = LoadedSuite::load(machine.clone(), source, events);
            let criu = criu.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok(Self { suite: suite?, criu: criu?, setup })
        });
        session.and_then(|session| work(&session)).map_err(|problem| machine.disk.explain(problem))
    }

    /// Builds the images, and gives what makes forks. With a `recorder` each is booted, and records
    /// from its start.
    pub fn build(
        &self,
        recorder: Option<Arc<CassetteRecorder>>,
    ) -> Result<StateCache<'_, Sandboxed<'_>>> {
        let LoadedSuite { workspace, harness, environment, tree, .. } = &self.suite;
        let blueprint = Arc::new(Blueprint::build(workspace, harness, environment.clone())?);
        let store = DiskStates::open(&self.suite, blueprint.clone(), !self.setup.any_age)?;
        // Whoever distrusts them once would not want the next run to go back to them.
        if !self.setup.cache {
            store.forget_all();
        }
        let criu = self.criu.as_ref().filter(|_| recorder.is_none());
        let runtime = Sandboxed {
            workspace: workspace.clone(),
            blueprint,
            criu,
            recorder,
            groups: self.setup.cache.then(|| Box::new(store.groups()) as _),
            largest_snapshot: 0.into(),
        };
        let engine = Engine::new(runtime, self.setup.engine, &workspace.events);
        Ok(StateCache::new(tree, engine, store, self.setup.cache))
    }
}
