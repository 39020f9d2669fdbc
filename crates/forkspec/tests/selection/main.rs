mod bad_input;
mod bundles;
mod changed_only;
mod editing;
mod functions;
mod lazy;
mod names;
mod opens;
mod order;
#[path = "../project/mod.rs"]
mod project;
mod reach;
