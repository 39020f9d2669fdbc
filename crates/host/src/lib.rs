//! What forkspec needs of its host: settings, the cache's folder, git, files and text.

mod account;
mod caller;
pub mod digest;
mod dot_forkspec;
pub mod files;
mod home;
mod repository;
pub mod settings;
pub mod text;

pub use caller::Caller;
pub use dot_forkspec::fingerprint::{fingerprint, short_hash};
pub use dot_forkspec::history::{Failures, History};
pub use dot_forkspec::runs::{RunFolder, own_folder};
pub use dot_forkspec::up::{UpFile, UpFolder};
pub use home::{Home, Part};
pub use repository::Repository;
