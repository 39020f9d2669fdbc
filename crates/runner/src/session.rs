//! The one set-up that every command uses: the machine, the loaded suite, the engine and the images.

use std::sync::Arc;
use std::time::Duration;

use forkspec_cassette::CassetteRecorder;
use forkspec_host::Events;
use forkspec_model::run::EngineKind;
use forkspec_model::{Problem, Result};
use forkspec_sandbox::Criu;

use crate::execute::{Engine, StateCache, choose_engine};
use crate::fork::{Blueprint, RunningFork, Runtime, Sandboxed};
use crate::machine::Machine;
use crate::states::{DiskStates, has_failure};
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
        let session = Self::open(machine, source, setup, events)?;
        work(&session).map_err(|problem| session.explain(problem))
    }

    /// For one that outlasts a piece of work.
    pub fn open(
        machine: Machine,
        source: &SuiteSource,
        setup: Setup,
        events: &Events,
    ) -> Result<Self> {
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
        session.map_err(|problem| machine.disk.explain(problem))
    }

    /// Names a full or failed disk, if that is the likely cause.
    pub fn explain(&self, problem: Problem) -> Problem {
        self.suite.workspace.machine.disk.explain(problem)
    }

    /// A fork of the state in which `test` last failed, and its age, if all that led there is today's.
    pub fn failure(&self, test: usize) -> Result<Option<(RunningFork, Duration)>> {
        let LoadedSuite { workspace, harness, environment, tree, .. } = &self.suite;
        if !self.setup.cache || self.criu.is_none() || !has_failure(&self.suite, test)? {
            return Ok(None);
        }
        let blueprint = Arc::new(Blueprint::build(workspace, harness, environment.clone())?);
        let store = DiskStates::open(&self.suite, blueprint.clone(), !self.setup.any_age)?;
        let restore = |(snapshot, age)| Ok((self.runtime(blueprint).restore(&snapshot)?, age));
        let found = store.failed(test).map_err(Problem::new);
        Ok(found.and_then(|found| found.map(restore).transpose()).unwrap_or_else(|why| {
            workspace.events.note(format!("running {:?} again: {}", tree.name(test), why.message));
            None
        }))
    }

    /// One that stores nothing, and records nothing.
    pub fn runtime(&self, blueprint: Arc<Blueprint>) -> Sandboxed<'_> {
        Sandboxed {
            workspace: self.suite.workspace.clone(),
            blueprint,
            criu: self.criu.as_ref(),
            recorder: None,
            groups: None,
            largest_snapshot: 0.into(),
        }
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
        let groups = self.setup.cache.then(|| Box::new(store.groups()) as _);
        let runtime = Sandboxed { criu, recorder, groups, ..self.runtime(blueprint) };
        let engine = Engine::new(runtime, self.setup.engine, &workspace.events);
        Ok(StateCache::new(tree, engine, store, self.setup.cache))
    }
}
