//! `forkspec init`

mod adapters;
mod agents;
mod runners;
mod types;

use std::path::{Path, PathBuf};

use forkspec_host::Caller;
use forkspec_model::run::RunEvent;
use forkspec_model::{Context, Result, exit_code, problem};
use forkspec_report::Terminal;

use crate::flags::suite::{self, Source};
use crate::output;
use crate::stack::Stack;

const FIRST_TEST: &str = include_str!("first-test.ts");

#[derive(clap::Args)]
pub struct Args {
    /// The project's root [default: the current folder]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// The compose file or Dockerfile to start from [default: the one in the project's root]
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Only write the editor's types again, and nothing else
    #[arg(long, conflicts_with = "from")]
    types: bool,
    /// Only put a short index for coding agents into AGENTS.md, whose other text stays
    #[arg(long, conflicts_with_all = ["from", "types"])]
    agents: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let project = suite::Project { project: args.project.clone() };
    if args.agents {
        output::print(&format!("{}\n", agents::write(&project.find_or_compose()?.0)?));
    } else if args.types {
        match project.find_or_compose()? {
            (root, Source::Suite(suite)) => give_types(&root, suite)?,
            (root, Source::Compose(_)) => write_types(&root)?,
        }
    } else {
        start(args)?;
    }
    Ok(exit_code::OK)
}

fn start(args: &Args) -> Result<()> {
    let given = args.project.as_deref().unwrap_or(Path::new("."));
    let root = given.canonicalize().path_context("could not open the project", given)?;
    if let Some(suite) = suite::FOLDERS.iter().find(|it| exists(&root.join(it).join("index.ts"))) {
        return Err(problem!("there is a suite already: {suite}/index.ts")
            .help("run it with `forkspec test`; for editor types, run `forkspec init --types`"));
    }
    let stack = match &args.from {
        Some(file) => Stack::named(&root, file)?,
        None => Stack::find(&root)?,
    };
    let adapters = adapters::find(&root, &stack);
    // index.ts is last, so that a start that fails halfway is not taken for a suite.
    let files = [
        ("forkspec/tests/services.ts", FIRST_TEST.into()),
        ("forkspec/index.ts", stack.index(&root, &adapters)),
    ];
    if let Some((path, _)) = files.iter().find(|(path, _)| exists(&root.join(path))) {
        return Err(
            problem!("{path} is there already").help("move it away: init overwrites nothing")
        );
    }
    output::print(&format!("Found {}\n", stack.files().join(" and ")));
    for (service, adapter) in &adapters {
        output::print(&format!("Turned on coverage for service {service:?}: {adapter}()\n"));
    }
    for (path, text) in &files {
        create(&root, path, text)?;
    }
    give_types(&root, "forkspec")?;
    if !agents::is_there(&root) {
        output::print(
            "\nTo give coding agents a short index in AGENTS.md, run: forkspec init --agents\n",
        );
    }
    let runners = runners::find(&root);
    for runner in &runners {
        let command = runner.command_line();
        output::print(&format!(
            "\nFound {}. To give each of its tests a fork, run: {command}\n",
            runner.name
        ));
    }
    if runners.is_empty() {
        output::print("\nNext, run: forkspec test\n");
    }
    Ok(())
}

/// Types are a convenience, so what goes wrong with their packages is only a warning.
fn give_types(root: &Path, suite: &str) -> Result<()> {
    let warn = |problem| Terminal::stderr().event(&RunEvent::Warning(problem));
    let settings = format!("{suite}/tsconfig.json");
    if !exists(&root.join(&settings)) {
        create(root, &settings, types::TSCONFIG)?;
    } else if !std::fs::read_to_string(root.join(&settings))
        .is_ok_and(|text| text.contains(types::FOLDER))
    {
        warn(
            problem!("{settings} is yours, and doesn't lead to the types")
                .help("move it away, run `forkspec init --types`, and merge the two"),
        );
    }
    write_types(root)?;
    types::install_packages(root).unwrap_or_else(warn);
    Ok(())
}

fn write_types(root: &Path) -> Result<()> {
    types::write(root).with_context(|| format!("could not write {}", types::FOLDER))?;
    output::print(&format!("Wrote {}/, for the editor\n", types::FOLDER));
    Ok(())
}

/// A symlink that leads nowhere is there too.
fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn create(root: &Path, path: &str, text: &str) -> Result<()> {
    Caller::find()
        .write_file(&root.join(path), text)
        .path_context("could not write", path.as_ref())?;
    output::print(&format!("Wrote {path}\n"));
    Ok(())
}
