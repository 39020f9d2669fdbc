//! The groups of one boot: those that it begins with, and those that it snapshots.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use forkspec_model::environment::Service;
use forkspec_model::{Logged, Problem, Result};
use forkspec_observe::Touched;
use forkspec_observe::reads;
use forkspec_sandbox::{ContactWatch, Container, Criu, Snapshot, is_for_many};

use super::rules::{self, Party};
use super::{Group, GroupStore};
use crate::fork::stack::Stack;
use crate::fork::traffic;
use crate::fork::trust::Authority;

/// A service that starts in less time isn't worth a snapshot: the first if others wait for it.
const QUICK: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

const UNWATCHED: &str = "who has called whom is not known";

/// The default is for a boot that neither recalls nor snapshots any.
#[derive(Default)]
pub struct Groups<'a> {
    pub recalled: Vec<Group>,
    means: Option<Means<'a>>,
    taken: Mutex<Vec<(Group, Snapshot)>>,
    /// The services whose setups have begun in this boot.
    setups: Mutex<BTreeSet<String>>,
    /// Held alone during a snapshot, when no agent may be called and no setup begin.
    pause: RwLock<()>,
    is_to_blame: AtomicBool,
}

struct Means<'a> {
    store: &'a dyn GroupStore,
    criu: &'a Criu,
    contacts: ContactWatch,
}

impl<'a> Groups<'a> {
    /// Without `contacts` none is snapshotted.
    pub fn new(
        recalled: Vec<Group>,
        store: &'a dyn GroupStore,
        criu: &'a Criu,
        contacts: Option<ContactWatch>,
    ) -> Self {
        let means = contacts.map(|contacts| Means { store, criu, contacts });
        Self { recalled, means, ..Self::default() }
    }

    pub fn is_recalled(&self, service: &str) -> bool {
        self.recalled.iter().any(|group| group.members.contains(service))
    }

    /// Whether its setup ran in an earlier boot.
    pub fn is_set_up(&self, service: &str) -> bool {
        self.recalled.iter().any(|group| group.set_up.contains(service))
    }

    /// Whether a snapshot of a service comes after its setup.
    pub fn includes_setup(&self, service: &str) -> bool {
        self.means.as_ref().is_some_and(|means| means.store.is_built_in(service))
    }

    /// Whoever calls the agent of another's service must hold this.
    pub fn undisturbed(&self) -> RwLockReadGuard<'_, ()> {
        self.pause.read().unwrap()
    }

    pub fn note_setup(&self, service: &str) {
        let _undisturbed = self.undisturbed();
        self.setups.lock().unwrap().insert(service.into());
    }

    pub fn note_death(&self, service: &str) {
        self.is_to_blame.fetch_or(self.is_recalled(service), Relaxed);
    }

    /// Whether a boot that failed might have passed without groups.
    pub fn is_to_blame(&self) -> bool {
        self.is_to_blame.load(Relaxed)
    }

    /// To be called when every service is up. Drops the snapshots of groups that were raced, and
    /// fails if a recalled one was.
    pub fn check_races(&self, stack: &Stack) -> Result<()> {
        let racer = |group: &Group| match &self.means {
            Some(means) => means.racer(stack, &group.members),
            None => Some(UNWATCHED.into()),
        };
        self.taken.lock().unwrap().retain(|(group, _)| racer(group).is_none());
        let Some(why) = self.recalled.iter().find_map(racer) else { return Ok(()) };
        self.is_to_blame.store(true, Relaxed);
        Err(Problem::new(why))
    }

    pub fn into_taken(self) -> Vec<(Group, Snapshot)> {
        self.taken.into_inner().unwrap()
    }

    /// Snapshots the group of `head`, which has been starting `since`, if that is safe and pays.
    /// `is_steady` says whether a member is up, was started only once, and is left alone.
    pub fn take(
        &self,
        stack: &Stack,
        head: &str,
        since: Instant,
        is_steady: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let blueprint = stack.blueprint();
        let mut awaited = blueprint.environment.services.iter().flat_map(|it| &it.depends_on);
        let quick = if awaited.any(|name| name == head) { QUICK.0 } else { QUICK.1 };
        let means = self.means.as_ref().filter(|_| since.elapsed() >= quick);
        let Some((means, members)) = means.zip(rules::members(&blueprint, head)) else {
            return Ok(());
        };
        let (_paused, start) = (self.pause.write().unwrap(), Instant::now());
        let mut services = stack.services();
        services.retain(|(service, _)| members.contains(service.name()));
        let is_well = services.iter().all(|(service, container)| {
            is_steady(service.name()) && stack.failure_of(service, container) == Ok(None)
        });
        let Some(group) = self.describe(stack, head, members).filter(|_| is_well) else {
            return Ok(());
        };
        let containers: Vec<_> = services.into_iter().map(|(_, container)| container).collect();
        let is_apart = || means.is_apart(stack, &containers, !group.set_up.is_empty());
        if !is_apart() || means.racer(stack, &group.members).is_some() {
            tracing::info!("{head} is not snapshotted by itself: others may have touched it");
            return Ok(());
        }
        let snapshot = stack.fork.snapshot_part(means.criu, &containers, is_apart);
        if let Some(snapshot) = snapshot.inspect_err(|_| self.is_to_blame.store(true, Relaxed))? {
            tracing::info!("snapshotted {head} by itself in {} ms", start.elapsed().as_millis());
            self.taken.lock().unwrap().push((group, snapshot));
        }
        Ok(())
    }

    /// None if a setup may have touched the members in a way that a later boot would not know of.
    fn describe(&self, stack: &Stack, head: &str, members: BTreeSet<String>) -> Option<Group> {
        let (blueprint, harness) = (stack.blueprint(), stack.harness());
        let mut set_up = self.setups.lock().unwrap().clone();
        let is_harmless = |service: &String| {
            self.includes_setup(service)
                && (members.contains(service)
                    || rules::with_dependencies(&blueprint, service).is_disjoint(&members))
        };
        if !set_up.iter().all(is_harmless) {
            return None;
        }
        set_up.extend(self.recalled.iter().flat_map(|group| group.set_up.clone()));
        set_up.retain(|service| members.contains(service));
        let mut reads = Vec::new();
        if !set_up.is_empty() {
            reads = reads::of_setups(&harness, &stack.fork)?;
            reads.extend(self.recalled.iter().flat_map(|group| group.reads.clone()));
        }
        let authority = Authority::of(stack).or_log("a service is not snapshotted by itself")?;
        let (finishing, booted_at) =
            (&blueprint.finishing & &members, stack.history.lock().unwrap().booted_at);
        let (head, connections) = (head.into(), traffic::connections(stack));
        let touched = Touched::default();
        Some(Group {
            head,
            members,
            set_up,
            reads,
            touched,
            finishing,
            authority,
            booted_at,
            connections,
        })
    }
}

