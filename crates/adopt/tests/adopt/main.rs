//! Drives `forkspec adopt` as a process. `scripts/setup-adopt` installs the tools that these run.

mod alchemy;
mod bad_input;
mod command;
mod project;
mod pulumi;
mod tofu;

use command::Run;

const ADOPT: &str = env!("CARGO_BIN_EXE_adopt-alone");

/// Runs the command, and checks that it kept every secret: those all start with `CANARY`.
fn kept_secrets(command: &mut std::process::Command, stdin: &[u8]) -> Run {
    let run = command::run(command, stdin);
    assert!(!run.text().contains("CANARY"), "a secret leaked:\n{}", run.text());
    run
}

/// Verifies a plan from standard input.
fn verify(plan: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    kept_secrets(std::process::Command::new(ADOPT).args(["--plan", "-"]).args(flags), plan.as_ref())
}
