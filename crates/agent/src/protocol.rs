//! What the runner asks of an agent. Each connection carries one JSON request, ended by closing
//! the writing half, and one response. So no connection is open when a snapshot is taken.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::names::Zone;
use crate::options::Options;

/// What /proc calls an agent.
pub const NAME: &str = "forkspec-agent";
/// The descriptors that each agent of a container leaves to the next.
pub const LASTING: Range<i32> = 3..8;
/// Where the agent answers DNS queries. Docker has the same address, and nginx files name it.
pub const RESOLVER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 11);
/// Where forkspec keeps its files in a container. Below a read-only root it is a mount of its own.
pub const OWN_FOLDER: &str = "/.forkspec";
/// Where the agent's own program must be mounted.
pub const PROGRAM: &str = "/.forkspec/agent";
/// The environment's CA alone, and the bundle that has it among the image's own.
pub const CERTIFICATE: &str = "/etc/forkspec/ca.pem";
pub const BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// All that a new agent prints, unless it fails.
pub const GREETING: &str = "ready";

/// Read from standard input by a new agent, in a pair with whether its fork has a clock of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Arrival {
    /// It is still in the host's root.
    First(Box<Setup>),
    /// It is PID 1 of a container in which all else has ended, and the service like this.
    AfterService(Option<Exit>),
    /// The last agent was killed, and the service goes on.
    BesideService,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Setup {
    pub root: PathBuf,
    pub hostname: String,
    pub domainname: Option<String>,
    pub mounts: Vec<Mount>,
    /// Written after the mounts are made.
    pub files: Vec<FilePlan>,
    /// The service's user, who owns its files and new volumes.
    pub user: Option<String>,
    /// For the files that belong to someone else, written as a user is.
    pub owners: Vec<(PathBuf, String)>,
    /// Those of its IPC namespace.
    pub sysctls: Vec<(String, String)>,
    /// The names and contents of the files in /sys/fs/cgroup, if it is to have any.
    pub cgroup_files: Vec<(String, String)>,
    /// Whether its root will be made read-only.
    pub is_read_only: bool,
    pub options: Options,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mount {
    /// On the host, free of symbolic links.
    pub source: PathBuf,
    pub target: PathBuf,
    pub kind: MountKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MountKind {
    ReadOnly,
    Writable,
    /// Handed to the service's user first.
    Owned,
    /// Filled first with what the image has at the target, as Docker fills a new volume.
    Seeded,
    /// A tmpfs. Without a mode it has that of the image's folder, as in Docker.
    Scratch {
        mode: Option<u32>,
        owner: (u32, u32),
        exec: bool,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FilePlan {
    pub path: PathBuf,
    pub content: Vec<u8>,
    pub mode: u32,
    /// Whether the service's user owns it rather than root.
    pub owned: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Process {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// As in a Dockerfile's USER.
    pub user: Option<String>,
    pub workdir: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Replaces the names that DNS knows.
    Zone(Zone),
    /// The host of the real network for which DNS gave this address.
    OutsideName(Ipv4Addr),
    /// Follows the symbolic links in each path.
    Resolve(Vec<PathBuf>),
    /// Takes the names that were asked for since the last time, and that DNS doesn't know.
    UnknownNames,
    /// Adds a CA wherever programs look for one, and to these bundles too.
    Trust {
        pem: String,
        bundles: Vec<PathBuf>,
        service: Process,
    },
    /// Starts a process that is meant to last. A service becomes PID 1, and all else is killed.
    Start(Process),
    /// Kills all but the sessions of the later `Start`s. The next `Start` is the service again.
    EndService,
    /// Adds a line to the service's output.
    Note(String),
    OpenTerminal {
        process: Process,
        size: (u16, u16),
    },
    UseTerminal(TerminalUse),
    /// Starts a command on a terminal of this size, or on pipes, and passes their far ends at once.
    /// Answered when the command has ended.
    Attach {
        process: Process,
        size: Option<(u16, u16)>,
    },
    /// The last lines of output from this byte on.
    Lines {
        since: u64,
        most: usize,
    },
    /// Answered when the command has ended.
    Exec {
        process: Process,
        stdin: Option<String>,
        limit: Option<Duration>,
    },
    Status,
    /// Whether any process has work to do at this moment.
    IsBusy,
    /// The service's output from this byte on.
    Output {
        since: u64,
    },
    /// Fails every `Exec` that still waits. The commands go on.
    HangUp,
}

/// `T` is what the request asks for, or `()`.
pub type Response<T> = Result<T, AgentError>;

#[derive(Debug, Serialize, Deserialize)]
pub enum AgentError {
    MissingProgram(String),
    Other(String),
}

impl<E: Into<io::Error>> From<E> for AgentError {
    fn from(error: E) -> Self {
        Self::Other(error.into().to_string())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TerminalUse {
    pub terminal: u32,
    /// Columns and rows.
    pub resize: Option<(u16, u16)>,
    pub input: Option<String>,
    pub close: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TerminalOutput {
    pub terminal: u32,
    pub base64: String,
    /// Set once the command has ended and all its output has been given.
    pub exit: Option<Exit>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Lines {
    /// Each with the wall clock at its start, in microseconds since 1970.
    pub last: Vec<(u64, String)>,
    pub omitted: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finished {
    pub exit: Exit,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Status {
    /// How the service ended, if it has.
    pub exit: Option<Exit>,
    /// Whether it is PID 1 at this moment.
    pub is_init: bool,
    /// How many bytes of output it has written.
    pub written: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Output {
    pub text: String,
    /// How many of the bytes that were asked for are no longer kept.
    pub dropped: u64,
    /// Where the last line begins if it has no end yet, else the end of the output.
    pub next_line: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Killed for going past this many bytes.
    TooMuchMemory(u64),
    TooManyProcesses(u64),
    /// The same for the limits that the service has of its own.
    OverMemoryLimit(u64),
    OverPidsLimit(u64),
}

impl Exit {
    /// As a shell reports it.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
            _ => 128 + libc::SIGKILL,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match *self {
            Self::Code(code) => return write!(f, "exited with code {code}"),
            Self::TooMuchMemory(bytes) => {
                let limit = bytes / 1_000_000;
                return write!(f, "was killed for using over {limit} MB (FORKSPEC_MEMORY_LIMIT)");
            }
            Self::TooManyProcesses(limit) => {
                let what = "processes and threads (FORKSPEC_PROCESS_LIMIT)";
                return write!(f, "was killed for having over {limit} {what}");
            }
            Self::OverMemoryLimit(bytes) => {
                let limit = bytes >> 20;
                return write!(f, "was killed for going past its memory limit of {limit} MiB");
            }
            Self::OverPidsLimit(limit) => {
                let what = "processes and threads";
                return write!(f, "was killed for going past its limit of {limit} {what}");
            }
            Self::Signal(libc::SIGABRT) => "SIGABRT",
            Self::Signal(libc::SIGKILL) => "SIGKILL",
            Self::Signal(libc::SIGSEGV) => "SIGSEGV",
            Self::Signal(libc::SIGTERM) => "SIGTERM",
            Self::Signal(signal) => return write!(f, "was killed by signal {signal}"),
        };
        write!(f, "was killed by {name}")
    }
}
