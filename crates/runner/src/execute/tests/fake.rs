//! A runtime and a store in memory. A test's name is its path, so `ab` is a child of `a`, and a
//! fork is the name of the last test that ran in it.

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use forkspec_changes::Inventory;
use forkspec_host::Events;
use forkspec_model::event::Failure;
use forkspec_model::run::{EngineKind, RunEvent};
use forkspec_model::suite::TestDefinition;
use forkspec_model::tree::Tree;
use forkspec_model::{Problem, Result};
use forkspec_observe::History;
use forkspec_observe::reads::BootUse;
use forkspec_plan::{Criteria, Filter, Filtered, Plan, find_test};

use crate::execute::{Engine, Executor, Pace, StateCache, Update};
use crate::fork::{Attempt, Runtime, Survived, TestFork, TestSnapshot};
use crate::states::{Opener, StateStore, StoredBoot};

pub struct World {
    pub tree: Tree,
    pub engine: Option<EngineKind>,
    /// How many more times each step, such as `run ab` or `dump a`, goes wrong.
    faults: Mutex<HashMap<String, usize>>,
    steps: Mutex<Vec<String>>,
    stored: Mutex<BTreeMap<String, Saved>>,
}

#[derive(Clone)]
pub struct Saved(String, History);

pub struct Fork<'a>(&'a World, pub Mutex<Saved>);

/// What a run did. Each list is joined by commas.
pub struct Run {
    pub result: Result<String>,
    pub steps: String,
    pub statuses: String,
    pub remarks: Vec<String>,
}

impl World {
    pub fn new(names: &str, mark: impl Fn(&mut TestDefinition)) -> Self {
        let names: Vec<_> = names.split(' ').collect();
        let test = |name: &&str| {
            let parent = names.iter().position(|other| *other == &name[..name.len() - 1]);
            let mut test = TestDefinition { name: name.to_string(), parent, ..Default::default() };
            mark(&mut test);
            test
        };
        let tree = Tree::new(names.iter().map(test).collect()).unwrap();
        let (faults, steps, stored) = Default::default();
        Self { tree, engine: None, faults, steps, stored }
    }

    pub fn plant(&self, step: &str, times: usize) -> &Self {
        self.faults.lock().unwrap().insert(step.into(), times);
        self
    }

    pub fn stored(&self) -> String {
        Vec::from_iter(self.stored.lock().unwrap().keys().cloned()).join(", ")
    }

    pub fn run(&self, filter: Option<&str>, pace: Pace) -> Run {
        let filter = Filter { pattern: filter.map(String::from), ..Filter::default() };
        let filtered = Filtered::new(&self.tree, &filter).unwrap();
        let nodes = Plan::new(&self.tree, &filtered, Criteria::default()).nodes(pace.reuse, |_| 0);
        self.execute(pace, |executor, listener| executor.run(nodes, listener).map(|()| "".into()))
    }

    /// The result is the state of the fork that was handed over.
    pub fn hold(&self, last: &str) -> Run {
        let last = find_test(&self.tree, last).ok();
        self.execute(Pace { reuse: true, ..Pace::default() }, |executor, listener| {
            executor.hold(last, listener).map(|fork| fork.state())
        })
    }

    fn execute(
        &self,
        pace: Pace,
        work: impl FnOnce(Executor<&Self>, &(dyn Fn(Update) + Sync)) -> Result<String>,
    ) -> Run {
        let ((sender, heard), statuses) = (channel(), Mutex::new(BTreeMap::new()));
        let (events, pace) = (Events(sender), &Pace { jobs: pace.jobs.max(1), ..pace });
        let states =
            &StateCache::new(&self.tree, Engine::new(self, self.engine, &events), self, true);
        let result = work(Executor { states, pace }, &|update| {
            if let Update::Finished(test, outcome, _) = update {
                let status = format!("{} {:?}", self.tree.name(test), outcome.status);
                assert_eq!(statuses.lock().unwrap().insert(test, status), None);
            }
        });
        let remarks = heard.try_iter().filter_map(|event| match event {
            RunEvent::Warning(problem) => Some(format!("warning: {}", problem.message)),
            RunEvent::Note(note) => Some(note),
            RunEvent::Engine(engine) => Some(format!("engine: {engine}")),
            RunEvent::TestChanged { changes, .. } => {
                changes.basis.map(|basis| format!("{basis:?}")).or(changes.caveat)
            }
            _ => None,
        });
        Run {
            result,
            steps: std::mem::take(&mut *self.steps.lock().unwrap()).join(", "),
            statuses: Vec::from_iter(statuses.into_inner().unwrap().into_values()).join(", "),
            remarks: remarks.collect(),
        }
    }

    fn step(&self, step: String) -> Result<()> {
        self.steps.lock().unwrap().push(step.trim().into());
        self.go_wrong(step.trim())
    }

