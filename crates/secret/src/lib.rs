//! Tells secrets from other text: by their name, by their shape, or as a known value in any encoding.

pub mod name;
pub mod replace;
pub mod shape;
pub mod view;
