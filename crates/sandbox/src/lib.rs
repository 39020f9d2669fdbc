//! Containers, their network and disk, and snapshots of them all. Everything here needs root.
#![allow(unsafe_code)]

mod agent;
mod apparmor;
mod attached;
mod baseline;
mod cgroup;
mod container;
mod criu;
mod disk;
mod fork;
mod isolate;
pub mod kernel;
mod kernel_state;
mod launch;
mod limits;
mod loop_device;
mod memory;
mod name_service;
mod namespace;
mod netlink;
mod network;
pub mod opens;
mod parallel;
mod quiet;
mod restore;
mod sandbox;
mod shelf;
mod snapshot;
mod sockets;
mod space;
mod storage;
mod subvolume;
mod syscall;

pub use agent::Agent;
pub use attached::Attached;
pub use container::{Container, ContainerPlan, MountPlan, Source};
pub use criu::Criu;
pub use disk::Disk;
pub use fork::Fork;
pub use forkspec_agent::protocol::{
    BUNDLE, CERTIFICATE, Exit, File, Finished, MountKind, Output, Process, Status, TerminalOutput,
    TerminalUse,
};
pub use isolate::{Host, Interrupt, Role, isolate};
pub use memory::available_memory;
pub use name_service::use_built_in_name_services;
pub use parallel::parallel;
pub use sandbox::{Sandbox, remove_own_cgroups, sweep};
pub use shelf::{Shelf, Stored};
pub use snapshot::Snapshot;
