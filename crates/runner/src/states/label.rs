//! What is stored beside a snapshot, and whether that snapshot still holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use forkspec_context::{Project, Read};
use forkspec_image::{Image, MadeImage};
use forkspec_model::Result;
use forkspec_observe::reads::BootUse;
use forkspec_observe::{Footprint, History};
use forkspec_sandbox::Process;
use forkspec_traffic::Connections;
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use crate::fork::network::Network;
use crate::fork::{Blueprint, BuiltService, ForkSnapshot, build_image};
use crate::suite::Workspace;

/// The wall clock moves on while a snapshot stands still, and logins run out.
const BOOT_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
const TEST_LIFE: Duration = Duration::from_secs(30 * 60);

#[derive(Serialize, Deserialize)]
pub struct Label {
    /// The id and the module of each test that has run in it.
    pub path: Vec<(String, String)>,
    pub inputs: Inputs,
    /// By service.
    pub images: BTreeMap<String, Image>,
    /// Each with the digest of what it found.
    reads: Vec<(Read, String)>,
    /// Only the booted state has it.
    pub boot_use: Option<BootUse>,
    trail: Vec<Footprint>,
    booted_at: SystemTime,
    tested_at: Option<SystemTime>,
    connections: Connections,
    has_clock_start: bool,
    certificate: String,
    has_gateway: bool,
    cuts: Vec<(String, String)>,
    stopped: BTreeSet<String>,
    finishing: BTreeSet<String>,
}

/// Beside the state in which a test failed. That is only looked at, so nothing outdates it.
#[derive(Serialize, Deserialize)]
pub struct FailureLabel {
    pub services: Vec<(String, Process)>,
    /// That of another runner's test, which no suite knows.
    pub name: Option<String>,
}

impl FailureLabel {
    pub fn new(blueprint: &Blueprint) -> Self {
        let named = |service: &Arc<BuiltService>| (service.name().into(), service.process.clone());
        Self { services: blueprint.services.iter().map(named).collect(), name: None }
    }
}

impl Label {
    pub fn new(
        path: Vec<(String, String)>,
        inputs: Inputs,
        ForkSnapshot { blueprint, history, .. }: &ForkSnapshot,
        boot_use: Option<BootUse>,
        Workspace { project, machine, .. }: &Workspace,
    ) -> Self {
        let images = blueprint.environment.services.iter().filter_map(|service| {
            let MadeImage { id, config, .. } = machine.images.made(&service.image)?;
            Some((service.name.clone(), Image { id, config }))
        });
        let reads = history.trail.iter().flat_map(|footprint| &footprint.reads);
        let reads: BTreeSet<_> =
            reads.chain(boot_use.iter().flat_map(|used| &used.reads)).collect();
        Self {
            path,
            inputs,
            images: images.collect(),
            reads: reads.into_iter().map(|read| (read.clone(), project.digest_of(read))).collect(),
            boot_use,
            trail: history.trail.iter().map(|footprint| Footprint::clone(footprint)).collect(),
            booted_at: history.booted_at,
            tested_at: history.tested_at,
            connections: Connections::clone(&history.connections),
            has_clock_start: blueprint.environment.clock_start.is_some(),
            certificate: blueprint.certificate.clone(),
            has_gateway: blueprint.has_gateway,
            cuts: blueprint.cuts.clone(),
            stopped: blueprint.stopped.clone(),
            finishing: blueprint.finishing.clone(),
        }
    }

    /// `limit` shortens both lives.
    pub fn has_expired(&self, limit: Option<Duration>) -> bool {
        let (now, stands_still) = (SystemTime::now(), self.has_clock_start);
        has_expired(self.booted_at, self.tested_at, now, (limit, stands_still))
    }

    /// An allowed host that the boot or one of the tests connected to.
    pub fn outside(&self) -> Option<&String> {
        self.trail.iter().rev().find_map(|footprint| footprint.outside.first())
    }

    pub fn changed_reads(&self, project: &Project) -> Vec<&Read> {
        let changed = self.reads.iter().filter(|(read, digest)| project.digest_of(read) != *digest);
        changed.map(|(read, _)| read).collect()
    }

    /// Today's blueprint, with what the boot and the tests did to it.
    pub fn blueprint(&self, fresh: &Blueprint, workspace: &Workspace) -> Result<Blueprint> {
        let mut blueprint = fresh.clone();
        blueprint.certificate.clone_from(&self.certificate);
        blueprint.has_gateway = self.has_gateway;
        blueprint.cuts.clone_from(&self.cuts);
        blueprint.stopped.clone_from(&self.stopped);
        blueprint.finishing.clone_from(&self.finishing);
        for service in self.trail.iter().flat_map(|footprint| &footprint.started) {
            blueprint.environment.services.push(service.clone());
            let network = Network::of(&blueprint.environment)?.plan(service);
            blueprint.add(service, &build_image(service, workspace)?, network)?;
        }
        Ok(blueprint)
    }

    pub fn history(&self) -> History {
        History {
            trail: self.trail.iter().cloned().map(Arc::new).collect(),
            booted_at: self.booted_at,
            tested_at: self.tested_at,
            recalled_from: Some(self.tested_at.unwrap_or(self.booted_at)),
            connections: self.connections.clone().into(),
        }
    }
}

/// With a `clock.start`, a state's clock `stands_still` while it is stored.
pub fn has_expired(
    booted_at: SystemTime,
    tested_at: Option<SystemTime>,
    now: SystemTime,
    (limit, stands_still): (Option<Duration>, bool),
) -> bool {
    // A time in the future means that the clock was set back, by who knows how much.
    let outlives = |since: SystemTime, life: Duration| {
        let life = if stands_still { Duration::MAX } else { life };
        !now.duration_since(since).is_ok_and(|age| age < limit.unwrap_or(life).min(life))
    };
    outlives(booted_at, BOOT_LIFE) || tested_at.is_some_and(|since| outlives(since, TEST_LIFE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_boot_lives_for_a_day_and_a_test_for_half_an_hour() {
        let now = SystemTime::now();
        let ago = |minutes: u64| now - Duration::from_secs(minutes * 60);
        let expired =
            |boot, test: Option<u64>| has_expired(ago(boot), test.map(ago), now, (None, false));
        assert!(!expired(1439, None) && expired(1440, None));
        assert!(!expired(1439, Some(29)) && expired(1439, Some(30)) && expired(1440, Some(1)));
        assert!(has_expired(now + Duration::from_secs(1), None, now, (None, false)));
        assert!(has_expired(ago(2), None, now, (Some(Duration::from_secs(60)), false)));
        assert!(has_expired(ago(31), Some(ago(31)), now, (Some(BOOT_LIFE), false)));
    }

    #[test]
    fn with_a_start_for_the_clock_only_the_users_limit_counts() {
        let now = SystemTime::now();
        let old = now - BOOT_LIFE * 100;
        assert!(!has_expired(old, Some(old), now, (None, true)));
        assert!(has_expired(old, None, now, (Some(BOOT_LIFE * 99), true)));
    }
}
