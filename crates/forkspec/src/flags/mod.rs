//! The flags that several commands share.

pub mod cache;
pub mod hold;
pub mod reports;
pub mod suite;
