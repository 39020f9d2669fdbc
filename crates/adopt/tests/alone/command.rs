//! `forkspec adopt` alone, for this crate's tests and benchmark.

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
struct Cli {
    #[command(flatten)]
    args: forkspec_adopt::Args,
}

fn main() -> ExitCode {
    forkspec_adopt::run(Cli::parse().args).into()
}
