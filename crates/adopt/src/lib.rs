//! `forkspec adopt`: will the deploy that adopts live infrastructure leave it alone?

mod args;

pub use args::Args;

/// Runs the subcommand and returns its exit code.
pub fn run(_args: Args) -> u8 {
    eprintln!("x this build has no plan readers");
    2
}
