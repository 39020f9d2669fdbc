//! Reads coverage reports, and maps them back to a project's files.

pub mod lcov;
mod take;

pub use take::{Coverage, FileCoverage, FunctionHits, Holdings, ServiceCoverage, Span};
