//! What a fork keeps, and what it doesn't share.

mod inheritance;
#[path = "../project/mod.rs"]
mod project;
