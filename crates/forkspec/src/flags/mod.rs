//! The flags that several commands share.

pub mod cache;
pub mod engine;
pub mod hold;
pub mod numbers;
pub mod reports;
pub mod suite;
pub mod terminal;
