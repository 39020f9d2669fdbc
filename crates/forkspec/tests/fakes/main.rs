//! Fakes and cassettes, through the real command.

mod canary;
mod credentials;
mod handlers;
#[path = "../project/mod.rs"]
mod project;
mod recording;
mod search;
mod shop;
#[path = "../../../cassette/tests/cassette/upstream.rs"]
mod upstream;
