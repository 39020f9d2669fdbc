//! States that outlive their run.

mod inputs;
#[path = "../project/mod.rs"]
mod project;
mod reruns;
mod upkeep;
