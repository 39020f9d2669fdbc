//! The files of `--json`, `--junit` and `--html`, and what the project keeps of a run.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use forkspec_host::{Caller, History, RunFolder};
use forkspec_model::run::RunRecord;
use forkspec_model::{Annotate, Context, Result, exit_code, problem};
use forkspec_report::{junit, print_problem, print_total, write_json};

use crate::output;

#[derive(clap::Args)]
#[group(id = "reports")]
pub struct Args {
    /// Write the run's record as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write a JUnit report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the timeline as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub struct ReportFiles<'a>(Vec<ReportFile<'a>>);

struct ReportFile<'a> {
    path: &'a Path,
    file: File,
    render: Render,
}

/// It also gets the project's root. The inner result is that of writing.
type Render = fn(&RunRecord, &Path, &mut File) -> Result<io::Result<()>>;

impl Args {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.json, &self.junit, &self.html].into_iter().flatten()
    }

    /// Empties them, so that a killed run leaves no earlier verdict.
    pub fn open(&self) -> Result<ReportFiles<'_>> {
        let mut files: Vec<ReportFile> = Vec::new();
        let kinds: [(_, _, Render); 3] =
            [
                ("--json", &self.json, |record, _, file| Ok(write_json(record, file))),
                ("--junit", &self.junit, |record, _, file| {
                    Ok(file.write_all(junit(record).as_bytes()))
                }),
                ("--html", &self.html, |record, root, file| {
                    Ok(file.write_all(html(record, root)?.as_bytes()))
                }),
            ];
        // All first, so that a refusal changes no file.
        for (flag, path, _) in &kinds {
            path.as_deref().map_or(Ok(()), |path| refuse_foreign(flag, path))?;
        }
        for (flag, path, render) in kinds {
            let Some(path) = path else { continue };
            let file = Caller::find()
                .create_file(path)
                .with_context(|| format!("{flag}: could not write {}", path.display()))?;
            if files.iter().any(|other| is_same_file(&other.file, &file)) {
                return Err(problem!("{flag}: {} is another report's file", path.display())
                    .help("give each report a file of its own"));
            }
            files.push(ReportFile { path, file, render });
        }
        Ok(ReportFiles(files))
    }
}

impl ReportFiles<'_> {
    /// Keeps the record in `folder`, writes the files, and gives the command's exit code. Only a run
    /// `of_suite` goes into the history.
    pub fn finish(
        self,
        record: &RunRecord,
        root: &Path,
        folder: Option<RunFolder>,
        of_suite: bool,
    ) -> u8 {
        let keep = |folder: RunFolder| {
            // First, or a history that is missing would be made by reading this record back.
            let added =
                if of_suite { History::new(root, Caller::find()).add(record) } else { Ok(()) };
            folder.write_with("run.json", |file| write_json(record, file)).and(added)
        };
        match folder.map(keep) {
            Some(Err(problem)) => print_problem(&problem),
            Some(Ok(())) if record.exit_code == exit_code::TEST_FAILED => {
                print_total("Timeline", "forkspec report")
            }
            _ => {}
        }
        let write = |mut report: ReportFile| {
            let written = (report.render)(record, root, &mut report.file)?;
            written.path_context("could not write", report.path)
        };
        let written = self.0.into_iter().try_for_each(write);
        written.map_or_else(|problem| output::fail(&problem), |()| record.exit_code)
    }
}

/// The timeline of a run that has just ended.
fn html(record: &RunRecord, project_root: &Path) -> Result<String> {
    let record = serde_json::to_value(record).context("could not read the run's record")?;
    forkspec_timeline::html(&record, project_root)
}

/// Reads what `--json` wrote.
pub fn read(file: &Path) -> Result<RunRecord> {
    let json = std::fs::read(file)
        .path_context("could not read", file)
        .help("give a file that `forkspec test --json` wrote")?;
    forkspec_timeline::parse(&json)
        .and_then(|record| serde_json::from_value(record).context("it is not a run's record"))
        .within(file.display())
}

/// A flag that lacks its value takes the next word, which may be the name of a test's file.
fn refuse_foreign(flag: &str, path: &Path) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_named_so = ["json", "xml", "html", "htm"].iter().any(|known| extension == *known);
    // /dev/stdout leads to a log when the output is redirected.
    let is_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|at| path.starts_with(at));
    if is_named_so || is_stream || !path.is_file() {
        return Ok(());
    }
    let mut first = [0];
    match File::open(path).and_then(|mut file| file.read(&mut first)) {
        Ok(1) if !b"{<".contains(&first[0]) => {
            Err(problem!("{flag}: {} exists, and is not a report", path.display())
                .help(format!("give {flag} the file to write; to choose tests, use --filter")))
        }
        _ => Ok(()),
    }
}

/// Two reports can share a pipe or /dev/null, but in one file they would overwrite each other.
fn is_same_file(one: &File, other: &File) -> bool {
    let identity = |file: &File| {
        file.metadata().ok().filter(|meta| meta.is_file()).map(|meta| (meta.dev(), meta.ino()))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
}
