//! `select`, `begin`, `check` and `end`: what the environment has to say about a runner's tests.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use forkspec_model::api::HostInputs;
use forkspec_model::event::Failure;
use forkspec_model::tree::test_id;
use forkspec_model::{Problem, Result};
use forkspec_observe::Trail;
use forkspec_select::{Digest, HostRead, HostUse};

use super::broker::Broker;
use super::client::{Client, RunningTest};
use crate::execute::LATE_CRASH_WINDOW;
use crate::fork::{Attempt, TestFork, traffic};

/// A dying service's connections close a moment before its parent learns of its end.
const LAST_BREATH: Duration = Duration::from_millis(30);

const SHOWN_REASONS: usize = 5;

/// How a test's fork looks as its body ends.
#[derive(Default)]
pub struct Checked {
    pub death: Option<Problem>,
    /// With what the services wrote meanwhile.
    pub attempt: Attempt,
    /// The id by which `forkspec shell` finds a failure's end state.
    pub kept: Option<String>,
}

/// A test that has passed, until its baseline is written.
pub struct Pass {
    pub id: String,
    pub trail: Trail,
    pub used: HostUse,
}

impl Broker<'_> {
    /// For each group of tests that share a fork, why it must run.
    pub fn select(&self, groups: &[Vec<String>], settings: &str) -> Vec<Option<String>> {
        for group in groups {
            let digest = Digest::of_value(&(group, settings));
            group.iter().for_each(|id| self.selection.give(company(id), digest));
        }
        if !self.affected {
            return vec![Some("every test runs".into()); groups.len()];
        }
        let mut reasons = self.selection.decide(&groups.concat()).into_iter();
        let first = |group: &Vec<_>| reasons.by_ref().take(group.len()).fold(None, Option::or);
        let reasons = Vec::from_iter(groups.iter().map(first));
        let distinct: BTreeSet<_> = reasons.iter().flatten().collect();
        distinct
            .iter()
            .take(SHOWN_REASONS)
            .for_each(|why| self.note_once(format!("running a test: {why}")));
        reasons
    }

    pub fn begin(&self, client: &Client, id: String, name: String) {
        self.begin_reads(client);
        if let Some(lease) = client.lease() {
            lease.is_spent.store(false, SeqCst);
            traffic::begin(lease.fork());
            *lease.attempt.lock().unwrap() = Attempt::begin(lease.fork());
        }
        let test = RunningTest { id, name, trail: Trail::new(), death: None, is_kept: false };
        if let Some(unended) = client.test.lock().unwrap().replace(test) {
            self.selection.record_failure(&unended.id);
        }
    }

    /// A failure's fork is stored as it is now. Only the `last` test in a fork waits for a late
    /// crash: for any other, the next test would meet it.
    pub fn check(&self, client: &Client, failed: bool, last: bool) -> Checked {
        let earlier = client.test.lock().unwrap().as_ref().and_then(|test| test.death.clone());
        let Some(lease) = client.lease() else {
            return Checked { death: earlier, ..Checked::default() };
        };
        if last {
            self.run.spares.expect(client.group.id, Some(&client.place().state.origin));
        }
        let quiet = if last && !failed { LATE_CRASH_WINDOW } else { LAST_BREATH };
        let death = earlier.or_else(|| lease.death(quiet));
        let has_failed = failed || death.is_some();
        let mut attempt = lease.attempt.lock().unwrap().restart();
        attempt.failure = has_failed.then(Failure::default);
        attempt.traffic = traffic::gather(lease.fork(), attempt.started_at, &[]);
        lease.fork().gather_output(&mut attempt);

        let mut test = client.test.lock().unwrap();
        let unkept = test.as_mut().filter(|test| has_failed && !test.is_kept);
        let unkept = unkept.map(|test| {
            test.is_kept = true;
            (test_id(&[], &test.id), test.name.clone())
        });
        drop(test);
        let kept = unkept.filter(|_| self.supply.can_snapshot()).and_then(|(id, name)| {
            let _place = client.place();
            lease.close_idle();
            let snapshot = self.supply.take_snapshot(lease.fork());
            let note = |why: Problem| format!("the end of {name:?} is not kept: {}", why.message);
            let snapshot = snapshot.map_err(|why| self.events().note(note(why))).ok()?;
            self.failures.store(&id, name, snapshot);
            Some(id)
        });
        Checked { death, attempt, kept }
    }

    /// `passed` is nothing for a test that was skipped.
    pub fn end(
        &self,
        client: &Client,
        passed: Option<bool>,
        inputs: HostInputs,
    ) -> Result<Option<Pass>> {
        let mut used = self.writes.inputs_among(self.host_use(client, inputs));
        let test = client.test.lock().unwrap().take();
        let test = test.ok_or_else(|| Problem::new("no test has begun"))?;
        let (lease, origin) = (client.lease(), client.place().state.origin.clone());
        lease.iter().for_each(|lease| lease.is_spent.store(true, SeqCst));
        let death = test.death.or_else(|| lease.as_ref()?.death(Duration::ZERO));
        match (passed, death) {
            (None, _) => return Ok(None),
            (Some(true), None) => {}
            (Some(passed), death) => {
                let death = death.filter(|_| passed);
                let _ = death
                    .map(|it| self.run.unreported.set(it.within(format!("test {:?}", test.name))));
                self.selection.record_failure(&test.id);
                return Ok(None);
            }
        }
        self.failures.forget_earlier(&test_id(&[], &test.id));
        lease.iter().filter(|it| it.is_used()).for_each(|it| it.fork().leave_footprint());
        let mut trail =
            lease.map_or_else(|| self.supply.trail(&origin), |it| it.fork().history().trail);
        trail.extend(test.trail);
        used.reads.insert(company(&test.id));
        Ok(Some(Pass { id: test.id, trail, used }))
    }

    pub fn record(&self, Pass { id, trail, used }: &Pass) {
        self.selection.record_pass(id, trail, used);
    }
}

fn company(id: &str) -> HostRead {
    let what = "the command, or the set of tests that it runs after".into();
    HostRead::Given { what, key: id.into() }
}
