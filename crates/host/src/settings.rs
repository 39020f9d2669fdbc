//! Every variable that forkspec reads from its environment. docs/cli.md explains those for users.

use std::ffi::OsString;
use std::fmt;

/// A variable's name. An empty variable counts as unset.
#[derive(Debug, Clone, Copy)]
pub struct Setting<'a>(pub &'a str);

pub const BASE: Setting = Setting("FORKSPEC_BASE");
pub const CACHE_LIMIT: Setting = Setting("FORKSPEC_CACHE_LIMIT");
pub const CRIU: Setting = Setting("FORKSPEC_CRIU");
pub const CRIU_COMPARE: Setting = Setting("FORKSPEC_CRIU_COMPARE");
pub const CRIU_DEBUG: Setting = Setting("FORKSPEC_CRIU_DEBUG");
pub const CRIU_PLAIN: Setting = Setting("FORKSPEC_CRIU_PLAIN");
pub const DEBIAN_MIRROR: Setting = Setting("FORKSPEC_DEBIAN_MIRROR");
pub const DEBIAN_SNAPSHOT: Setting = Setting("FORKSPEC_DEBIAN_SNAPSHOT");
pub const HOME: Setting = Setting("FORKSPEC_HOME");
pub const MAX_AGE: Setting = Setting("FORKSPEC_MAX_AGE");
pub const MEMORY_LIMIT: Setting = Setting("FORKSPEC_MEMORY_LIMIT");
pub const NO_TRAFFIC: Setting = Setting("FORKSPEC_NO_TRAFFIC");
pub const NO_WATCHING: Setting = Setting("FORKSPEC_NO_WATCHING");
pub const PROCESS_LIMIT: Setting = Setting("FORKSPEC_PROCESS_LIMIT");
pub const REGISTRY_MIRROR: Setting = Setting("FORKSPEC_REGISTRY_MIRROR");

// What one forkspec process tells another.
pub const DETACHED: Setting = Setting("FORKSPEC_DETACHED");
pub const LIFELINE: Setting = Setting("FORKSPEC_LIFELINE");
pub const WATCH_BROKEN: Setting = Setting("FORKSPEC_WATCH_BROKEN");
pub const WATCH_EDIT: Setting = Setting("FORKSPEC_WATCH_EDIT");
pub const WATCH_JOB: Setting = Setting("FORKSPEC_WATCH_JOB");
pub const WATCH_PACE: Setting = Setting("FORKSPEC_WATCH_PACE");

// Other programs' variables.
pub const CI: Setting = Setting("CI");
pub const DISPLAYS: [Setting; 2] = [Setting("DISPLAY"), Setting("WAYLAND_DISPLAY")];
pub const DOCKER_CONFIG: Setting = Setting("DOCKER_CONFIG");
pub const DOCKER_HOST: Setting = Setting("DOCKER_HOST");
pub const GITHUB_BASE_REF: Setting = Setting("GITHUB_BASE_REF");
pub const NO_COLOR: Setting = Setting("NO_COLOR");
pub const PATH: Setting = Setting("PATH");
/// Each has a twin in capitals.
pub const PROXIES: [Setting; 4] =
    [Setting("http_proxy"), Setting("https_proxy"), Setting("ftp_proxy"), Setting("no_proxy")];
pub const SUDO_GID: Setting = Setting("SUDO_GID");
pub const SUDO_UID: Setting = Setting("SUDO_UID");
pub const TERM: Setting = Setting("TERM");

impl Setting<'_> {
    pub fn get(self) -> Option<OsString> {
        self.even_if_empty().filter(|value| !value.is_empty())
    }

    /// Nothing, too, if it isn't UTF-8.
    pub fn text(self) -> Option<String> {
        self.get()?.into_string().ok()
    }

    pub fn is_set(self) -> bool {
        self.get().is_some()
    }

    pub fn even_if_empty(self) -> Option<OsString> {
        std::env::var_os(self.0)
    }
}

impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// For handing them on to another process.
pub fn all() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os()
}
