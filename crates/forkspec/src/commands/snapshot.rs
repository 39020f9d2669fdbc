//! `forkspec snapshot`

use forkspec_model::{Result, exit_code};
use forkspec_runner::SnapshotSummary;
use serde_json::json;

use crate::control::{Call, call};
use crate::flags::suite;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// What to call it; without a name, the snapshots are listed
    name: Option<String>,
    /// Free the snapshot of that name
    #[arg(long, requires = "name")]
    delete: bool,
    /// Print the list as JSON
    #[arg(long, conflicts_with = "name")]
    json: bool,
    #[command(flatten)]
    project: suite::Project,
}

pub fn run(args: &Args) -> Result<u8> {
    let root = args.project.find_or_compose()?.0;
    match &args.name {
        Some(name) if args.delete => {
            call::<()>(&root, Call::DeleteSnapshot(name.clone()))?;
            output::print(&format!("Deleted {name}\n"));
        }
        Some(name) => {
            call::<()>(&root, Call::Snapshot(name.clone()))?;
            output::print(&format!("Took {name}. `forkspec rewind {name}` goes back to it.\n"));
        }
        None => match call::<Vec<SnapshotSummary>>(&root, Call::ListSnapshots)?.0 {
            snapshots if args.json => {
                output::print_json(json!({ "version": 1, "snapshots": snapshots }))
            }
            snapshots => output::print(&list(&snapshots)),
        },
    }
    Ok(exit_code::OK)
}

fn list(snapshots: &[SnapshotSummary]) -> String {
    let start = ("start", "as `up` began".into(), snapshots.iter().all(|it| !it.latest));
    let rows = snapshots.iter().map(|SnapshotSummary { name, age_ms, latest }| {
        let age = match age_ms / 1000 {
            seconds @ ..120 => format!("{seconds} s ago"),
            seconds => format!("{} min ago", seconds / 60),
        };
        (name.as_str(), age, *latest)
    });
    let rows = Vec::from_iter([start].into_iter().chain(rows));
    let width = rows.iter().map(|(name, ..)| name.chars().count()).max().unwrap_or(0);
    let line = |(name, when, is_latest)| {
        format!("{name:width$}  {when}{}\n", if is_latest { "  (latest)" } else { "" })
    };
    rows.into_iter().map(line).collect()
}
