//! What a person does between two edits: `--watch`, `--last-failed` and `shell`.

mod last_failed;
#[path = "../project/mod.rs"]
mod project;
mod provisional;
mod shell;
#[path = "../command/stack.rs"]
mod stack;
mod watch;
mod watch_rules;
mod window;
