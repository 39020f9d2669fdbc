//! What outlives a run: the cache's folder, and the records of runs.

mod caller;
mod home;
mod runs;
mod up;

pub use caller::Caller;
pub use home::{Home, Part};
pub use runs::RunFolder;
pub use up::{UpFile, UpFolder};
