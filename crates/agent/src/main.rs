//! forkspec's process in every container. It is linked statically, so it runs in any image.
#![allow(unsafe_code)]

mod attach;
mod confine;
mod exec;
mod handover;
mod init;
mod jvm;
mod keystore;
mod memo;
mod output;
mod process;
mod root;
mod server;
mod service;
mod signals;
mod streams;
mod terminal;
mod trust;
mod user;

use std::convert::Infallible;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use forkspec_agent::protocol::{Arrival, Exit, PROGRAM};
use forkspec_agent::{clock, doing};

use crate::memo::Memo;
use crate::streams::Streams;

fn main() -> ExitCode {
    let error = match &std::env::args().take(3).collect::<Vec<_>>()[..] {
        [name, ..] if name == init::NAME => init::run(),
        [_, verb, exit] if verb == "serve" => server::serve(serde_json::from_str(exit).ok()),
        _ => arrive(),
    };
    let Err(error) = error;
    eprint!("{error}");
    ExitCode::FAILURE
}

fn arrive() -> io::Result<Infallible> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let (arrival, has_clock) = serde_json::from_slice(&input)?;
    let (streams, exit): (_, Option<Exit>) = match arrival {
        Arrival::First(setup) => {
            root::enter(&setup)?;
            let streams = Streams::create(&setup.options).map_err(doing("make its streams"))?;
            Memo { options: setup.options, ..Memo::default() }.save(&streams.store)?;
            (streams, None)
        }
        Arrival::AfterService(exit) => {
            root::renew_proc().map_err(doing("mount /proc again"))?;
            (Streams::inherit()?, exit)
        }
        Arrival::BesideService => {
            // A snapshot takes only what descends from PID 1, as an orphan does.
            if handover::fork()? {
                std::process::exit(0);
            }
            rustix::process::setsid()?;
            (Streams::inherit()?, None)
        }
    };
    let rights = Memo::load(&streams.store)?.options.rights;
    if has_clock {
        confine::add_filter(&mut clock::filter()).map_err(doing("take the fork's clock"))?;
    }
    confine::confine(&rights).map_err(doing("drop privileges"))?;
    streams.bequeath()?;
    // CRIU can only restore a program whose file is on one of the container's own mounts.
    Err(Command::new(PROGRAM).arg("serve").arg(serde_json::to_string(&exit)?).exec())
}
