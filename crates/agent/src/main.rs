//! PID 1 of every container. It is linked statically, so it runs in any image.
#![allow(unsafe_code)]

mod attach;
mod confine;
mod dns;
mod exec;
mod keystore;
mod output;
mod process;
mod root;
mod server;
mod service;
mod terminal;
mod trust;
mod user;

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use forkspec_agent::doing;
use forkspec_agent::protocol::{PROGRAM, Setup};

fn main() -> ExitCode {
    let error = match std::env::args().nth(1).as_deref() {
        Some("serve") => server::serve(),
        _ => set_up(),
    };
    let Err(error) = error;
    eprint!("{error}");
    ExitCode::FAILURE
}

fn set_up() -> io::Result<std::convert::Infallible> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let setup: Setup = serde_json::from_slice(&input)?;
    root::enter(&setup)?;
    confine::confine().map_err(doing("drop privileges"))?;
    // CRIU can only restore a program whose file is on one of the container's own mounts.
    Err(Command::new(PROGRAM).arg("serve").exec())
}
