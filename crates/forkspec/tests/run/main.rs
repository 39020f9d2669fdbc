//! `forkspec run`, with the real Playwright Test and pytest, which scripts/setup-runners installs.

mod api;
#[allow(dead_code)]
#[path = "../command/background.rs"]
mod background;
mod clock;
mod each;
mod example;
mod playwright;
#[path = "../project/mod.rs"]
mod project;
mod pytest;

use std::path::{Path, PathBuf};
use std::process::Command;

use project::{Project, Run};

const COMMANDS: &str = r#"
exports.add = function add(list, word) { list.push(word); };
exports.count = function count(list) { return String(list.length); };
"#;

fn tools() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/runners");
    folder.canonicalize().expect("scripts/setup-runners has run")
}

/// A service `web` that keeps a list: `add/WORD`, `list`, `count`, `ticks` and `crash/MILLISECONDS`.
fn list() -> Project {
    Project::empty()
        .file("forkspec/index.ts", include_str!("index.ts"))
        .file("app/server.cjs", include_str!("server.cjs"))
        .file("app/commands.cjs", COMMANDS)
}

/// `forkspec run`, with the words of `line`. `tool` is the folder of the runner that is on PATH.
fn command(project: &Project, tool: &str, line: &str) -> Command {
    let mut command = project.command(&Vec::from_iter(["run"].into_iter().chain(line.split(' '))));
    let (tool, path) = (tools().join(tool), std::env::var("PATH").unwrap());
    let tool = tool.display();
    command.env("PATH", format!("{tool}/bin:{tool}/node_modules/.bin:{path}"));
    command.env("PLAYWRIGHT_BROWSERS_PATH", tools().join("browsers")).env_remove("FORCE_COLOR");
    command
}

fn run(project: &Project, tool: &str, line: &str) -> Run {
    command(project, tool, line).output().unwrap().into()
}

fn link_packages(project: &Project, folder: &str, tool: &str) {
    let link = project.path().join(folder).join("node_modules");
    std::os::unix::fs::symlink(tools().join(tool).join("node_modules"), link).unwrap();
}

impl Run {
    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.output().contains(text), "no {text:?} in\n{}", self.output());
        self
    }
}
