//! `forkspec merge`

use std::path::{Path, PathBuf};

use forkspec_host::{Caller, RunFolder};
use forkspec_model::run::RunRecord;
use forkspec_model::{Logged, Problem, Result};
use forkspec_report::{merge, print_problem, print_record};
use forkspec_select::{Index, OWN_INDEX, merge_indexes};

use super::report;
use crate::flags::reports;

#[derive(clap::Args)]
pub struct Args {
    /// What each shard wrote with --json, and perhaps its index
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The project's root [default: the nearest folder upwards that holds a suite]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// The index to add the shards' to [default: .forkspec/index.sqlite]
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    #[command(flatten)]
    reports: reports::Args,
}

pub fn run(args: &Args) -> Result<u8> {
    refuse_overwriting(args)?;
    let files = args.reports.open()?;
    let root = report::find_project(args.project.as_deref())?;
    let (indexes, shards): (Vec<_>, Vec<_>) =
        args.files.iter().cloned().partition(|file| Index::is_at(file));
    // Read first: making a folder deletes the oldest, which may be a shard's.
    let records: Vec<_> = shards.iter().map(|file| reports::read(file)).collect();
    let folder = RunFolder::create(&root, Caller::find()).inspect_err(print_problem).ok();
    let shards = shards.iter().zip(records).map(|(file, mut record)| {
        if let (Ok(record), Some(folder)) = (&mut record, &folder) {
            gather(record, &origin(file, &root), folder);
        }
        (file.display().to_string(), record)
    });
    let mut record = merge(shards.collect());
    let index = args.index.clone().unwrap_or_else(|| root.join(OWN_INDEX));
    // A test whose pass isn't kept merely runs again.
    if !indexes.is_empty()
        && let Err(problem) = merge_indexes(&index, &indexes)
    {
        record.warnings.push(problem.within("the indexes were not merged"));
    }
    print_record(&record);
    Ok(files.finish(&record, &root, folder, true))
}

/// `merge *.json --json all.json` names its own output the second time.
fn refuse_overwriting(args: &Args) -> Result<()> {
    let inputs: Vec<_> = args.files.iter().flat_map(|file| file.canonicalize()).collect();
    let is_input = |path: &&PathBuf| path.canonicalize().is_ok_and(|it| inputs.contains(&it));
    args.reports.paths().find(is_input).map_or(Ok(()), |path| {
        let message = format!("{} is both a file to merge and a report to write", path.display());
        Err(Problem::new(message).help("write the report to another folder"))
    })
}

/// The folder with the `.forkspec/` that a record's paths lead into.
fn origin(file: &Path, project: &Path) -> PathBuf {
    let beside = || Some(file.canonicalize().ok()?.parent()?.to_owned());
    let beside = || beside().filter(|folder| folder.join(".forkspec/runs").is_dir());
    report::project_of(file).or_else(beside).unwrap_or_else(|| project.into())
}

/// Copies a shard's logs and attachments into the merged run's folder.
fn gather(record: &mut RunRecord, origin: &Path, folder: &RunFolder) {
    let Some(index) = record.shard.as_ref().map(|shard| shard.index) else { return };
    let Ok(runs) = origin.canonicalize().map(|origin| origin.join(".forkspec/runs")) else {
        return;
    };
    // A record may come from anywhere, so only a run's own files are taken.
    let copy = |path: &str| {
        let file = origin.join(path).canonicalize().ok().filter(|file| file.is_file())?;
        let name: PathBuf = file.strip_prefix(&runs).ok()?.iter().skip(1).collect();
        let left_out = format!("left out {path}");
        let content = std::fs::read(&file).or_log(&left_out)?;
        folder.write(&format!("shard-{index}/{}", name.display()), content).or_log(&left_out)
    };
    for outcome in record.tests.iter_mut().map(|test| &mut test.outcome) {
        let logs = outcome.logs.iter_mut().flat_map(|log| &mut log.path);
        for path in logs.chain(outcome.attachments.iter_mut().map(|file| &mut file.path)) {
            *path = copy(path).unwrap_or_else(|| path.clone());
        }
    }
}
