//! Tells secrets from other text: by their name, by their shape, or as a known value in any
//! encoding. [`mask`] takes them out of reports, and [`replace`] out of data that must stay usable.

pub mod files;
pub mod mask;
pub mod name;
pub mod replace;
pub mod shape;
pub mod sql;
pub mod texts;
pub mod view;
