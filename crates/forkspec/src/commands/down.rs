//! `forkspec down`

use std::time::Duration;

use forkspec_host::{Caller, UpFile, UpFolder};
use forkspec_model::{Problem, Result, exit_code};
use forkspec_runner::Recorded;

use crate::flags::{hold, suite};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: suite::Project,
}

pub fn run(args: &Args) -> Result<u8> {
    let folder = UpFolder::new(&args.project.find_or_compose()?.0, Caller::find());
    let was_up = folder.is_up();
    if was_up {
        folder.write(UpFile::Stop, "")?;
        while folder.is_up() {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    let result = folder
        .read(UpFile::Result)
        .and_then(|json| serde_json::from_str::<Result<Recorded>>(&json).ok());
    let _ = std::fs::remove_file(folder.path(UpFile::Result));
    match result {
        // It may have ended by itself, with nobody watching.
        Some(Err(problem)) => return Err(problem.within("`forkspec up` failed")),
        Some(Ok(cassettes)) if was_up => hold::announce(&cassettes),
        None if was_up => {
            return Err(Problem::new("`forkspec up` was killed, and has recorded nothing"));
        }
        _ => output::note("nothing was up\n"),
    }
    Ok(exit_code::OK)
}
