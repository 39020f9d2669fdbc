//! `forkspec eval`

use forkspec_model::run::Outcome;
use forkspec_model::{Result, exit_code};
use forkspec_report::print_failure;
use forkspec_runner::{Evaluated, Recorded, Snippet};
use serde_json::{Value, json};

use crate::control::{self, Call};
use crate::flags::hold;
use crate::output;
use crate::privilege::worker;

#[derive(clap::Args)]
pub struct Args {
    /// Run it in the fork that `up` holds, and keep what it does there
    #[arg(long, conflicts_with_all = ["after", "env", "caching", "record"])]
    up: bool,
    #[command(flatten)]
    fork: hold::Args,
    /// How long the snippet may take
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=86_400))]
    timeout: u32,
    /// Print JSON, with the services' logs and the paths of screenshots
    #[arg(long)]
    json: bool,
    /// TypeScript with ctx, expect and assert in scope. Its last expression is its value
    code: String,
}

/// With the notes about its fork, and the cassettes that it recorded.
type Evaluation = (Evaluated, Vec<String>, Recorded);

pub fn run(args: &Args) -> Result<u8> {
    let snippet = Snippet { code: args.code.clone(), limit_ms: args.timeout * 1000 };
    let evaluation = if args.up { in_up(args, snippet) } else { in_own_fork(args, snippet) };
    let evaluation = evaluation.inspect_err(|problem| {
        if args.json {
            let error = output::masked(problem.clone());
            output::print_json(json!({ "version": 1, "ok": false, "value": null, "error": error }));
        }
    })?;
    let (Evaluated { value, console, outcome, .. }, _, cassettes) = &evaluation;
    output::note(console);
    hold::announce(cassettes);
    if args.json {
        output::print_json(as_json(&evaluation));
    } else if let Some((text, _)) = value {
        output::print(&format!("{}\n", text.strip_suffix('\n').unwrap_or(text)));
    } else {
        // The snippet's own are above.
        let logs = outcome.logs.iter().filter(|log| log.service.is_some()).cloned().collect();
        print_failure(&Outcome { logs, ..outcome.clone() });
    }
    Ok(if outcome.error.is_some() { exit_code::TEST_FAILED } else { exit_code::OK })
}

fn as_json((evaluated, notes, recorded): &Evaluation) -> Value {
    let Evaluated { value, outcome, failed_test, .. } = evaluated;
    json!({
        "version": 1,
        "ok": outcome.error.is_none(),
        "value": value.as_ref().map(|(_, json)| json),
        "error": outcome.error,
        "events": outcome.events,
        "traffic": outcome.traffic,
        "logs": outcome.logs,
        "attachments": outcome.attachments,
        "unknownHosts": outcome.unknown_hosts,
        "failedTest": failed_test,
        "notes": notes,
        "cassettes": recorded.cassettes,
        "replaced": recorded.replaced,
    })
}

/// If that fork records, `up` writes the cassettes.
fn in_up(args: &Args, snippet: Snippet) -> Result<Evaluation> {
    let (evaluated, notes) = control::call(&args.fork.suite.root()?, Call::Eval(snippet))?;
    Ok((evaluated, notes, Recorded::default()))
}

fn in_own_fork(args: &Args, snippet: Snippet) -> Result<Evaluation> {
    let source = args.fork.suite.source_or_compose()?;
    let (mut held, notes) = args.fork.hold(worker::enter()?, source, args.fork.record.clone())?;
    let (held, evaluated) = output::with_progress(move |_| {
        let evaluated = held.eval(snippet, || false);
        Ok((held, evaluated))
    })?;
    let has_passed = evaluated.outcome.error.is_none();
    let recorded = if has_passed { held.recording.finish()? } else { Recorded::default() };
    Ok((evaluated, notes, recorded))
}
