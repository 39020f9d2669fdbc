//! The flags of the commands that may record.

use forkspec_model::fake::{Fake, Mode};
use forkspec_model::problem::closest;
use forkspec_model::{Result, problem};

// The values stay strings because clap repeats one that it can't parse, and a secret may have been
// typed there by mistake.
#[derive(clap::Args, Clone, Default)]
#[group(id = "record")]
pub struct Flags {
    /// Take a fake's secret from the variable NAME, or from VARIABLE; may be repeated
    #[arg(long = "secret", value_name = "NAME[=VARIABLE]")]
    pub(crate) variables: Vec<String>,
    /// Take a fake's secret from what a shell command prints; may be repeated
    #[arg(long = "secret-command", value_name = "NAME=COMMAND")]
    pub(crate) commands: Vec<String>,
    /// Record a hostname's calls from another server; may be repeated
    #[arg(long = "upstream", value_name = "HOSTNAME=URL")]
    pub(crate) upstreams: Vec<String>,
    /// Record only this fake, and replay the others; may be repeated
    #[arg(long = "record", id = "record_only", value_name = "FAKE")]
    only: Vec<String>,
    /// Replay every fake, so that nothing goes out
    #[arg(long, conflicts_with_all = ["record_only", "variables", "commands", "upstreams"])]
    no_record: bool,
    #[arg(skip)]
    on_request: bool,
}

impl Flags {
    /// For `up`: a fake in the mode `auto` records only if a flag names it or one of its secrets.
    #[must_use]
    pub fn on_request(self) -> Self {
        Self { on_request: true, ..self }
    }

    /// Refuses to let the suite see a secret's variable. `shown` is the names given to `--env`.
    pub fn check_hidden<'a>(&self, shown: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let hidden: Vec<_> = self.variables.iter().map(|entry| split_variable(entry).1).collect();
        match shown.into_iter().find(|name| hidden.contains(name)) {
            None => Ok(()),
            Some(name) => {
                Err(problem!("--env {name} would put a secret into the sandbox and its snapshots")
                    .help("leave it out: the suite and the app need only the placeholder"))
            }
        }
    }

    /// The fakes that record.
    pub(crate) fn choose<'a>(&self, fakes: &'a [Fake]) -> Result<Vec<&'a Fake>> {
        for key in &self.only {
            check_recordable(key, fakes)?;
        }
        let given = || self.variables.iter().chain(&self.commands);
        let records = |fake: &&Fake| match &fake.replay {
            None => false,
            Some(replay) if self.no_record || replay.mode == Mode::Replay => false,
            Some(_) if !self.only.is_empty() => self.only.contains(&fake.key),
            Some(replay) if self.on_request && replay.mode == Mode::Auto => {
                given().any(|entry| replay.secrets.contains_key(split_variable(entry).0))
            }
            Some(_) => true,
        };
        Ok(fakes.iter().filter(records).collect())
    }
}

/// A secret's name and its variable's.
pub(crate) fn split_variable(entry: &str) -> (&str, &str) {
    entry.split_once('=').unwrap_or((entry, entry))
}

fn check_recordable(key: &str, fakes: &[Fake]) -> Result<()> {
    let Some(fake) = fakes.iter().find(|fake| fake.key == key) else {
        let replaying = fakes.iter().filter(|fake| fake.replay.is_some());
        let keys: Vec<_> = replaying.map(|fake| fake.key.as_str()).collect();
        return Err(problem!("--record: there is no fake \"{key}\"").help(
            match closest(key, keys.iter().copied()) {
                Some(near) => format!("did you mean \"{near}\"?"),
                None if keys.is_empty() => "add a replayFake to the environment's fakes".into(),
                None => format!("the fakes that can record are {}", keys.join(", ")),
            },
        ));
    };
    let (why, help) = match &fake.replay {
        Some(replay) if replay.mode != Mode::Replay => return Ok(()),
        Some(_) => ("has the mode \"replay\"", "set its mode to \"auto\""),
        None => ("has a handler", "only a replayFake records"),
    };
    let problem = problem!("--record: fake \"{key}\" {why}");
    Err(problem.at(fake.location.clone()).help(help))
}
