//! Getting root, and namespaces in which nothing outlives the command.

pub mod root;
pub mod worker;
