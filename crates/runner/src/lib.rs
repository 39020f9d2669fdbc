//! Loads a suite, builds and boots its environment, and runs its tests on forks. Each module uses
//! only those below it here:
//!
//! `doctor`, `run`, `interactive`, `on_host`, `provisional`, `session`, `execute`, `goldens`, `states`,
//! `fork`, `suite`, `machine`, `logs`.
//!
//! Every entry point must be called in the worker of [`isolate`].

pub mod doctor;
mod execute;
mod fork;
mod goldens;
mod interactive;
mod logs;
mod machine;
mod on_host;
mod provisional;
mod run;
mod session;
mod states;
mod suite;

pub use execute::Pace;
pub use fork::Attempt;
pub use forkspec_sandbox::{
    Agent, Attached, Exit, Host, Interrupt, Process, ProcessRole, isolate,
    use_built_in_name_services,
};
pub use interactive::{
    Evaluated, ForwardedPort, Held, Recorded, Recording, SnapshotSummary, Snippet, TestDiff,
    UpFork, Visit, debug, diff, hold, visit,
};
pub use logs::excerpt;
pub use machine::cache;
pub use on_host::{Each, HostOptions, run_command, run_each};
pub use provisional::Edit;
pub use run::{Options, Selecting, finish_reporting, list, test};
pub use session::Setup;
pub use suite::{SuiteSource, check, misuses, sdk_files, toolbox};