impl Means<'_> {
    /// Names a service that may have used a member during the boot, and doesn't wait for it.
    fn racer(&self, stack: &Stack, members: &BTreeSet<String>) -> Option<String> {
        let Some(contacts) = self.contacts.all() else { return Some(UNWATCHED.into()) };
        let (blueprint, harness) = (stack.blueprint(), stack.harness());
        // A guest in another's network has that one's addresses.
        let holder = |service: &Service| match blueprint.environment.network_holder(service) {
            Some(holder) => stack.service(&holder.name).ok().map(|(_, container)| container),
            None => Some(harness.clone()),
        };
        let has_called = |from: &Container, to: &Container| {
            contacts.iter().any(|it| from.has_address(it.from) && to.has_address(it.to))
        };
        let may_have_used = |service: &Service, member: &Service| {
            let is_behind_gateway =
                !member.routes.is_empty() || !member.network.published.is_empty();
            service.has_setup && !self.store.is_built_in(&service.name)
                || holder(service).zip(holder(member)).is_none_or(|(from, to)| {
                    has_called(&from, &to) || is_behind_gateway && has_called(&from, &harness)
                })
        };
        let (own, others): (Vec<_>, Vec<_>) =
            blueprint.environment.services.iter().partition(|it| members.contains(&it.name));
        others.into_iter().find_map(|service| {
            let awaited = rules::with_dependencies(&blueprint, &service.name);
            let mut unawaited = own.iter().filter(|member| !awaited.contains(&member.name));
            let member = unawaited.find(|member| may_have_used(service, member))?;
            Some(format!(
                "service {:?} may use {:?}, and doesn't depend on it",
                service.name, member.name
            ))
        })
    }

    fn is_apart(&self, stack: &Stack, members: &[Arc<Container>], has_setup: bool) -> bool {
        let harness = stack.harness();
        let party = |address: IpAddr| match address {
            _ if members.iter().any(|member| member.has_address(address)) => Party::Member,
            _ if harness.has_address(address) => Party::Harness,
            _ if is_for_many(address) => Party::Everyone,
            _ => Party::Stranger,
        };
        self.contacts.all().is_some_and(|contacts| {
            let parties: Vec<_> =
                contacts.iter().map(|it| (party(it.from), party(it.to))).collect();
            rules::is_apart(&parties, has_setup)
        })
    }
}
