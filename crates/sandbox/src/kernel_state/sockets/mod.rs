//! What CRIU loses of sockets.

pub mod crossings;
pub mod datagrams;
mod diagnosis;
pub mod listeners;
mod multicast;
pub mod peek;
pub mod peers;
pub mod socket_files;
pub mod socket_options;
mod udp_errors;
