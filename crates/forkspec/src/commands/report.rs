//! `forkspec report`

use std::fs;
use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use forkspec_host::{Caller, settings};
use forkspec_model::{Annotate, Context, Logged, Result, exit_code, problem};

use crate::output;
use crate::privilege::root;

const RUNS: &str = ".forkspec/runs";
const RECORD: &str = "run.json";
const TIMELINE: &str = "timeline.html";

#[derive(clap::Args)]
pub struct Args {
    /// A run's number, or a file that `test --json` wrote [default: the latest run]
    run: Option<PathBuf>,
    /// The project's root [default: the nearest folder upwards that holds a suite]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Where to write the timeline [default: beside the run's record]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<u8> {
    let file = args.write()?;
    output::print(&format!("{}\n", file.display()));
    open(&file);
    Ok(exit_code::OK)
}

impl Args {
    fn write(&self) -> Result<PathBuf> {
        let (project, file) = self.find()?;
        let json = fs::read(&file)
            .path_context("could not read", &file)
            .help("give a run's number, or a file that --json wrote")?;
        let record = forkspec_timeline::parse(&json).within(file.display())?;
        let out = self.out.clone().unwrap_or_else(|| match project_of(&file) {
            Some(_) => file.with_file_name(TIMELINE),
            None => file.with_extension("html"),
        });
        refuse_overwriting(&out, &file)?;
        let html = forkspec_timeline::html(&record, &project)?;
        Caller::find()
            .write_file(&out, html)
            .path_context("could not write", &out)
            .help("name another file with --out")?;
        Ok(out)
    }

    /// The project's root, and the record's file.
    fn find(&self) -> Result<(PathBuf, PathBuf)> {
        let project = find_project(self.project.as_deref())?;
        let wanted = match &self.run {
            None => None,
            Some(run) => match run.to_str().and_then(|run| run.parse::<u64>().ok()) {
                Some(number) => Some(number),
                None => {
                    let file = if run.is_dir() { run.join(RECORD) } else { run.clone() };
                    let own = project_of(&file).filter(|_| self.project.is_none());
                    return Ok((own.unwrap_or(project), file));
                }
            },
        };
        let record = |number: u64| project.join(RUNS).join(number.to_string()).join(RECORD);
        let folders = fs::read_dir(project.join(RUNS)).into_iter().flatten().flatten();
        let numbers = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
        let Some(latest) = numbers.filter(|&number| record(number).is_file()).max() else {
            return Err(problem!("{} has no finished run", project.display())
                .help("run `forkspec test` first, or name the project's root with --project"));
        };
        let number = wanted.unwrap_or(latest);
        let file = record(number);
        if !file.is_file() {
            return Err(problem!("{} has no finished run {number}", project.display())
                .help(format!("the latest is {latest}, and {RUNS}/ has those that are kept")));
        }
        Ok((project, file))
    }
}

/// A folder with runs counts as a project too: a CI artifact has no suite.
pub fn find_project(named: Option<&Path>) -> Result<PathBuf> {
    let start = named.unwrap_or(Path::new("."));
    let start = start.canonicalize().path_context("could not open the project", start)?;
    let is_suite = start.ends_with("forkspec") || start.ends_with("spectest");
    let levels = if named.is_some() { 1 + usize::from(is_suite) } else { usize::MAX };
    let signs = [RUNS, "forkspec/index.ts", "spectest/index.ts"];
    let is_project = |folder: &&Path| signs.iter().any(|sign| folder.join(sign).exists());
    Ok(start.ancestors().take(levels).find(is_project).unwrap_or(&start).into())
}

fn refuse_overwriting(out: &Path, record: &Path) -> Result<()> {
    let is_page = out.extension().is_some_and(|ending| ending == "html" || ending == "htm");
    // /dev/stdout may lead to a file, which the shell has emptied.
    let has_content = out.metadata().is_ok_and(|meta| meta.is_file() && meta.len() > 0);
    let why = match has_content {
        true if out.canonicalize().ok() == record.canonicalize().ok() => {
            "is the run's record itself"
        }
        true if !is_page => "is there already, and is not an .html file",
        _ => return Ok(()),
    };
    Err(problem!("{} {why}", out.display()).help("name another file with --out"))
}

/// The project, for a record that is in a run's folder.
pub fn project_of(file: &Path) -> Option<PathBuf> {
    let file = file.canonicalize().ok()?;
    let runs = file.ancestors().nth(2).filter(|runs| runs.ends_with(RUNS))?;
    runs.ancestors().nth(2).map(PathBuf::from)
}

/// The path has been printed, so a desktop that can't open it is no error.
fn open(file: &Path) {
    let has_desktop = settings::DISPLAYS.iter().any(|display| display.is_set());
    if root::is_root() || !has_desktop || !std::io::stdout().is_terminal() {
        return;
    }
    if let Some(file) = file.canonicalize().ok().filter(|file| file.is_file()) {
        let mut opener = Command::new("xdg-open");
        opener.arg(file).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        opener.process_group(0).spawn().or_log("could not run xdg-open");
    }
}
