//! Checks the readers against outside plans and recordings:
//! `cargo run -p forkspec-adopt --example adopt_conformance -- DATA_FOLDER`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use clap::Parser;
use serde::Deserialize;

type Names = BTreeMap<String, Vec<String>>;
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(Debug, Deserialize, PartialEq)]
struct Answer {
    exit: i32,
    changed: Names,
    unknown: Names,
    imports: usize,
}

#[derive(Deserialize)]
struct Report {
    adoptions: usize,
    rows: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    fqn: String,
    planned: String,
    ok: bool,
    changed: Vec<String>,
    unknown: Vec<String>,
}

/// A name, the exit code, the number of imports, and the resource that changes with its fields.
type Recording<'a> = (&'a str, i32, usize, Option<&'a str>, &'a [&'a str]);

/// The recordings come without a key; these answers are model-labelled.
const PULUMI: [Recording; 6] = [
    ("import_clean", 0, 1, None, &[]),
    ("read", 0, 0, None, &[]),
    ("import_update", 1, 1, Some("resA"), &["foo"]),
    ("import_failed_update", 1, 1, Some("resA"), &["foo"]),
    ("import_replacement", 1, 1, Some("resA"), &[]),
    ("import_then_replace_preview", 1, 1, Some("resB"), &["foo"]),
];

#[derive(Parser)]
struct Adopt {
    #[command(flatten)]
    args: forkspec_adopt::Args,
}

fn main() -> Outcome<ExitCode> {
    let args: Vec<_> = env::args_os().collect();
    let data = match args.as_slice() {
        // Each plan is verified by this program run again, so that all of its output is seen.
        [_, flag, ..] if flag == "--plan" => {
            return Ok(forkspec_adopt::run(Adopt::parse().args).into());
        }
        [_, data] => PathBuf::from(data),
        _ => return Err("usage: conformance DATA_FOLDER".into()),
    };
    let plans = serde_json::from_slice(&fs::read(data.join("plans/verdicts.json"))?)?;
    let recordings = PULUMI.map(|(name, exit, imports, resource, fields)| {
        let urn = resource.map(|name| format!("urn:pulumi:test::test::pkgA:m:typA::{name}"));
        let changed = Names::from_iter(
            urn.map(|urn| (urn, fields.iter().map(|it| it.to_string()).collect())),
        );
        (format!("{name}.events.jsonl"), Answer { exit, changed, unknown: Names::new(), imports })
    });
    let passed = [check_all(&data, "plans", plans), check_all(&data, "pulumi", recordings.into())];
    Ok(if passed == [true; 2] { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check_all(data: &Path, set: &str, answers: BTreeMap<String, Answer>) -> bool {
    let mut right = 0;
    for (file, answer) in &answers {
        match check(&data.join(set).join(file), answer) {
            Ok(()) => right += 1,
            Err(miss) => println!("MISS {set}/{file}: {miss}"),
        }
    }
    println!(
        "adopt, {set}: {right} of {} verdicts and field names right, with no secret shown",
        answers.len()
    );
    right > 0 && right == answers.len()
}

fn check(file: &Path, expected: &Answer) -> Outcome {
    for flags in [&[][..], &["--all"], &["--json"], &["--json", "--all"]] {
        let output =
            Command::new(env::current_exe()?).arg("--plan").arg(file).args(flags).output()?;
        let exit = output.status.code().unwrap_or(-1);
        if String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat())
            .contains("CANARY")
        {
            return Err(format!("a secret is shown with {flags:?}").into());
        }
        if exit != expected.exit {
            return Err(format!("exit {exit} with {flags:?}, expected {}", expected.exit).into());
        }
        if flags.contains(&"--json") {
            let given = answer(exit, serde_json::from_slice(&output.stdout)?);
            if given != *expected {
                return Err(format!("{given:?}, expected {expected:?}").into());
            }
        }
    }
    Ok(())
}

fn answer(exit: i32, report: Report) -> Answer {
    let (mut changed, mut unknown) = (Names::new(), Names::new());
    for row in report.rows {
        if !row.unknown.is_empty() {
            unknown.insert(row.fqn.clone(), row.unknown);
        }
        // The key lists every planned write, with or without fields.
        if !row.changed.is_empty() || (!row.ok && row.planned != "missing") {
            changed.insert(row.fqn, row.changed);
        }
    }
    Answer { exit, changed, unknown, imports: report.adoptions }
}
