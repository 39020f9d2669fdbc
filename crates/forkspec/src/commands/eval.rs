//! `forkspec eval`

use forkspec_model::run::{Outcome, Status};
use forkspec_model::{Result, exit_code};
use forkspec_report::print_failure;
use forkspec_runner::{Attempt, excerpt};
use serde_json::json;

use crate::flags::hold;
use crate::output;
use crate::privilege::worker;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fork: hold::Args,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// TypeScript with ctx, expect and assert in scope. Its last expression is its value
    code: String,
}

pub fn run(args: &Args) -> Result<u8> {
    let (attempt, printed, cassettes) = evaluate(args).inspect_err(|problem| {
        if args.json {
            let error = output::masked(problem.clone());
            output::print_json(json!({ "version": 1, "ok": false, "value": null, "error": error }));
        }
    })?;
    let Attempt { failure, value, events, unknown_hosts, output, .. } = attempt;
    // The value and what the snippet printed were asked for. All else is a report.
    let of_services = output.into_iter().filter(|(service, _)| service.is_some());
    let outcome = output::masked(Outcome {
        error: failure,
        events,
        unknown_hosts,
        logs: of_services.map(|(service, text)| excerpt(service, &output::masked(text))).collect(),
        ..Outcome::not_run(Status::Failed, "")
    });
    let Outcome { error: failure, events, unknown_hosts, .. } = &outcome;
    let code = if failure.is_some() { exit_code::TEST_FAILED } else { exit_code::OK };
    let (text, value) = value.filter(|_| failure.is_none()).unzip();
    output::note(&printed);
    hold::announce(&cassettes);
    if args.json {
        output::print_json(json!({
            "version": 1,
            "ok": failure.is_none(),
            "value": value,
            "error": failure,
            "events": events,
            "unknownHosts": unknown_hosts,
            "cassettes": cassettes.cassettes,
            "replaced": cassettes.replaced,
        }));
    } else if let Some(text) = text {
        output::print(&format!("{}\n", text.strip_suffix('\n').unwrap_or(&text)));
    } else {
        print_failure(&outcome);
    }
    Ok(code)
}

/// Also gives what the snippet printed, and the cassettes that it recorded.
fn evaluate(args: &Args) -> Result<(Attempt, String, forkspec_runner::Recorded)> {
    let source = args.fork.suite.source_or_compose()?;
    let (mut held, code) =
        (args.fork.hold(worker::enter()?, source, args.fork.record.clone())?, args.code.clone());
    let (held, attempt, printed) = output::with_progress(move |_| {
        let attempt = held.eval(code);
        let printed = held.take_output();
        Ok((held, attempt, printed))
    })?;
    let cassettes = if attempt.failure.is_none() { held.finish()? } else { Default::default() };
    Ok((attempt, printed, cassettes))
}
