//! The recorder against an upstream on loopback.

mod bad_input;
mod cassettes;
mod credentials;
mod secrets;
mod studio;
mod tls;
mod tokens;
mod upstream;
