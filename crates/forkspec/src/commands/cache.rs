//! `forkspec cache`

use std::path::PathBuf;

use forkspec_model::{Result, exit_code};
use forkspec_runner::cache::{clean, prune};
use forkspec_store::Home;

use crate::worker;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Every command takes it, but all projects share one cache
    #[arg(long, value_name = "DIR", hide = true, global = true)]
    project: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::Subcommand)]
enum Action {
    /// Delete the images that no run has used for 7 days, and all unpacked copies
    Prune,
    /// Unmount the cache's disk, and delete everything
    Clean,
}

pub fn run(args: &Args) -> u8 {
    match act(args.action) {
        Ok(text) => worker::print(&text),
        Err(problem) => return worker::fail(&problem),
    }
    exit_code::OK
}

fn act(action: Option<Action>) -> Result<String> {
    let host = worker::enter()?;
    worker::with_progress(move |_| {
        let home = Home::open()?;
        let total = || home.parts().iter().map(|part| part.bytes).sum::<u64>();
        let Some(action) = action else {
            let parts = home.parts();
            let rows = parts.iter().map(|part| (part.name, part.bytes));
            let rows = rows.chain([("total", parts.iter().map(|part| part.bytes).sum())]);
            let rows: String =
                rows.map(|(name, bytes)| format!("  {name:<9}{:>9}\n", size(bytes))).collect();
            return Ok(format!("{}\n{rows}", home.path().display()));
        };
        let before = total();
        match action {
            Action::Prune => prune(&home, &host)?,
            Action::Clean => clean(&home, &host)?,
        }
        let after = total();
        Ok(format!(
            "freed {}; {} now holds {}\n",
            size(before.saturating_sub(after)),
            home.path().display(),
            size(after)
        ))
    })
}

fn size(bytes: u64) -> String {
    match bytes as f64 / 1e6 {
        megabytes if megabytes < 1000.0 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1000.0),
    }
}
