mod bad_input;
mod bundlers;
mod bundles;
mod changed_only;
mod dependencies;
mod editing;
mod functions;
mod hashed_names;
mod imports;
mod lazy;
mod lookups;
mod names;
mod opens;
mod order;
#[path = "../project/mod.rs"]
mod project;
mod reach;