    fn go_wrong(&self, step: &str) -> Result<()> {
        match self.faults.lock().unwrap().get_mut(step).filter(|times| **times > 0) {
            Some(times) => {
                *times -= 1;
                Err(Problem::new(format!("no {step}")))
            }
            None => Ok(()),
        }
    }

    fn key(&self, state: Option<usize>) -> String {
        state.map_or("boot", |test| self.tree.name(test)).into()
    }
}

impl Fork<'_> {
    fn state(&self) -> String {
        self.1.lock().unwrap().0.clone()
    }
}

impl<'a> Runtime for &'a World {
    type Fork = Fork<'a>;
    type Snapshot = Saved;

    fn boot(&self) -> Result<Fork<'a>> {
        self.step("boot".into())?;
        let fork = Fork(self, Saved(String::new(), History::begin()).into());
        fork.leave_footprint();
        Ok(fork)
    }

    fn takes_snapshots(&self) -> bool {
        self.engine != Some(EngineKind::Replay)
    }

    fn snapshot(&self, fork: &Fork) -> Result<Saved> {
        self.step(format!("dump {}", fork.state())).map(|()| fork.1.lock().unwrap().clone())
    }

    fn restore(&self, saved: &Saved) -> Result<Fork<'a>> {
        self.step(format!("restore {}", saved.0)).map(|()| Fork(self, saved.clone().into()))
    }

    fn inventory(&self, fork: &Fork, _: Instant) -> Result<Inventory> {
        self.step(format!("read {}", fork.state())).map(|()| Inventory::default())
    }

    fn has_room(&self) -> bool {
        true
    }

    fn check_project(&self) -> Result<()> {
        Ok(())
    }

    fn has_disk(&self) -> bool {
        self.go_wrong("disk").is_ok()
    }

    fn explain(&self, problem: Problem) -> Problem {
        problem
    }
}

impl TestFork for Fork<'_> {
    fn run(&self, test: &TestDefinition, _: Survived) -> Attempt {
        let before = std::mem::replace(&mut self.1.lock().unwrap().0, test.name.clone());
        assert_eq!(
            before,
            test.name[..test.name.len() - 1],
            "it must start where its parent ended"
        );
        let failure =
            self.0.step(format!("run {}", test.name)).err().map(|_| Failure::new("planted"));
        let is_misuse = self.0.go_wrong(&format!("use {}", test.name)).is_err();
        Attempt { body_failed: failure.is_some() && !is_misuse, failure, ..Attempt::default() }
    }

    /// The fault `life after a` kills a service in each fork in which `a` has run.
    fn death_within(&self, _: Duration) -> Option<Problem> {
        let state = self.state();
        (1..=state.len())
            .find_map(|end| self.0.go_wrong(&format!("life after {}", &state[..end])).err())
    }

    fn gather_output(&self, _: &mut Attempt) {}

    fn leave_footprint(&self) {
        self.1.lock().unwrap().1.trail.push(Arc::default());
    }

    fn history(&self) -> History {
        self.1.lock().unwrap().1.clone()
    }

    fn renew_harness(&self, _: &BootUse) -> Result<()> {
        self.0.step("renew".into())
    }
}

impl TestSnapshot for Saved {
    fn history(&self) -> &History {
        &self.1
    }

    fn expect_forks(&self, _: usize) {}
}

impl<'a> StateStore<&'a World> for &'a World {
    fn booted(&self) -> Result<Option<StoredBoot<Saved>>, String> {
        let renewal = self.go_wrong("same suite").err().map(|_| BootUse::default());
        let stored = self.stored.lock().unwrap().get("boot").cloned();
        Ok(stored.map(|snapshot| StoredBoot { snapshot, renewal }))
    }

    fn ended(&self, test: usize) -> Result<Option<Opener<'_, Saved>>, String> {
        let name = self.tree.name(test);
        let Some(saved) = self.stored.lock().unwrap().get(name).cloned() else { return Ok(None) };
        let opened = self.go_wrong(&format!("checksum {name}")).map_err(|problem| problem.message);
        Ok(Some(Box::new(|| opened.map(|()| saved))))
    }

    fn store_boot(&self, saved: Arc<Saved>, _: &Fork) {
        self.stored.lock().unwrap().insert(self.key(None), Saved::clone(&saved));
    }

    fn store_end(&self, test: usize, saved: Arc<Saved>) {
        assert_eq!(saved.0, self.tree.name(test));
        self.stored.lock().unwrap().insert(self.key(Some(test)), Saved::clone(&saved));
    }

    fn store_failure(&self, test: usize, saved: Saved) {
        self.stored.lock().unwrap().insert(format!("failed {}", self.tree.name(test)), saved);
    }

    fn forget(&self, state: Option<usize>) {
        self.stored.lock().unwrap().remove(&self.key(state));
    }

    fn forget_from(&self, test: usize) {
        self.tree.descendants(test).chain([test]).for_each(|test| self.forget(Some(test)));
    }

    fn forget_failure(&self, test: usize) {
        self.stored.lock().unwrap().remove(&format!("failed {}", self.tree.name(test)));
    }
}
