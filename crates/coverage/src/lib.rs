//! Reads coverage reports, and maps them back to a project's files.

mod artifact;
mod bytes;
mod fragments;
pub mod go;
pub mod jvm;
pub mod lcov;
mod lines;
mod location;
mod mapping;
mod origins;
mod script;
mod source_map;
mod take;
mod text;
pub mod v8;

pub use artifact::Artifact;
pub use fragments::Fragment;
pub use lines::LineMap;
pub use location::path_of_url;
pub use origins::Origins;
pub use script::Script;
pub use source_map::Reader;
pub use take::{Coverage, FileCoverage, Form, FunctionHits, Holdings, ServiceCoverage, Span};

/// The most that one take reads of a service's reports, and the largest script or map.
pub const CAP_MIB: u64 = 64;
