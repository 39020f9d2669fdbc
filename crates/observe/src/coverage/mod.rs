//! Takes coverage from a fork. All that one take leaves for the next is in the containers' files,
//! so it forks with them.

mod artifacts;
mod browser;
mod cache;
mod go;
mod holdings;
pub mod install;
mod jvm;
mod listing;
mod log;
mod node;
mod opens;
mod php;
pub mod processes;
mod python;
mod reports;
pub mod root;
mod state;
mod subject;
mod take;
mod texts;
mod unmapped;
mod usage;

pub use cache::Cache;
pub(crate) use opens::code_of;
pub(crate) use take::CoverageObserver;
pub use take::before_stop;
