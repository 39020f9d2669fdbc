//! An environment as the SDK hands it over: every shorthand is already expanded.

mod image;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::image::{
    Build, BuildSecret, Dockerfile, ImageSource, NamedContext, Pull, StepSettings,
};
use crate::Location;
use crate::container::ContainerSettings;
use crate::fake::Fake;
use crate::lifecycle::Lifecycle;
use crate::network::{AllowedHost, ServiceNetwork};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Environment {
    pub name: String,
    /// In the order of their definition.
    pub services: Vec<Service>,
    pub fakes: Vec<Fake>,
    #[serde(default)]
    pub allowed_hosts: Vec<AllowedHost>,
    /// Names that are expected to fail, written as a route's is.
    #[serde(default)]
    pub blocked_hosts: Vec<String>,
    pub has_setup: bool,
    /// The time at which it boots, in milliseconds since 1970. Without one, its clock is the host's.
    #[serde(default)]
    pub clock_start: Option<f64>,
}

/// A name at which the gateway passes HTTP and HTTPS on to a service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Route {
    /// In lower case. `*.example.com` stands for every name below example.com.
    pub hostname: String,
    /// Only requests at or below this path. It begins with a slash.
    pub path: String,
    /// Whether the service gets the request without that path.
    pub strip_path: bool,
    pub port: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Service {
    /// Its key in `services`, and its hostname.
    pub name: String,
    pub location: Option<Location>,
    pub image: ImageSource,
    /// Replaces the image's ENTRYPOINT and, as in Docker, clears its CMD.
    pub entrypoint: Option<Vec<String>>,
    /// Replaces the image's CMD.
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub ports: Vec<u16>,
    /// More names for its own address, written as a route's is.
    pub hostnames: Vec<String>,
    pub routes: Vec<Route>,
    #[serde(default, skip_serializing_if = "ServiceNetwork::is_default")]
    #[cfg_attr(test, ts(as = "Option<ServiceNetwork>", optional))]
    pub network: ServiceNetwork,
    pub depends_on: Vec<String>,
    pub ready_check: Option<ReadyCheck>,
    pub ready_timeout_secs: Option<f64>,
    #[serde(default)]
    pub lifecycle: Lifecycle,
    #[serde(default, skip_serializing_if = "ContainerSettings::is_default")]
    #[cfg_attr(test, ts(as = "Option<ContainerSettings>", optional))]
    pub container: ContainerSettings,
    pub volumes: Vec<Volume>,
    pub files: Vec<File>,
    pub user: Option<String>,
    pub workdir: Option<String>,
    pub has_setup: bool,
    /// Empty unless the service opts in.
    #[serde(default)]
    pub coverage: Vec<Adapter>,
}

/// A way to learn what ran in a service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Adapter {
    Node,
    Python,
    Ruby,
    Php,
    Go,
    Jvm,
    Browser,
    /// The service writes lcov or V8 reports itself, when `flush` runs or as it goes.
    Reports {
        flush: Option<Vec<String>>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ReadyCheck {
    Http {
        port: u16,
        path: String,
    },
    Tcp {
        port: u16,
    },
    Exec {
        command: Vec<String>,
    },
    /// A regular expression, tried on each line. Flags are inline: `(?i)ready`.
    Log {
        pattern: String,
    },
    /// Its ports alone, even if its image has a HEALTHCHECK.
    Ports,
    /// A job: ready when it exits with 0.
    Exit,
}

#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// A file or folder of the project, copied into the fork.
    pub source: Option<String>,
    pub target: String,
    /// Services that give the same name share the volume.
    pub name: Option<String>,
    /// A path outside the project that it stands for, which must be missing or empty. It is
    /// absolute, or starts at `~` or at the project's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub outside: Option<String>,
    /// The part of it that is mounted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub subpath: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub read_only: bool,
    /// Whether it stays without what the image has at the target.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub no_copy: bool,
    /// As Docker's own volumes are: if no image has a folder at its target, only root may write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, ts(as = "Option<bool>", optional))]
    pub root_owned: bool,
}

impl Service {
    pub fn depends_loosely_on(&self, other: &Self) -> bool {
        self.lifecycle.loose_dependencies.iter().any(|it| *it == other.name || it == other.key())
    }
}

impl Volume {
    pub fn at(target: &str) -> Self {
        Self { target: target.into(), ..Self::default() }
    }
}

/// A file written into a service's root before it starts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct File {
    pub path: String,
    pub content: String,
    pub mode: Option<u32>,
    /// Written as a user is. Without one it is the service's user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    pub owner: Option<String>,
}
