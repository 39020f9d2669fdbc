//! What a run needs of the machine, whatever the project: toolbox, disk, sandbox and images.

pub mod cache;
mod changes;
mod prepare;

pub use changes::announce;
pub use prepare::{Machine, make_toolbox, mount_disk};
