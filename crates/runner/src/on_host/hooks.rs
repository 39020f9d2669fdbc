//! Brings forkspec's hooks into Playwright Test and pytest, and notices when that has failed.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use forkspec_model::{Context, Problem, Result, problem};
use forkspec_sandbox::host_command::{ProcessGroup, View};
use include_dir::{Dir, include_dir};
use regex::Regex;

use super::addresses::Surroundings;
use crate::machine::Machine;

static PYTEST_PLUGIN: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../sdk/pytest/forkspec_pytest");
/// How long a runner may take from its start to its hello.
const GREETING: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Runner {
    Playwright,
    Pytest,
}

pub fn install(machine: &Machine, to: &mut Surroundings) -> Result<()> {
    let (preload, page_clock) = std::thread::scope(|scope| {
        let page_clock = scope.spawn(|| bundle(machine, &["--format=iife", "host/clock/page.ts"]));
        let preload = bundle(machine, &["--target=node", "--format=cjs", "host/preload.ts"]);
        (preload, page_clock.join().expect("it does not panic"))
    });
    // Both hooks find it beside the socket.
    to.write("page-clock.js", page_clock?)?;
    let preload = to.write("preload.cjs", preload?)?;
    to.append("NODE_OPTIONS", " ", &format!("--require {preload}"));

    let package = to.view.folder.join("python/forkspec_pytest");
    fs::create_dir_all(&package).path_context("could not make", &package)?;
    for file in PYTEST_PLUGIN.files() {
        to.write(&format!("python/forkspec_pytest/{}", file.path().display()), file.contents())?;
    }
    to.append("PYTHONPATH", ":", &format!("{}/python", View::FOLDER));
    to.append("PYTEST_PLUGINS", ",", "forkspec_pytest.plugin");
    Ok(())
}

fn bundle(machine: &Machine, arguments: &[&str]) -> Result<Vec<u8>> {
    let mut bun = machine.toolbox.command("bun");
    bun.arg("build").args(arguments).current_dir(machine.sandbox.memory().join("sdk"));
    let built = bun.output().context("could not run Bun")?;
    if !built.status.success() {
        let said = String::from_utf8_lossy(&built.stderr);
        return Err(Problem::new("could not prepare the hook for Playwright").detail(said));
    }
    Ok(built.stdout)
}

/// Fails if a runner's tests would run in this group, which has only one fork.
pub fn refuse_unhooked(group: &ProcessGroup) -> Result<()> {
    static WORKER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"playwright(/test)?/lib/.*(?i:process|worker)\w*\.js$").expect("it is valid")
    });
    let running = |words: &Vec<String>| match words.iter().any(|word| WORKER.is_match(word)) {
        true => Some(Runner::Playwright),
        false => Some(Runner::Pytest)
            .filter(|_| is_python(words) && Runner::named_in(words) == Some(Runner::Pytest)),
    };
    let start = Instant::now();
    while let Some(runner) = group.commands().iter().find_map(running) {
        if runner == Runner::Playwright || start.elapsed() > GREETING {
            return Err(runner.unhooked());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn is_python(words: &[String]) -> bool {
    words
        .first()
        .is_some_and(|it| ["python", "pypy"].iter().any(|name| program(it).starts_with(name)))
}

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or_default()
}

impl Runner {
    /// The runner whose tests a command line plainly runs.
    pub fn named_in(words: &[String]) -> Option<Self> {
        if words.iter().any(|word| ["--help", "-h", "--version", "-V"].contains(&word.as_str())) {
            return None;
        }
        // Only where a program stands: first, or after a launcher's own word.
        let starts =
            |at: usize| at < 2 || ["run", "exec", "-m", "x"].contains(&words[at - 1].as_str());
        let mut programs = (0..words.len()).filter(|&at| starts(at));
        programs.find_map(|at| match (program(&words[at]), words.get(at + 1).map(String::as_str)) {
            ("pytest" | "py.test", _) => Some(Self::Pytest),
            ("playwright", Some("test")) => Some(Self::Playwright),
            _ => None,
        })
    }

    /// The runner that has been started, if a process has read this file.
    pub fn started_by(file: &Path) -> Option<Self> {
        let is_of_pytest = file.iter().any(|name| name == "_pytest");
        let name = file.file_name()?.to_str()?;
        (is_of_pytest && name.starts_with("helpconfig.")).then_some(Self::Pytest)
    }

    pub fn unhooked(self) -> Problem {
        let (name, supported, variables) = match self {
            Self::Playwright => (
                "Playwright",
                "Playwright Test 1.44 or newer, on Node.js 18 or newer",
                "NODE_OPTIONS",
            ),
            Self::Pytest => (
                "pytest",
                "pytest 7 or newer, on Python 3.9 or newer",
                "PYTEST_PLUGINS, PYTHONPATH",
            ),
        };
        problem!("{name} did not load forkspec's hook, so its tests would share one fork")
            .detail(format!("forkspec supports {supported}"))
            .help(format!(
                "let {variables} and FORKSPEC_SOCKET reach it: add to them, don't replace them"
            ))
    }
}

#[cfg(test)]
mod tests {
    use super::Runner::{self, Playwright, Pytest};

    #[test]
    fn a_runner_is_known_only_where_a_program_stands() {
        for (line, runner) in [
            ("npx playwright test a.spec.ts", Some(Playwright)),
            ("pnpm exec playwright test", Some(Playwright)),
            ("npx playwright install", None),
            (".venv/bin/pytest -n 2", Some(Pytest)),
            ("python3 -I -m pytest", Some(Pytest)),
            ("uv run pytest", Some(Pytest)),
            ("pytest --version", None),
            ("pip install pytest", None),
        ] {
            assert_eq!(
                Runner::named_in(&Vec::from_iter(line.split(' ').map(Into::into))),
                runner,
                "{line}"
            );
        }
    }
}
