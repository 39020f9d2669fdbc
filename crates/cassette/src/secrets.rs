//! Reads the secrets that the flags name. No message here repeats text that could be a secret.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use forkspec_host::Caller;
use forkspec_host::settings::Setting;
use forkspec_model::fake::Fake;
use forkspec_model::problem::closest;
use forkspec_model::{Context, Problem, Result, problem};
use forkspec_secret::replace::{Replacer, SHORTEST, Swap};

use crate::flags::{Flags, split_variable};

/// Values by name.
pub struct FakeSecrets(BTreeMap<String, String>);

impl FakeSecrets {
    /// The suite can't name a variable or a command: only the person at the keyboard does.
    pub fn read(flags: &Flags, fakes: &[Fake]) -> Result<Self> {
        let mut secrets = Self(BTreeMap::new());
        for entry in &flags.variables {
            let (name, variable) = split_variable(entry);
            check_declared("--secret", name, fakes)?;
            secrets.add(name, read_variable(name, variable)?)?;
        }
        for entry in &flags.commands {
            let Some((name, command)) = entry.split_once('=') else {
                return Err(Problem::new("--secret-command needs a name before the command")
                    .help("write --secret-command NAME='COMMAND'"));
            };
            check_declared("--secret-command", name, fakes)?;
            secrets.add(name, run(name, command)?)?;
        }
        for fake in fakes {
            secrets.check_placeholders(fake)?;
        }
        Ok(secrets)
    }

    /// Those of the fake's secrets that were given.
    pub fn swaps(&self, fake: &Fake) -> Vec<Swap> {
        let swap = |(name, placeholder): (&String, &String)| {
            Some(Swap { placeholder: placeholder.clone(), real: self.0.get(name)?.clone() })
        };
        declared(fake).filter_map(swap).collect()
    }

    /// A fake needs all its secrets for any call: one that is unknown can't be taken out of a reply.
    pub fn check_complete(&self, fake: &Fake) -> Result<()> {
        let names = declared(fake).map(|(name, _)| name.as_str());
        let missing: Vec<_> = names.filter(|name| !self.0.contains_key(*name)).collect();
        let Some(first) = missing.first() else { return Ok(()) };
        let noun = if missing.len() == 1 { "secret" } else { "secrets" };
        Err(problem!("it needs the {noun} {}", missing.join(", ")).help(format!(
            "pass --secret {first} to take it from that variable, or --secret-command \
             {first}='COMMAND'; or replay with --no-record"
        )))
    }

    fn add(&mut self, name: &str, value: String) -> Result<()> {
        let value = value.trim_end_matches(['\r', '\n']);
        if value.trim().is_empty() {
            return Err(problem!("the secret {name} is empty")
                .help("check the variable or the command that gives it"));
        }
        if value.trim().len() < SHORTEST {
            let message = format!("the secret {name} has fewer than {SHORTEST} characters");
            return Err(Problem::new(message).help(
                "one so short can't be told from other text in a reply: check that it is whole",
            ));
        }
        match self.0.insert(name.into(), value.into()) {
            None => Ok(()),
            Some(_) => Err(problem!("the secret {name} is given twice")
                .help("keep one --secret or --secret-command for it")),
        }
    }

    fn check_placeholders(&self, fake: &Fake) -> Result<()> {
        let holds = |outer: &str, inner| Replacer::new([(inner, "")]).finds(outer.as_bytes());
        for (_, placeholder) in declared(fake) {
            let overlaps = |real| holds(placeholder, real) || holds(real, placeholder);
            if let Some((name, _)) = self.0.iter().find(|(_, real)| overlaps(real.as_str())) {
                // A location would show the line, with the secret on it.
                return Err(problem!(
                    "the secret {name} and a placeholder of fake \"{}\" are the same, or one \
                     contains the other",
                    fake.key
                )
                .help(
                    "the suite holds a made-up placeholder, and only the flag gives the secret",
                ));
            }
        }
        Ok(())
    }
}

fn declared(fake: &Fake) -> impl Iterator<Item = (&String, &String)> {
    fake.replay.iter().flat_map(|replay| &replay.secrets)
}

fn check_declared(flag: &str, name: &str, fakes: &[Fake]) -> Result<()> {
    let mut names: Vec<_> = fakes.iter().flat_map(declared).map(|(name, _)| &name[..]).collect();
    if names.contains(&name) {
        return Ok(());
    }
    names.sort_unstable();
    names.dedup();
    let help = match closest(name, names.iter().copied()) {
        Some(near) => format!("did you mean {near}?"),
        None if names.is_empty() => "list it in the \"secrets\" of a replayFake".into(),
        None => format!("give a name, never a value: the names are {}", names.join(", ")),
    };
    Err(problem!("{flag} names a secret that no fake has").help(help))
}

fn read_variable(name: &str, variable: &str) -> Result<String> {
    let usable = !variable.is_empty() && !variable.contains(['=', '\0']);
    let value = usable.then(|| Setting(variable).even_if_empty()).flatten();
    let value = value.ok_or_else(|| match name == variable {
        true => problem!("--secret {name}: the variable {name} is not set")
            .help(format!("export it, or name another with --secret {name}=VARIABLE")),
        false => problem!("--secret {name}: what follows the = is not a variable that is set")
            .help("give a variable's name, never the secret: other users can read arguments"),
    })?;
    value.into_string().map_err(|_| not_text(name))
}

fn run(name: &str, command: &str) -> Result<String> {
    let mut shell = Command::new("/bin/sh");
    // What it says on standard error may hold the secret, which we can't know if it fails.
    shell.args(["-c", command]).stdin(Stdio::inherit()).stderr(Stdio::null());
    let output = Caller::find()
        .output(&mut shell)
        .context(format!("could not run the command for the secret {name}"))?;
    if !output.status.success() {
        let message = format!("the command for the secret {name} failed ({})", output.status);
        return Err(Problem::new(message).help(
            "run it yourself to see why: its output is not shown, as it may hold the secret",
        ));
    }
    let value = String::from_utf8(output.stdout).map_err(|_| not_text(name))?;
    if value.trim().len() >= SHORTEST && command.contains(value.trim()) {
        return Err(problem!("the command for the secret {name} spells the secret out")
            .help("other users can read arguments: have it read a file or a password manager"));
    }
    Ok(value)
}

fn not_text(name: &str) -> Problem {
    problem!("the secret {name} is not UTF-8 text")
        .help("give it as the app would send it, in base64 for instance")
}
