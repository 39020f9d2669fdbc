//! The fork that `up` holds: it has ports, others enter it, and it can go back to a snapshot.

use std::sync::Arc;
use std::time::Instant;

use forkspec_model::problem::closest;
use forkspec_model::{Annotate, Problem, Result, problem};
use serde::{Deserialize, Serialize};

use super::forward::{ForwardedPort, Forwarder};
use super::hold::{Held, Origin};
use super::snippet::{Evaluated, Snippet};
use super::visit::Visit;
use crate::fork::{ForkSnapshot, Runtime, free_harness, take_deaths};

/// The name of the state that `up` began with. It needs no snapshot.
const START: &str = "start";
const MOST_SNAPSHOTS: usize = 20;
const LONGEST_NAME: usize = 64;

pub struct UpFork {
    pub held: Held,
    forwarder: Forwarder,
    /// Oldest first.
    snapshots: Vec<NamedSnapshot>,
    /// The last that was taken or gone back to.
    latest: String,
    /// Each shell in this fork has a copy.
    shells: Arc<()>,
    /// Once a call has come, a service's death no longer ends `up`.
    is_entered: bool,
    /// A snapshot has failed halfway, and only a rewind helps.
    is_lost: bool,
}

struct NamedSnapshot {
    name: String,
    snapshot: ForkSnapshot,
    taken: Instant,
    failed_test: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotSummary {
    pub name: String,
    pub age_ms: u64,
    /// Whether a rewind that names none goes to it.
    pub latest: bool,
}

impl UpFork {
    /// Opens the services' ports, and the gateway's, on the host's loopback.
    pub fn open(held: Held) -> Result<(Self, Vec<ForwardedPort>)> {
        held.fork.stay_connected()?;
        let (forwarder, ports) = Forwarder::open(&held.fork)?;
        // Whoever starts in a failure has come to look at crashes.
        let is_entered = held.failed_test.is_some();
        let (snapshots, shells, is_lost) = Default::default();
        let latest = START.into();
        Ok((Self { held, forwarder, snapshots, latest, shells, is_entered, is_lost }, ports))
    }

    /// Fails if `up` has to end. Gives the deaths that it goes on after; the next caller hears of
    /// them too.
    pub fn watch(&mut self) -> Result<Vec<String>> {
        let Some(death) = self.held.fork.death().filter(|_| !self.is_lost) else {
            return Ok(Vec::new());
        };
        if !self.is_entered || self.is_recording() {
            return Err(death);
        }
        let known = self.held.notes.len();
        self.mend()?;
        self.held.fork.death().map_or(Ok(self.held.notes[known..].into()), Err)
    }

    pub fn eval(&mut self, snippet: Snippet, is_unwanted: impl Fn() -> bool) -> Result<Evaluated> {
        self.enter()?;
        self.mend()?;
        let evaluated = self.held.eval(snippet, is_unwanted);
        self.mend().map(|()| evaluated)
    }

    /// The shell counts as open while the second part lives.
    pub fn visit(&mut self) -> Result<(Visit, Arc<()>)> {
        self.enter().map(|()| (Visit::to_held(&self.held.fork), self.shells.clone()))
    }

    pub fn snapshots(&self) -> Vec<SnapshotSummary> {
        let summary = |NamedSnapshot { name, taken, .. }: &NamedSnapshot| SnapshotSummary {
            name: name.clone(),
            age_ms: forkspec_host::milliseconds(taken.elapsed()),
            latest: *name == self.latest,
        };
        self.snapshots.iter().map(summary).collect()
    }

    /// It takes the place of one that has this name.
    pub fn snapshot(&mut self, name: &str) -> Result<()> {
        self.check_new(name)?;
        self.enter()?;
        self.mend()?;
        let (Held { fork, session, .. }, paused) = (&self.held, self.forwarder.pause());
        fork.let_go();
        let taken = fork.fork.check_snapshot().help("the fork runs on as it was").and_then(|()| {
            session.runtime(fork.blueprint()).snapshot(fork).map_err(|problem| {
                self.is_lost = true;
                fork.fork.kill();
                lost(session.explain(problem))
            })
        });
        drop(paused);
        if !self.is_lost {
            fork.stay_connected()?;
        }
        let (snapshot, failed_test) = (taken?, self.held.failed_test.clone());
        self.snapshots.retain(|other| other.name != name);
        self.latest = name.into();
        let taken = Instant::now();
        self.snapshots.push(NamedSnapshot { name: name.into(), snapshot, taken, failed_test });
        Ok(())
    }

