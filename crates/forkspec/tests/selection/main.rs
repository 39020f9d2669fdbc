mod bad_input;
mod bundles;
mod changed_only;
mod dependencies;
mod editing;
mod functions;
mod lazy;
mod lookups;
mod opens;
mod order;
#[path = "../project/mod.rs"]
mod project;
mod reach;
