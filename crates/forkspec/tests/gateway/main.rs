//! A fork's names and network, what tests can do to them, and forks kept for a person.

mod control;
mod held;
mod names;
#[path = "../project/mod.rs"]
mod project;
mod protocols;
mod trust;
