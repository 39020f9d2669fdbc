//! The `forkspec` command.

mod attach;
mod commands;
mod control;
mod flags;
#[cfg(test)]
mod manual;
mod output;
mod privilege;
mod stack;
mod verbose;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::privilege::root;

/// Runs end-to-end tests on live forks of your real stack.
#[derive(Parser)]
#[command(name = "forkspec", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log what is started, restored, reused and given up on, with times
    #[arg(long, global = true, display_order = 1000)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Write a first suite, with editor types, from the compose file or Dockerfile
    Init(commands::init::Args),
    /// Run the tree of tests
    Test(Box<commands::test::Args>),
    /// Run your own Playwright, pytest or other command, with a fork for each of its tests
    Run(Box<commands::run::Args>),
    /// Print the tree of tests, without building or booting a service
    List(commands::list::Args),
    /// Type-check the suite, and find missing awaits
    Check(commands::check::Args),
    /// Write a run's timeline as one HTML file, and open it
    Report(commands::report::Args),
    /// Join the records of shards into one report and one exit code
    Merge(commands::merge::Args),
    /// Stop in a test, to work in its page and attach a debugger
    Debug(commands::debug::Args),
    /// Open a shell in a fork of the state in which a test ended, passed or failed
    Shell(commands::shell::Args),
    /// Show the rows, keys and files that a test changed
    Diff(commands::diff::Args),
    /// Run a snippet in a throwaway fork or in that of `up`, and print its value
    Eval(commands::eval::Args),
    /// Keep a fork running, with its ports on loopback
    Up(commands::up::Args),
    /// Save the fork that `up` keeps running under a name, or list those snapshots
    Snapshot(commands::snapshot::Args),
    /// Put the fork that `up` keeps running back to a snapshot
    Rewind(commands::rewind::Args),
    /// End the fork that `up` keeps running
    Down(commands::down::Args),
    /// Print this version's manual: its index, a page, or the sections that have some words
    Docs(commands::docs::Args),
    /// Serve these commands to a coding agent, by the Model Context Protocol on standard streams
    Mcp(commands::mcp::Args),
    /// Run a small suite with a browser and forks, and say what this machine lacks
    Doctor(commands::doctor::Args),
    /// Show the cache's size, or free it
    Cache(commands::cache::Args),
    /// Install a ready-made toolbox, or pack this machine's
    Toolbox(commands::toolbox::Args),
    /// Prove that adopting existing infrastructure into a stack changes nothing
    Adopt(forkspec_adopt::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(commands::completions::Args),
    #[command(name = root::RESUME, hide = true)]
    Resume(root::Handover),
}

fn main() -> ExitCode {
    forkspec_runner::use_built_in_name_services();
    let cli = Cli::parse();
    if cli.verbose {
        verbose::start();
    }
    let ended = match cli.command {
        Command::Init(args) => commands::init::run(&args),
        Command::Test(args) => commands::test::run(*args),
        Command::Run(args) => commands::run::run(&args),
        Command::List(args) => commands::list::run(&args),
        Command::Check(args) => commands::check::run(&args),
        Command::Report(args) => commands::report::run(&args),
        Command::Merge(args) => commands::merge::run(&args),
        Command::Debug(args) => commands::debug::run(&args),
        Command::Shell(args) => commands::shell::run(&args),
        Command::Diff(args) => commands::diff::run(&args),
        Command::Eval(args) => commands::eval::run(&args),
        Command::Up(args) => commands::up::run(&args),
        Command::Snapshot(args) => commands::snapshot::run(&args),
        Command::Rewind(args) => commands::rewind::run(&args),
        Command::Down(args) => commands::down::run(&args),
        Command::Docs(args) => commands::docs::run(&args),
        Command::Mcp(args) => commands::mcp::run(args),
        Command::Doctor(args) => commands::doctor::run(&args),
        Command::Cache(args) => commands::cache::run(&args),
        Command::Toolbox(args) => commands::toolbox::run(args),
        Command::Adopt(args) => Ok(forkspec_adopt::run(args)),
        Command::Completions(args) => Ok(commands::completions::run(&args, &Cli::command())),
        Command::Resume(handover) => Err(root::resume(&handover)),
    };
    ExitCode::from(ended.unwrap_or_else(|problem| output::fail(&problem)))
}
