//! Freezes the project, loads its suite in a throwaway harness, and checks it.

mod check;
pub mod harness;
mod load;
pub mod secrets;
pub mod toolbox;
mod workspace;

pub use check::{check, check_beside, misuses};
pub use harness::sdk_files;
pub use load::LoadedSuite;
pub use workspace::{SuiteSource, Workspace};
