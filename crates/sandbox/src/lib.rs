//! Containers, their network and disk, and snapshots of them all. Everything here needs root.
//!
//! Each module uses only those after it: `host_command`, `store`, `fork`, `kernel_state`, `criu`,
//! `sandbox`, `kernel`, `lookups`, `container`, `clock`, `disk`, `network`, `system`.
#![allow(unsafe_code)]

mod clock;
mod container;
mod criu;
mod disk;
mod fork;
pub mod host_command;
pub mod kernel;
mod kernel_state;
pub mod lookups;
mod network;
mod sandbox;
mod store;
mod system;

pub use clock::{ClockMove, ClockPlan};
pub use container::{Agent, Attached, Container, ContainerPlan, MountPlan, MountSource, opens};
pub use criu::Criu;
pub use disk::Disk;
pub use disk::runs::remove_own_cgroups;
pub use fork::Fork;
pub use fork::file_copy::{CopiedMount, FileCopy};
pub use fork::opens::{ForkOpens, ServiceFile};
pub use fork::snapshot::Snapshot;
pub use forkspec_agent::dns;
pub use forkspec_agent::names::{Answer, Zone, specificity};
pub use forkspec_agent::protocol::PROGRAM as AGENT_PROGRAM;
pub use forkspec_agent::protocol::{
    BUNDLE, CERTIFICATE, Exit, FilePlan, Finished, MountKind, Output, Process, RESOLVER, Status,
    TerminalOutput, TerminalUse,
};
pub use network::outlet::{Outlet, reset};
pub use network::tap::Tap;
pub use network::tcp::peer_uid;
pub use network::{Contact, ContactWatch, Interface, NetworkPlan, OutletPlan, is_for_many};
pub use sandbox::{Sandbox, sweep};
pub use store::{SnapshotStore, StoredSnapshot};
pub use system::isolate::{Host, Interrupt, ProcessRole, isolate};
pub use system::{available_memory, parallel, use_built_in_name_services};
