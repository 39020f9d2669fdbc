//! The owner of a fork, and what can be done in it.

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use forkspec_cassette::CassetteRecorder;
use forkspec_model::suite::TestDefinition;
use forkspec_model::wire::ToHarness;
use forkspec_model::{Logged, Problem, Result};
use forkspec_observe::reads::{self, BootUse};
use forkspec_observe::{Footprint, History};

use super::attempt::Attempt;
use super::body::perform;
use super::link::Link;
use super::network::outside;
use super::runtime::{Survived, TestFork};
use super::stack::Stack;
use super::traffic;

/// How long a failed test's harness may take to let go, before it is left out of the snapshot.
const LETTING_GO: Duration = Duration::from_secs(1);

/// Dropping it ends the fork, even while requests from its harness are under way.
pub struct RunningFork {
    stack: Arc<Stack>,
    /// A failed test leaves it open.
    link: Mutex<Option<Link>>,
}

impl RunningFork {
    pub fn new(stack: Stack) -> Self {
        let (blueprint, stack) = (stack.blueprint(), Arc::new(stack));
        let (allowed, weak) = (&blueprint.environment.allowed_hosts, Arc::downgrade(&stack));
        let containers = move || weak.upgrade().map(|it| it.fork.containers()).unwrap_or_default();
        outside::serve(&stack.fork, allowed, &stack.workspace.events, containers);
        Self { stack, link: Mutex::default() }
    }

    pub fn eval(&self, code: String, limit_ms: u32) -> Attempt {
        traffic::begin(self);
        perform(self, |job| ToHarness::Eval { job, code }, Some(limit_ms), None, &mut |_| ()).0
    }

    /// Calls one of the functions of `ctx` that a test on the host may use.
    pub fn invoke(&self, path: Vec<String>, args: Vec<serde_json::Value>) -> Attempt {
        let job = |job| ToHarness::Invoke { job, path, args };
        let (attempt, link) = perform(self, job, None, None, &mut |_| ());
        link.and_then(|link| link.hang_up_within(LETTING_GO).or_log("the harness is still busy"));
        attempt
    }

    /// From now on the fakes that it names record, and the fork is never snapshotted.
    pub fn record(&self, recorder: Arc<CassetteRecorder>) -> Result<()> {
        let link = Link::connect(self)?;
        link.record(self, Some(recorder))?;
        link.hang_up()
    }

    /// Has the harness open the sockets of `forkspec debug`. The fork is then never snapshotted.
    pub fn start_debugging(&self, test: &TestDefinition) -> Result<()> {
        let (link, module) = (Link::connect(self)?, test.module.clone());
        let project = self.workspace.source.root.to_string_lossy().into();
        link.ask("the debugger did not start", self, |job| ToHarness::Debug {
            job,
            module,
            project,
        })?;
        link.hang_up()
    }

    /// Lets fakes reach the recorder while no test runs.
    pub fn stay_connected(&self) -> Result<()> {
        *self.link.lock().unwrap() = Some(Link::connect(self)?);
        Ok(())
    }

    /// A snapshot can't hold a connection to the outside.
    pub fn let_go(&self) {
        let (link, left_out) =
            (self.link.lock().unwrap().take(), "the harness is left out of a failure's snapshot");
        if link.is_some_and(|link| link.hang_up_within(LETTING_GO).or_log(left_out).is_none()) {
            self.harness().agent.end_service().or_log("could not end the harness");
        }
    }

    /// Adds to the last footprint what has been used since it was left.
    pub fn amend_footprint(&self) {
        if let Some(last) = self.history.lock().unwrap().trail.last_mut() {
            let mut late = Footprint::default();
            self.observe(|observer, scene| observer.amend(scene, &mut late));
            if !late.reads.is_empty() || !late.outside.is_empty() || !late.touched.is_empty() {
                Arc::make_mut(last).reads.extend(late.reads);
                Arc::make_mut(last).outside.extend(late.outside);
                Arc::make_mut(last).touched.add(late.touched);
            }
        }
    }

    pub fn boot_use(&self) -> BootUse {
        reads::boot_use(&self.harness(), &self.fork)
    }
}

impl TestFork for RunningFork {
    fn run(&self, test: &TestDefinition, survived: Survived) -> Attempt {
        let TestDefinition { module, group, name, timeout_ms, location, fails, .. } = test.clone();
        self.history.lock().unwrap().tested_at.get_or_insert_with(SystemTime::now);
        self.observe(|observer, scene| observer.before(scene));
        traffic::begin(self);
        let update = self.workspace.source.update_snapshots.filter(|_| !fails);
        let job = |job| ToHarness::Test { job, module, group, name, fails, update };
        let (attempt, link) = perform(self, job, timeout_ms, location, survived);
        *self.link.lock().unwrap() = link;
        attempt
    }

    fn death_within(&self, time: Duration) -> Option<Problem> {
        self.stack.death_within(time)
    }

    fn gather_output(&self, attempt: &mut Attempt) {
        attempt.gather_output(self);
    }

    fn leave_footprint(&self) {
        let mut footprint = Footprint::default();
        self.observe(|observer, scene| observer.after(scene, &mut footprint));
        self.history.lock().unwrap().trail.push(footprint.into());
    }

    fn history(&self) -> History {
        self.history.lock().unwrap().clone()
    }

    fn renew_harness(&self, boot_use: &BootUse) -> Result<()> {
        let harness = self.harness();
        // Only the harness that ran the suite's own code has what that left.
        if boot_use.own_code.is_none() {
            harness.agent.end_service()?;
            self.amend_footprint();
            if let Some(boot) = self.history.lock().unwrap().trail.first_mut() {
                Arc::make_mut(boot).reads.clone_from(&boot_use.reads);
            }
            harness.agent.start(self.blueprint().harness.clone())?;
        }
        let link = Link::connect(self)?;
        link.ask("the suite did not load", self, |job| ToHarness::Load { job })?;
        link.hang_up()?;
        // The old one may have answered for a fake in its last moment, or the new one act as it loads.
        if let Some(attached) = self.boot_use().attached {
            return Err(Problem::new(attached));
        }
        self.amend_footprint();
        self.death().map_or(Ok(()), Err)
    }
}

impl Deref for RunningFork {
    type Target = Arc<Stack>;

    fn deref(&self) -> &Arc<Stack> {
        &self.stack
    }
}

impl Drop for RunningFork {
    fn drop(&mut self) {
        self.fork.kill();
    }
}
