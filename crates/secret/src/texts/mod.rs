//! Every text of a run's events that can hold a secret. Ids, paths and the names of services can't,
//! and other things depend on them.

mod changes;
mod run;
mod traffic;
mod walk;

pub use walk::{Texts, Walk};
