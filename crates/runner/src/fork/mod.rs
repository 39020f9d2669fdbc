//! One fork: its boot, its services, the link to its harness, and a test's body in it.

mod attempt;
mod blueprint;
mod body;
pub mod boot;
mod clock;
mod gateway;
mod groups;
mod image;
mod lifecycle;
mod link;
pub(crate) mod network;
mod ports;
mod probe;
mod ready;
mod requests;
mod restarts;
mod running;
mod runtime;
mod sandboxed;
mod stack;
pub(crate) mod traffic;
mod trust;
mod update;
mod volumes;

pub use attempt::Attempt;
pub use blueprint::{Blueprint, BuiltService};
pub use groups::{Group, GroupStore, members as group_members};
pub use image::{build_image, unpack_image};
pub use network::outside;
pub use running::RunningFork;
pub use runtime::{Runtime, Survived, TestFork, TestSnapshot};
pub use sandboxed::{ForkSnapshot, Sandboxed};
pub use stack::{Stack, no_such_service};
pub use trust::{Authority, TRUST_VARIABLES};
pub use update::{Destination, Update, update};
