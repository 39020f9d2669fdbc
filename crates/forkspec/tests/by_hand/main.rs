//! What a person does between two edits: `--watch`, `--last-failed`, `shell` and `up`.

mod for_agents;
mod last_failed;
mod mcp;
#[path = "../project/mod.rs"]
mod project;
mod provisional;
mod shell;
#[path = "../command/stack.rs"]
mod stack;
mod up;
mod watch;
mod watch_rules;
mod window;
