//! What forkspec needs of its host: settings, the cache's folder, git, files and text.

mod account;
mod caller;
pub mod digest;
mod dot_forkspec;
mod events;
pub mod files;
mod home;
mod repository;
pub mod settings;
pub mod text;
mod watcher;

pub use caller::Caller;
pub use dot_forkspec::fingerprint::fingerprint;
pub use dot_forkspec::history::{Failures, History};
pub use dot_forkspec::runs::{RunFolder, own_folder, records};
pub use dot_forkspec::up::{UpFile, UpFolder};
pub use events::{Events, Progress, milliseconds};
pub use home::{Home, Part};
pub use repository::Repository;
pub use watcher::Watcher;
