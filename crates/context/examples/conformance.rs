//! Checks the ignore rules against Docker's own test tables, in `<data folder>/dockerignore`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use forkspec_context::ignore::{self, Rules};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Debug, Deserialize)]
struct Match {
    patterns: Vec<String>,
    path: PathBuf,
    ignored: bool,
}

#[derive(Debug, Deserialize)]
struct Invalid {
    patterns: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Parse {
    text: String,
    patterns: Vec<String>,
}

fn main() -> ExitCode {
    let Some(data) = env::args_os().nth(1) else {
        eprintln!("usage: conformance <data folder>");
        return ExitCode::from(2);
    };
    let table = |name: &str| Path::new(&data).join("dockerignore").join(name);
    let rules = |patterns: &[String]| Rules::parse(".dockerignore", &patterns.join("\n"));
    let passed = [
        check(&table("dockerignore-cases.json"), |case: &Match| {
            let path: PathBuf = case.path.components().collect();
            rules(&case.patterns).is_ok_and(|rules| {
                // A context's walk skips such folders without asking about their files.
                let mut folders = path.ancestors().skip(1);
                let is_skipped = folders.any(|folder| rules.ignores_all_of(folder));
                (is_skipped || rules.ignores(&path)) == case.ignored
            })
        }),
        check(&table("dockerignore-invalid-cases.json"), |case: &Invalid| {
            rules(&case.patterns).is_err()
        }),
        check(&table("dockerignore-parse-cases.json"), |case: &Parse| {
            ignore::patterns(&case.text) == case.patterns
        }),
    ];
    if passed.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn check<T: DeserializeOwned + std::fmt::Debug>(file: &Path, holds: impl Fn(&T) -> bool) -> bool {
    let read =
        || -> Result<Vec<T>, Box<dyn Error>> { Ok(serde_json::from_slice(&fs::read(file)?)?) };
    let cases = match read() {
        Ok(cases) => cases,
        Err(error) => {
            eprintln!("can't read {}: {error}", file.display());
            return false;
        }
    };
    let misses =
        cases.iter().filter(|case| !holds(case)).inspect(|case| println!("miss: {case:?}")).count();
    let name = file.file_name().unwrap_or_default().display();
    println!("{name}: {} of {}", cases.len() - misses, cases.len());
    misses == 0 && !cases.is_empty()
}
