//! `forkspec cache`

use std::path::PathBuf;

use forkspec_host::Home;
use forkspec_model::{Result, exit_code};
use forkspec_runner::Host;
use forkspec_runner::cache::{clean, prune};

use crate::output;
use crate::privilege::worker;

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
    /// Delete the images that no run has used for 7 days, all unpacked copies and all stored states
    Prune,
    /// Unmount the cache's disk, and delete everything
    Clean,
}

pub fn run(&Args { action, .. }: &Args) -> Result<u8> {
    let host = worker::enter()?;
    let text = output::with_progress(move |events| {
        let home = Home::open()?;
        let task = if action.is_some() { "free the cache" } else { "measure the cache" };
        events.task(task, |progress| {
            progress("");
            action.map_or_else(|| Ok(sizes(&home)), |action| free(action, &home, &host))
        })
    })?;
    output::print(&text);
    Ok(exit_code::OK)
}

fn free(action: Action, home: &Home, host: &Host) -> Result<String> {
    home.exclude_runs()?;
    let total = || home.parts().iter().map(|(_, bytes)| bytes).sum::<u64>();
    let before = total();
    match action {
        Action::Prune => prune(home, host)?,
        Action::Clean => clean(home, host)?,
    }
    let after = total();
    let (freed, path) = (size(before.saturating_sub(after)), home.path().display());
    Ok(format!("freed {freed}; {path} now holds {}\n", size(after)))
}

fn sizes(home: &Home) -> String {
    let parts = home.parts();
    let row = |name: &str, bytes| format!("  {name:<8}{:>9}", size(bytes));
    let rows =
        parts.iter().map(|(part, bytes)| format!("{}  {}\n", row(part.name, *bytes), part.holds));
    let total = row("total", parts.iter().map(|(_, bytes)| bytes).sum());
    format!("{}\n{}{total}\n", home.path().display(), rows.collect::<String>())
}

fn size(bytes: u64) -> String {
    match bytes as f64 / 1e6 {
        megabytes if megabytes < 1000.0 => format!("{megabytes:.0} MB"),
        megabytes => format!("{:.1} GB", megabytes / 1000.0),
    }
}
