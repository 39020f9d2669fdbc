//! Plays the tests' Alchemy scenarios with a second verifier beside ours. Run by bench/adopt-peer.

#[path = "../tests/adopt/command.rs"]
mod command;
#[path = "../tests/adopt/project.rs"]
mod project;

use std::{env, fs, thread};

use project::{Project, Scenario, scenarios};

fn main() {
    let [_, ours, peer] = &env::args().collect::<Vec<_>>()[..] else {
        panic!("usage: peer ADOPT_ALONE PEER_SCRIPT");
    };
    let scenarios = scenarios("scenarios.json");
    println!("| Scenario | The deploy | Ours | Peer |\n|---|---|---|---|");
    thread::scope(|scope| {
        let play =
            |part: &[Scenario]| part.iter().map(|it| line(it, ours, peer)).collect::<String>();
        let parts = scenarios.chunks(scenarios.len().div_ceil(4));
        let players: Vec<_> = parts.map(|part| scope.spawn(move || play(part))).collect();
        players.into_iter().for_each(|player| print!("{}", player.join().unwrap()));
    });
}

fn line(scenario: &Scenario, ours: &str, peer: &str) -> String {
    let project = Project::playing("beta79", scenario);
    // Inside the project, it imports the project's Alchemy.
    project.write("peer.mjs", fs::read_to_string(peer).unwrap());
    let verify = |program: &str, flags: &[&str]| {
        let mut verifier = project.command(program);
        verifier.args(flags).args(["--stage", "test", "--json"]);
        let run = project.untouched_by(|| command::run(&mut verifier, b""));
        let leak = if run.text().contains("CANARY") { ", prints a secret" } else { "" };
        let broken =
            if !run.stdout.is_empty() && run.json().is_err() { ", broken JSON" } else { "" };
        format!("{}{leak}{broken}", run.exit)
    };
    let ours = verify(ours, &[]);
    let mut peer = verify("bun", &["--no-install", "peer.mjs"]);
    // The peer judges rows that have state only when asked to.
    if project.folder.join(".alchemy/state").exists() {
        peer +=
            &format!("; with `--all`, {}", verify("bun", &["--no-install", "peer.mjs", "--all"]));
    }
    let deploy = project.deploy().0;
    assert!(ours == scenario.exit.to_string() && deploy == scenario.deploy, "{}", scenario.name);
    format!("| {} | {deploy:?} | {ours} | {peer} |\n", scenario.name)
}