    pub fn delete(&mut self, name: &str) -> Result<()> {
        check_name(name)?;
        self.snapshots.remove(self.find(name)?);
        if self.latest == name {
            self.latest = self.snapshots.last().map_or(START, |last| &last.name).into();
        }
        Ok(())
    }

    /// Gives the name of the state that it is now in. The fork ends only once the new one is there.
    pub fn rewind(&mut self, name: Option<&str>) -> Result<String> {
        self.refuse_recording("rewound")?;
        let name = name.unwrap_or(&self.latest).to_owned();
        let (fork, origin) = if name == START {
            self.held.fork_of_start()?
        } else {
            let NamedSnapshot { snapshot, failed_test, .. } = &self.snapshots[self.find(&name)?];
            let session = &self.held.session;
            let fork = session.runtime(snapshot.blueprint.clone()).restore(snapshot);
            let origin = Origin::Snapshot { failed_test: failed_test.clone() };
            (fork.map_err(|problem| session.explain(problem))?, origin)
        };
        // First, or the old fork's end would close its connections as if their answers were whole.
        self.forwarder.pause().lead_to(&fork);
        (self.shells, self.is_entered, self.is_lost) = (Arc::default(), true, false);
        self.latest.clone_from(&name);
        self.held.replace(fork, origin)?;
        self.held.fork.stay_connected().map(|()| name)
    }

    fn enter(&mut self) -> Result<()> {
        self.is_entered = true;
        if self.is_lost { Err(lost(Problem::new("a snapshot has failed"))) } else { Ok(()) }
    }

    /// A death stays one in a fork that records, since the app may have gone another way.
    fn mend(&mut self) -> Result<()> {
        let is_recording = self.is_recording();
        let Held { fork, notes, .. } = &mut self.held;
        if !is_recording {
            notes.extend(take_deaths(fork)?);
        }
        notes.extend(free_harness(fork)?);
        fork.stay_connected()
    }

    fn is_recording(&self) -> bool {
        !self.held.recording.fakes().is_empty()
    }

    fn refuse_recording(&self, done: &str) -> Result<()> {
        match &self.held.recording.fakes()[..] {
            [] => Ok(()),
            fakes => Err(problem!("a fork that records can't be {done}")
                .detail(format!("these fakes record: {}", fakes.join(", ")))
                .help("end it with `forkspec down`, and start `forkspec up --no-record`")),
        }
    }

    fn check_new(&self, name: &str) -> Result<()> {
        check_name(name)?;
        self.refuse_recording("snapshotted")?;
        if self.held.session.criu.is_none() {
            return Err(Problem::new("a snapshot needs CRIU, which doesn't work here")
                .help("`forkspec doctor` says why; `forkspec rewind start` needs none"));
        }
        if Arc::strong_count(&self.shells) > 1 {
            return Err(Problem::new("a shell is open in the fork, and no snapshot can hold it")
                .help("leave that `forkspec shell --up` first"));
        }
        if self.snapshots.len() >= MOST_SNAPSHOTS && self.find(name).is_err() {
            return Err(problem!("there are {MOST_SNAPSHOTS} snapshots, which is the limit")
                .help("use one's name again, or free one with `forkspec snapshot --delete NAME`"));
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.snapshots.iter().position(|it| it.name == name).ok_or_else(|| {
            let names = self.snapshots.iter().map(|it| it.name.as_str());
            let names = Vec::from_iter([START].into_iter().chain(names));
            problem!("there is no snapshot {name:?}").help(match closest(name, names.clone()) {
                Some(meant) => format!("did you mean {meant:?}?"),
                None => format!("there are: {}", names.join(", ")),
            })
        })
    }
}

fn lost(why: Problem) -> Problem {
    why.detail("the fork is lost, but its earlier snapshots are not")
        .help("go back to one with `forkspec rewind`")
}

fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
    if name == START {
        return Err(problem!("{START:?} is the state that `up` began with").help("name another"));
    }
    if name.chars().count() > LONGEST_NAME
        || !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(is_plain)
    {
        return Err(Problem::new("that is no name for a snapshot").help(format!(
            "use up to {LONGEST_NAME} letters, digits and `._-`, with a letter or digit first"
        )));
    }
    Ok(())
}
