//! Turns a fork's packets into requests, queries and commands. Nothing here does I/O.
//!
//! A packet goes from the [`Reader`] to its `connection`, whose two `stream`s put the bytes in
//! order for a `protocol`. That writes to the `log`, which `causes` arranges as a tree.

mod causes;
mod connection;
mod fault;
mod listing;
mod log;
mod protocol;
mod reader;
mod shape;
mod stream;
#[cfg(test)]
mod tests;
mod text;

pub use causes::arrange;
pub use listing::{listing, summary};
pub use log::{Credential, Found, Mark, Network, Party};
pub use reader::{Connections, Reader};
