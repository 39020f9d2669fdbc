//! `forkspec diff`

use forkspec_model::{Result, exit_code};
use forkspec_report::print_changes;
use forkspec_runner::{Setup, TestDiff};
use forkspec_secret::mask::{self, Place};
use serde_json::json;

use crate::flags::{cache, engine, suite};
use crate::output;
use crate::privilege::worker;

#[derive(clap::Args)]
pub struct Args {
    /// The test's name or id
    test: String,
    /// Run the test, even if its last failure has its changes
    #[arg(long)]
    again: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    suite: suite::Args,
    #[command(flatten)]
    engine: engine::Args,
    #[command(flatten)]
    cache: cache::Args,
}

pub fn run(args: &Args) -> Result<u8> {
    let TestDiff { id, name, mut error, age_ms, mut changes } =
        compare(args).inspect_err(|problem| {
            if args.json {
                let error = output::masked(problem.clone());
                output::print_json(json!({ "version": 1, "ok": false, "error": error }));
            }
        })?;
    // A record is masked already, and the marks of another run would be taken for secrets.
    if age_ms.is_none() {
        // Each may give away a secret that the other holds.
        mask::shared().learn_all(&mut changes);
        (error, changes) = (output::masked(error), output::masked(changes));
    }
    let name = mask::shared().mask(&name, Place::Name);
    if args.json {
        let status = if error.is_some() { "failed" } else { "passed" };
        output::print_json(json!({
            "version": 1,
            "ok": true,
            "test": { "id": id, "name": name, "status": status, "error": error, "ageMs": age_ms },
            "changes": changes,
        }));
    } else {
        print_changes(&name, error.as_ref(), age_ms, &changes);
    }
    Ok(exit_code::OK)
}

fn compare(args: &Args) -> Result<TestDiff> {
    let source = args.suite.source_or_compose()?;
    let (host, test, again) = (worker::enter()?, args.test.clone(), args.again);
    let setup = Setup { engine: args.engine.kind(), ..args.cache.setup() };
    output::with_progress(move |events| {
        forkspec_runner::diff(&host, &source, (&test, again), setup, events)
    })
}
