//! Loads a suite, builds and boots its environment, and runs its tests on forks.
//!
//! Every entry point must be called in the worker of [`isolate`].

mod attempt;
mod blueprint;
mod boot;
pub mod cache;
mod calls;
mod check;
mod coverage;
mod dispatch;
pub mod doctor;
mod engine;
mod events;
pub mod footprint;
mod forward;
mod gateway;
mod harness;
mod hold;
mod keeper;
mod late_crash;
mod link;
mod live;
mod log_errors;
mod logs;
mod machine;
mod masking;
mod named;
mod options;
mod project;
mod reads;
mod ready;
mod results;
mod rounds;
mod run;
mod schedule;
mod secrets;
pub mod selection;
mod states;
pub mod toolbox;
mod verdict;
mod visit;

pub use attempt::Attempt;
pub use check::{check, misuses};
pub use events::Events;
pub use forkspec_sandbox::{
    Agent, Attached, Exit, Host, Interrupt, Process, Role, isolate, use_built_in_name_services,
};
pub use forward::Door;
pub use harness::sdk_files;
pub use hold::{Held, Recorded, hold};
pub use logs::excerpt;
pub use machine::sweep;
pub use options::{Narrow, Options};
pub use project::Source;
pub use results::finish_reporting;
pub use run::{list, test};
pub use visit::{Visit, visit};
