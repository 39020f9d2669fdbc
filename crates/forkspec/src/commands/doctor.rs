//! `forkspec doctor`

use std::path::PathBuf;

use forkspec_model::{Result, exit_code};
use forkspec_runner::doctor::{Check, examine};
use serde_json::json;

use crate::output;
use crate::privilege::worker;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Every command takes it, but this one looks only at the machine
    #[arg(long, value_name = "DIR", hide = true)]
    project: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<u8> {
    let examined = worker::enter()
        .and_then(|host| output::with_progress(move |events| Ok(examine(&host, events))));
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    let root = examined
        .as_ref()
        .map(|_| format!("with namespaces, on Linux {kernel}"))
        .map_err(Clone::clone);
    let checks: Vec<_> =
        [Check::new("root", root)].into_iter().chain(examined.unwrap_or_default()).collect();
    let error = checks.iter().find_map(|check| check.error.as_ref());
    if args.json {
        output::print_json(json!({ "version": 1, "ok": error.is_none(), "checks": checks }));
        return Ok(error.map_or(exit_code::OK, |_| exit_code::NOT_RUN));
    }
    for Check { name, detail, .. } in &checks {
        output::print(&match detail {
            Some(detail) => format!("✓ {name:<9}  {detail}\n"),
            None => format!("✗ {name}\n\n"),
        });
    }
    error.cloned().map_or(Ok(exit_code::OK), Err)
}
