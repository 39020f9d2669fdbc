//! States that outlive their run.

mod boots;
mod inputs;
#[path = "../project/mod.rs"]
mod project;
mod reruns;
mod services;
mod upkeep;
