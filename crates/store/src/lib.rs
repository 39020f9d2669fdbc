//! What outlives a run: the cache's folder, and the records of runs.

mod account;
mod caller;
mod fingerprint;
mod history;
mod home;
mod private;
mod repository;
mod runs;
mod up;

pub use caller::Caller;
pub use fingerprint::{fingerprint, short_hash};
pub use history::{Failures, History};
pub use home::{Home, Part};
pub use repository::Repository;
pub use runs::{RunFolder, own_folder};
pub use up::{UpFile, UpFolder};
