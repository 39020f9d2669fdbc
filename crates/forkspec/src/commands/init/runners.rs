//! Notices the test runner that a project has already.

use std::fs;
use std::path::{Path, PathBuf};

/// How far below the root a runner's files are looked for.
const DEPTH: usize = 3;
const PLAYWRIGHT_ENDINGS: [&str; 6] = ["ts", "js", "mts", "mjs", "cts", "cjs"];
/// These are pytest's if they mention it.
const PYTHON_SETTINGS: [&str; 6] = [
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
];

pub struct FoundRunner {
    pub name: &'static str,
    command: &'static str,
    /// From the root.
    folder: PathBuf,
}

impl FoundRunner {
    /// As it is typed in the root.
    pub fn command_line(&self) -> String {
        let run = format!("forkspec run -- {}", self.command);
        match self.folder.to_string_lossy().as_ref() {
            "" => run,
            folder => format!("cd {} && {run}", shlex::try_quote(folder).unwrap_or_default()),
        }
    }
}

/// Of each kind, the one that is nearest to the root.
pub fn find(root: &Path) -> Vec<FoundRunner> {
    let folders = folders(root);
    let nearest =
        |has: &dyn Fn(&Path) -> bool| folders.iter().find(|it| has(&root.join(it))).cloned();
    let playwright = nearest(&|folder| {
        PLAYWRIGHT_ENDINGS.iter().any(|it| folder.join(format!("playwright.config.{it}")).is_file())
    });
    let configured = nearest(&|folder| {
        let mentions = |name| {
            fs::read(folder.join(name))
                .is_ok_and(|it| forkspec_host::text::decode(&it).contains("pytest"))
        };
        ["pytest.ini", "pytest.toml"].iter().any(|name| folder.join(name).is_file())
            || PYTHON_SETTINGS.into_iter().any(mentions)
    });
    let is_test =
        |name: &str| name == "conftest.py" || (name.starts_with("test_") && name.ends_with(".py"));
    let has_tests = |folder: &Path| names(folder).iter().any(|name| is_test(name));
    let pytest = configured.or_else(|| nearest(&has_tests).map(|_| PathBuf::new()));
    let found = [("Playwright", "npx playwright test", playwright), ("pytest", "pytest", pytest)];
    found
        .into_iter()
        .filter_map(|(name, command, folder)| Some(FoundRunner { name, command, folder: folder? }))
        .collect()
}

/// The root, and then those below it by their depth, but for hidden ones and packages.
fn folders(root: &Path) -> Vec<PathBuf> {
    let (mut all, mut next) = (vec![PathBuf::new()], 0);
    while let Some(folder) = all.get(next).filter(|it| it.iter().count() < DEPTH).cloned() {
        let is_own = |name: &&String| {
            !name.starts_with('.') && !["node_modules", "vendor"].contains(&name.as_str())
        };
        let below = Vec::from_iter(
            names(&root.join(&folder)).iter().filter(is_own).map(|name| folder.join(name)),
        );
        all.extend(
            below
                .into_iter()
                .filter(|it| root.join(it).is_dir() && !root.join(it).join("pyvenv.cfg").exists()),
        );
        next += 1;
    }
    all
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names =
        Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    names.sort();
    names
}
