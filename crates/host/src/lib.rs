//! What forkspec needs of its host: settings, the cache's folder, git, files and text.

mod account;
mod caller;
pub mod digest;
mod events;
pub mod files;
mod fingerprint;
mod history;
mod home;
mod private;
mod repository;
mod runs;
pub mod settings;
pub mod text;
mod up;
mod watcher;

pub use caller::Caller;
pub use events::{Events, Progress, milliseconds};
pub use watcher::Watcher;
pub use fingerprint::{fingerprint, short_hash};
pub use history::{Failures, History};
pub use home::{Home, Part};
pub use repository::Repository;
pub use runs::{RunFolder, own_folder};
pub use up::{UpFile, UpFolder};
