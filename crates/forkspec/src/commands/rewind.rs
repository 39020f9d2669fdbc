//! `forkspec rewind`

use forkspec_model::{Result, exit_code};

use crate::control::{Call, call};
use crate::flags::suite;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A snapshot, or `start` for the state that `up` began with [default: the last that was taken or gone back to]
    name: Option<String>,
    #[command(flatten)]
    project: suite::Project,
}

pub fn run(args: &Args) -> Result<u8> {
    let root = args.project.find_or_compose()?.0;
    let (name, _) = call::<String>(&root, Call::Rewind(args.name.clone()))?;
    output::print(&format!("Back at {name}\n"));
    Ok(exit_code::OK)
}
