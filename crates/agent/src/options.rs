//! What an agent is told of its container once, and hands on to the agents that follow it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Docker's default capabilities, as bits by the kernel's numbers.
pub const DEFAULT_CAPABILITIES: u64 = 0xa804_25fb;
/// With DAC_READ_SEARCH, NET_BROADCAST, NET_ADMIN, IPC_LOCK, IPC_OWNER, SYS_PTRACE, SYS_NICE,
/// SYS_RESOURCE and LEASE. SYS_ADMIN could take the masks off /proc, and so reach the host.
pub const GRANTABLE_CAPABILITIES: u64 = DEFAULT_CAPABILITIES | 0x1188_d804;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Options {
    /// The name of the agent's abstract Unix socket, in the container's network namespace.
    pub socket: String,
    /// In a network that another container owns, that one's agent answers.
    pub answers_dns: bool,
    /// Whether what is started becomes PID 1. If not, as in the harness, the agent stays that.
    pub has_service: bool,
    /// Whether a reaper becomes PID 1 instead, with the service as its child.
    pub init: bool,
    pub tty: bool,
    pub stdin_open: bool,
    /// Folders that are emptied when the service starts again.
    pub scratch: Vec<PathBuf>,
    /// The files and mounts that stay even then.
    pub placed: Vec<PathBuf>,
    pub rights: Rights,
}

/// Those of the service, and of every command beside it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rights {
    /// As bits, if they aren't the default ones.
    pub capabilities: Option<u64>,
    pub no_new_privileges: bool,
    /// Names or numbers.
    pub groups: Vec<String>,
    /// Each resource's number, with its soft and its hard limit.
    pub ulimits: Vec<(u8, u64, u64)>,
    pub cpuset: Vec<u32>,
    pub oom_score_adj: Option<i32>,
}

impl Rights {
    pub fn capabilities(&self) -> u64 {
        self.capabilities.unwrap_or(DEFAULT_CAPABILITIES) & GRANTABLE_CAPABILITIES
    }
}
