//! `forkspec up`

use std::fs::File;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use forkspec_host::settings::{DETACHED, LIFELINE};
use forkspec_host::{Caller, UpFile, UpFolder};
use forkspec_model::{Context, Result, exit_code};
use forkspec_runner::{ForwardedPort, Host, Interrupt, SuiteSource, UpFork};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::flags::hold;
use crate::privilege::root::Lifeline;
use crate::privilege::worker;
use crate::{control, output};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fork: hold::Args,
    /// Return once it is up, and leave it running until `forkspec down`
    #[arg(long, short)]
    detach: bool,
    /// Print the addresses as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    let source = args.fork.suite.source_or_compose()?;
    let folder = UpFolder::new(&source.root, Caller::find());
    if DETACHED.is_set() {
        rustix::process::setsid().context("could not leave the terminal")?;
    } else if args.detach {
        return detach(&folder);
    }
    let host = worker::enter()?;
    let _claim = folder.claim()?;
    let result = serve(args, host, source, &folder).map_err(output::masked);
    folder.write(UpFile::Result, &json!(result).to_string())?;
    hold::announce(&result?);
    Ok(exit_code::OK)
}

/// Ctrl-C is the usual way to end it. Gives the cassettes that were recorded.
fn serve(
    args: &Args,
    host: Host,
    source: SuiteSource,
    folder: &UpFolder,
) -> Result<forkspec_runner::Recorded> {
    let (held, _) = args.fork.hold(host, source, args.fork.record.clone().on_request())?;
    let (recording, failed_test) = (held.recording.clone(), held.failed_test.clone());
    let certificate = folder.path(UpFile::Certificate);
    folder.write(UpFile::Certificate, &held.certificate())?;
    let (fork, ports) = UpFork::open(held)?;
    let fork = control::serve(fork, folder)?;
    let text = match args.json {
        true => {
            let json = json!({ "version": 1, "ports": ports, "ca": certificate, "failedTest": failed_test });
            format!("{json:#}\n")
        }
        false => describe(&ports, &certificate.to_string_lossy(), args.detach),
    };
    if !args.detach {
        output::print(&text);
    }
    folder.write(UpFile::Ready, &text)?;
    while !Interrupt::is_raised() && !folder.path(UpFile::Stop).exists() {
        if let Some(mut fork) = fork.if_free() {
            output::note(&output::masked(fork.held.take_output()));
            for death in fork.watch()? {
                output::note(&output::masked(format!("{death}\n")));
            }
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
    recording.finish()
}

fn describe(ports: &[ForwardedPort], certificate: &str, detached: bool) -> String {
    let label = |port: &ForwardedPort| {
        format!("{}:{}", port.service.as_deref().unwrap_or("gateway"), port.port)
    };
    let width = ports.iter().map(|port| label(port).len()).max().unwrap_or(0);
    let mut text: String =
        ports.iter().map(|port| format!("{:width$}  {}\n", label(port), port.address)).collect();
    if let Some(ForwardedPort { hostnames, address, .. }) =
        ports.iter().rfind(|port| port.service.is_none())
    {
        let example = hostnames[0].replace('*', "any");
        text += &format!("\nThe gateway serves {}. For example:\n", hostnames.join(", "));
        text +=
            &format!("  curl --cacert {certificate} --connect-to ::{address} https://{example}/\n");
    }
    let end = if detached { "`forkspec down`" } else { "Ctrl-C" };
    format!("{text}\nIt is up. {end} ends it.\n")
}

/// Starts this command again in the background, and shows its progress until it is up.
fn detach(folder: &UpFolder) -> Result<u8> {
    worker::become_root()?;
    Interrupt::catch();
    Lifeline::open()?.watch();
    drop(folder.claim()?);
    let failed = "could not start in the background";
    let mut child = Command::new(std::env::current_exe().context(failed)?)
        .args(std::env::args_os().skip(1))
        .env(DETACHED.0, "1")
        .env_remove(LIFELINE.0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(folder.create(UpFile::Log)?)
        .spawn()
        .context(failed)?;
    let mut log = File::open(folder.path(UpFile::Log)).context(failed)?;
    loop {
        let (ended, ready, mut news) =
            (child.try_wait().context(failed)?, folder.read(UpFile::Ready), Vec::new());
        let _ = log.read_to_end(&mut news);
        output::note(&String::from_utf8_lossy(&news));
        match (ended, ready) {
            _ if ended.is_some() && Interrupt::is_raised() => return Ok(exit_code::INTERRUPTED),
            (Some(_), _) => return Ok(exit_code::NOT_RUN),
            (None, Some(text)) => {
                output::print(&text);
                return Ok(exit_code::OK);
            }
            (None, None) if Interrupt::is_raised() => {
                let _ = kill_process(Pid::from_child(&child), Signal::INT);
            }
            (None, None) => {}
        }
        std::thread::sleep(WATCH_INTERVAL);
    }
}
