//! `forkspec adopt`: will the deploy that adopts live infrastructure leave it alone?
//!
//! Each tool has a reader that turns its plan into rows of names and facts. Values never leave a
//! reader, since any of them may be a secret. [`verdict`] judges the rows and [`report`] prints them.

mod alchemy;
mod args;
mod error;
mod flaw;
mod input;
mod plan;
mod plan_file;
mod pulumi;
mod report;
mod tofu;
mod verdict;

use std::io::{self, BufWriter, Write};
use std::panic;
use std::path::Path;

pub use args::Args;
use error::CheckError;
use plan::DeployPlan;
use report::Report;
use verdict::AdoptVerdict;

/// Runs the subcommand and returns its exit code: 0 for no difference, 1 for a write, 2 otherwise.
pub fn run(args: Args) -> u8 {
    let outcome = without_crashing(|| verify(&args));
    let verdict = outcome.unwrap_or_else(|failure| {
        // The exit code already says that the check failed, whether or not these can be written.
        let _ = writeln!(io::stderr(), "{failure}");
        if args.json {
            let _ = report::failure_json(&failure, &mut io::stdout());
        }
        AdoptVerdict::Doubt
    });
    verdict.exit_code()
}

fn verify(args: &Args) -> Result<AdoptVerdict, CheckError> {
    let plan = read(args)?;
    let report = Report::new(&plan, args.all);
    let mut out = BufWriter::new(io::stdout().lock());
    let printed = if args.json { report.json(&mut out) } else { report.table(&mut out) };
    printed
        .and_then(|()| out.flush())
        .map_err(|error| CheckError::new(format!("can't print the report: {error}")))?;
    Ok(report.verdict)
}

fn read(args: &Args) -> Result<DeployPlan, CheckError> {
    let project = args.project.as_deref().unwrap_or(Path::new("."));
    if !project.is_dir() {
        return Err(CheckError::new(format!("--project {} is not a folder", project.display())));
    }
    let mut plan = match &args.plan {
        Some(file) => plan_file::open(project, file)?,
        None => alchemy::plan(project, args)?,
    };
    plan.rows.sort_unstable_by(|a, b| a.fqn.cmp(&b.fqn));
    Ok(plan)
}

/// A panic's message can quote the data at hand, so only its place is shown.
fn without_crashing<T>(
    work: impl FnOnce() -> Result<T, CheckError> + panic::UnwindSafe,
) -> Result<T, CheckError> {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|panic| {
        if let Some(place) = panic.location() {
            let _ = writeln!(io::stderr(), "panic at {place}");
        }
    }));
    let outcome = panic::catch_unwind(work);
    panic::set_hook(usual_hook);
    outcome.unwrap_or_else(|_| {
        Err(CheckError::new("the verifier crashed")
            .help("this is a bug in forkspec: please report it"))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_is_a_failure_without_its_message() {
        let failure = super::without_crashing::<()>(|| panic!("CANARY")).unwrap_err().to_string();
        assert!(failure.contains("crashed") && !failure.contains("CANARY"), "{failure}");
    }
}
