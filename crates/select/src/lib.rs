//! Decides which tests a change can affect.
//!
//! A test's last pass leaves a baseline: the [`World`] in which it ran, and a step for the boot,
//! each ancestor and itself, which says what was read and what ran. [`decide`] compares baselines
//! with the [`Present`], and the [`Index`] keeps them.

mod baseline;
mod blobs;
mod by_use;
mod clue;
mod compiled;
mod decide;
mod digest;
mod finder;
mod host;
mod impact;
mod index;
mod opens;
mod outline;
mod present;
mod rebuild;
mod run;
mod suspicion;
mod table;
mod world;

pub use baseline::{Baseline, Known, LastResult, Started, StepChain, Taken};
pub use blobs::{Blobs, Damaged};
pub use compiled::Compiled;
pub use decide::{Candidate, Decision, LazyFile, decide};
pub use digest::Digest;
pub use finder::FileFinder;
pub use host::{HostRead, variables_named_in};
pub use index::{BOOT, Index, Unusable};
pub use opens::Opens;
pub use outline::{Function, Outline};
pub use present::{FrozenPresent, Present, Registry};
pub use run::{
    HOST_INDEX, HostSelection, HostUse, OWN_INDEX, Selection, SuiteView, changed_modules,
    merge_indexes, system_packages, write_coverage,
};
pub use suspicion::Suspicion;
pub use table::{FileFacts, Files, Table};
pub use world::{Given, Image, World, files_of, is_by_product, output_key};
