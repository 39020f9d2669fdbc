//! Calls from other commands to a running `forkspec up`, through a Unix socket.
//!
//! The socket is abstract, since a project may be on a share that can't hold one, or too deep for a
//! socket's path. Anybody can reach such a socket. So a caller must be `up`'s own user or root, and
//! know a token from the project's private folder: a container's root is root too.

mod client;
mod message;
mod server;

pub use client::{call, open_shell};
pub use message::Call;
pub use server::serve;
