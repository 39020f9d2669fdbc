//! The one executor: it takes planned tests through the tree, on any [`Runtime`](crate::fork::Runtime).

mod changes;
mod dispatch;
mod engine;
pub mod evidence;
mod executor;
mod late_crash;
mod results;
mod rounds;
mod state_cache;
#[cfg(test)]
mod tests;

pub use engine::{Engine, choose_engine};
pub use executor::{Executor, Pace};
pub use late_crash::WINDOW as LATE_CRASH_WINDOW;
pub use results::Update;
pub use state_cache::StateCache;
