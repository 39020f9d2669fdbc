//! Programs that were built with `go build -cover`, and what they count.
//!
//! The formats are those of Go's package `internal/coverage`, which has had them since Go 1.20.

mod binary;
pub mod counters;
mod meta;
mod sources;
mod variables;

pub use binary::{Binary, Build};
pub use meta::Meta;
pub use sources::Sources;
