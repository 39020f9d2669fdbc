//! `forkspec check`

use std::io::{IsTerminal, stderr, stdout};

use forkspec_model::check::{CheckReport, CheckRule};
use forkspec_model::{Result, exit_code};
use forkspec_report::{print_problem, render_problem};
use forkspec_runner::SuiteSource;
use serde_json::json;

use crate::flags::suite;
use crate::output;
use crate::privilege::worker;

const JSON_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: suite::Project,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let (root, suite) = args.project.find()?;
    let (host, source) = (
        worker::enter()?,
        SuiteSource {
            root,
            suite,
            made_up: None,
            env: [].into(),
            is_watched: false,
            update_snapshots: None,
        },
    );
    let checked =
        output::with_progress(move |events| forkspec_runner::check(&host, &source, events))?;
    let CheckReport { files, findings, .. } = &checked;
    if args.json {
        let report = json!({ "version": JSON_VERSION, "files": files, "findings": findings });
        output::print_json(report);
    } else {
        print(&checked);
    }
    Ok(if findings.is_empty() { exit_code::OK } else { exit_code::TEST_FAILED })
}

fn print(CheckReport { files, findings, .. }: &CheckReport) {
    for finding in findings {
        // In colour, where both streams are the one screen.
        match stdout().is_terminal() && stderr().is_terminal() {
            true => print_problem(&finding.problem),
            false => output::print(&render_problem(&finding.problem)),
        }
        output::print("\n");
    }
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let errors = findings.iter().filter(|finding| finding.rule == CheckRule::Type).count();
    let found = match findings.len() {
        0 => "nothing is wrong".into(),
        all => format!("{}, {}", count(errors, "type error"), count(all - errors, "misuse")),
    };
    output::print(&format!("Checked {}: {found}\n", count(*files, "file")));
}
