//! Tries each thing that a run needs of the machine, up to a real suite.

mod suite;

use std::io::{self, Read};
use std::time::{Duration, Instant};

use forkspec_host::{Events, Home, milliseconds};
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_sandbox::{Criu, Fork, Host, kernel, lookups};
use serde::Serialize;

use crate::logs::last_output;
use crate::machine::{Machine, make_toolbox, mount_disk};
use crate::suite::harness;

const PORT: u16 = 7000;
/// Counts its callers in memory and on disk. Each answer passes through one lasting connection.
const COUNTER: &str = r#"
    const net = require("node:net"), fs = require("node:fs");
    let count = 0;
    net.createServer((peer) => peer.pipe(peer)).listen(7001, "127.0.0.1", () => {
        const echo = net.connect(7001, "127.0.0.1", () => net.createServer((caller) => {
            fs.appendFileSync("/tmp/calls", "x");
            echo.once("data", (answer) => caller.end(answer));
            echo.write(`${++count} ${fs.statSync("/tmp/calls").size}`);
        }).listen(7000, "0.0.0.0"));
    });
"#;

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    /// What was found, if it passed.
    pub detail: Option<String>,
    pub error: Option<Problem>,
}

impl Check {
    pub fn new(name: &'static str, result: Result<String>) -> Self {
        Self { name, ok: result.is_ok(), detail: result.clone().ok(), error: result.err() }
    }
}

struct Checks(Vec<Check>);

impl Checks {
    fn run<T>(
        &mut self,
        name: &'static str,
        check: impl FnOnce() -> Result<(T, String)>,
    ) -> Option<T> {
        let (value, detail) =
            check().map_err(|why| self.0.push(Check::new(name, Err(why)))).ok()?;
        self.0.push(Check::new(name, Ok(detail)));
        Some(value)
    }
}

/// It stops at the first failure, since each check needs those before it.
pub fn examine(host: &Host, events: &Events) -> Vec<Check> {
    let mut checks = Checks(Vec::new());
    run(&mut checks, host, events);
    checks.0
}

fn run(checks: &mut Checks, host: &Host, events: &Events) -> Option<()> {
    checks.run("kernel", || kernel::check_containers().map(|()| ((), describe_kernel(host))))?;
    let home =
        checks.run("cache", || Ok((Home::open()?, Home::location().display().to_string())))?;
    let toolbox = checks.run("toolbox", || Ok((make_toolbox(&home, events)?, "made".into())))?;
    let disk = checks
        .run("disk", || Ok((mount_disk(&home, host, &toolbox)?, "btrfs is mounted".into())))?;
    let (machine, fork) = checks.run("container", || {
        let machine = Machine::new(home, toolbox, disk)?;
        let fork = start_counter(&machine, events)?;
        Ok(((machine, fork), "a server starts and answers".into()))
    })?;
    let criu =
        checks.run("criu", || Ok((machine.criu(events)?, "it accepts this kernel".into())))?;
    checks.run("fork", || Ok(((), fork_counter(&fork, &criu)?)))?;
    drop(fork);
    checks.run("suite", || {
        suite::run(machine, events)?;
        Ok(((), "an image builds, and a browser goes on in a restored fork".into()))
    })
}

fn describe_kernel(host: &Host) -> String {
    let apparmor = match &host.apparmor {
        Ok(false) => String::new(),
        Ok(true) => ", and AppArmor's profiles stay out of them".into(),
        Err(problem) => format!(", but {}", problem.message),
    };
    let lookups = lookups::check().err().map(|why| format!("; --affected skips less, as {why}"));
    format!("it has all that containers need{apparmor}{}", lookups.unwrap_or_default())
}

fn start_counter(machine: &Machine, events: &Events) -> Result<Fork> {
    let fork = Fork::of_one(&machine.sandbox, harness::bare(machine, events)?)?;
    let agent = &fork.containers()[0].agent;
    agent.start(harness::bun(&["--eval", COUNTER]))?;
    let start = Instant::now();
    while fork.containers()[0].listeners().iter().all(|address| address.port() != PORT) {
        if agent.status()?.exit.is_some() || start.elapsed() > Duration::from_secs(60) {
            return Err(Problem::new("Bun did not start in a container").detail(last_output(agent)));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    expect_count(&fork, 1)?;
    Ok(fork)
}

fn fork_counter(original: &Fork, criu: &Criu) -> Result<String> {
    let start = Instant::now();
    let snapshot = original.snapshot(criu)?;
    let dumped = start.elapsed();
    let copy = snapshot.restore(criu)?;
    let restored = start.elapsed() - dumped;
    expect_count(original, 2)?;
    expect_count(&copy, 2)?;
    let (dumped, restored) = (milliseconds(dumped), milliseconds(restored));
    Ok(format!("memory, disk and a connection survive (dump {dumped} ms, restore {restored} ms)"))
}

fn expect_count(fork: &Fork, count: u32) -> Result<()> {
    let ask = || {
        let (limit, mut answer) = (Duration::from_secs(30), String::new());
        let mut stream = fork.containers()[0].connect(PORT, limit)?;
        stream.set_read_timeout(Some(limit))?;
        stream.read_to_string(&mut answer)?;
        io::Result::Ok(answer)
    };
    match ask().context("the trial server did not answer")? {
        answer if answer == format!("{count} {count}") => Ok(()),
        answer => {
            Err(problem!("the trial server counted {answer:?} in memory and on disk, not {count}"))
        }
    }
}
