//! What a fork keeps, and what it doesn't share.

mod busy;
mod fallback;
mod inheritance;
mod kernel_state;
#[path = "../project/mod.rs"]
mod project;
mod reservations;
mod runaway;
mod runtimes;
mod sharing;
mod stored;
