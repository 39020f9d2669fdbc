//! `forkspec toolbox`

use std::path::{Path, PathBuf};

use forkspec_host::files::StagedFile;
use forkspec_host::{Caller, Events, Home};
use forkspec_model::{Context, Result, exit_code, problem};
use forkspec_runner::toolbox;

use crate::output;
use crate::privilege::worker;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Use a ready-made toolbox, which needs no network and no apt
    Install {
        /// A release's toolbox, or one that `toolbox pack` wrote
        archive: PathBuf,
    },
    /// Write the toolbox as one archive, for other machines
    Pack {
        /// A new file, such as toolbox.tar.zst
        archive: PathBuf,
    },
}

pub fn run(args: Args) -> Result<u8> {
    let act = move |events: &Events| match &args.action {
        Action::Install { archive } => toolbox::install(archive, events)
            .map(|()| format!("the toolbox is installed in {}", Home::location().display())),
        Action::Pack { archive } => pack(archive, events).map(|()| archive.display().to_string()),
    };
    worker::enter()?;
    output::print(&format!("{}\n", output::with_progress(act)?));
    Ok(exit_code::OK)
}

/// The archive appears whole or not at all.
fn pack(archive: &Path, events: &Events) -> Result<()> {
    if archive.exists() {
        return Err(
            problem!("{} exists already", archive.display()).help("remove it, or name a new file")
        );
    }
    let mut packed = Ok(());
    let staged = Caller::find().stage_file(archive, |file| {
        packed = toolbox::pack(file, events);
        Ok(())
    });
    packed?;
    staged.and_then(StagedFile::commit).path_context("could not write", archive)
}
