//! How a service's container differs from the plain one. The names follow Compose's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::environment::{Environment, Service};
use crate::shared::HARNESS;
use crate::{Result, problem};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ContainerSettings {
    /// Whether a reaper is PID 1, with the service as its child.
    pub init: bool,
    pub tty: bool,
    pub stdin_open: bool,
    pub hostname: Option<String>,
    pub domainname: Option<String>,
    pub network: NetworkMode,
    /// Of its root. Volumes say so for themselves.
    pub read_only: bool,
    pub tmpfs: Vec<Tmpfs>,
    pub shm_bytes: Option<u64>,
    pub volumes_from: Vec<VolumesFrom>,
    pub memory_bytes: Option<u64>,
    pub pids_limit: Option<u64>,
    pub cpus: Option<f64>,
    pub cpuset: Vec<u32>,
    pub ulimits: Vec<Ulimit>,
    /// By the kernel's numbers, if they aren't Docker's default ones.
    pub capabilities: Option<Vec<u8>>,
    pub no_new_privileges: bool,
    pub sysctls: BTreeMap<String, String>,
    /// Names or numbers.
    pub group_add: Vec<String>,
    pub oom_score_adj: Option<i32>,
    pub stop_signal: Option<String>,
    pub stop_grace_secs: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum NetworkMode {
    #[default]
    Own,
    /// Only loopback.
    None,
    /// Another container's network namespace, and so its address and its 127.0.0.1.
    Shared { with: String },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Tmpfs {
    pub target: String,
    pub bytes: Option<u64>,
    /// Without one it has that of the image's folder, or else 1777.
    pub mode: Option<u32>,
    pub uid: u32,
    pub gid: u32,
    pub exec: bool,
    pub read_only: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct VolumesFrom {
    pub service: String,
    pub read_only: bool,
}

/// A limit that is left out is no limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Ulimit {
    /// The kernel's number for it.
    pub resource: u8,
    pub soft: Option<u64>,
    pub hard: Option<u64>,
}

impl ContainerSettings {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The container whose network it lives in, if that isn't its own.
    pub fn network_owner(&self) -> Option<&str> {
        match &self.network {
            NetworkMode::Shared { with } => Some(with),
            _ => None,
        }
    }
}

impl Environment {
    /// The service of this name, or the first of its replicas.
    pub fn first_of(&self, key: &str) -> Option<&Service> {
        self.service(key).or_else(|| self.services.iter().find(|service| service.key() == key))
    }

    /// The service whose network it lives in, which is mostly itself. None if that is the tests'.
    pub fn network_holder<'a>(&'a self, service: &'a Service) -> Option<&'a Service> {
        match service.container.network_owner() {
            Some(owner) => self.network_holder(self.first_of(owner)?),
            None => Some(service),
        }
    }

    pub(crate) fn check_containers(&self) -> Result<()> {
        for service in &self.services {
            let owner = |it: &'_ Service| {
                Vec::from_iter(
                    it.container.network_owner().filter(|it| *it != HARNESS).map(Into::into),
                )
            };
            let lenders = |it: &Service| {
                it.container.volumes_from.iter().map(|it| it.service.clone()).collect()
            };
            self.check_chain("networkMode", service, &owner, 0)?;
            self.check_chain("volumesFrom", service, &lenders, 0)?;
        }
        Ok(())
    }

    /// `next` gives the services that `field` of one names.
    fn check_chain(
        &self,
        field: &str,
        service: &Service,
        next: &dyn Fn(&Service) -> Vec<String>,
        depth: usize,
    ) -> Result<()> {
        let (name, place) = (&service.name, || service.location.clone());
        if depth > self.services.len() {
            let problem = problem!("the {field} of service {name:?} leads back to itself");
            return Err(problem.at(place()).help("remove it from one of the services"));
        }
        next(service).iter().try_for_each(|key| match self.first_of(key) {
            Some(other) => self.check_chain(field, other, next, depth + 1),
            None => {
                Err(problem!("the {field} of service {name:?} names {key:?}, which is not defined")
                    .at(place())
                    .help("give the key of another service"))
            }
        })
    }
}
