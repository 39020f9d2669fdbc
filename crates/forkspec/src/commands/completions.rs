//! `forkspec completions`

use clap_complete::Shell;
use forkspec_model::exit_code;

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

pub fn run(args: &Args, whole: &clap::Command) -> u8 {
    // The generators would offer hidden commands too.
    let offered = whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut command = clap::Command::new("forkspec")
        .version(env!("CARGO_PKG_VERSION"))
        .args(whole.get_arguments())
        .subcommands(offered);
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "forkspec", &mut script);
    output::print(&String::from_utf8_lossy(&script));
    exit_code::OK
}
