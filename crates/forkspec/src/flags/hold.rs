//! The flags that `eval` and `up` share, and the fork that they give.

use forkspec_cassette::Flags;
use forkspec_model::Result;
use forkspec_runner::{Held, Host, Recorded, SuiteSource};

use crate::flags::{cache, suite};
use crate::output;

#[derive(clap::Args)]
#[group(id = "hold")]
pub struct Args {
    #[command(flatten)]
    pub suite: suite::Args,
    /// Start where this test ends, given by its name or id
    #[arg(long, value_name = "TEST")]
    after: Option<String>,
    #[command(flatten)]
    cache: cache::Args,
    #[command(flatten)]
    pub record: Flags,
}

impl Args {
    pub fn hold(&self, host: Host, source: SuiteSource, flags: Flags) -> Result<Held> {
        let (after, setup) = (self.after.clone(), self.cache.setup());
        output::with_progress(move |events| {
            forkspec_runner::hold(&host, &source, after.as_deref(), &flags, setup, events)
        })
    }
}

pub fn announce(Recorded { cassettes, replaced }: &Recorded) {
    for cassette in cassettes {
        output::note(&format!("recorded {cassette}\n"));
    }
    for line in replaced {
        output::note(&format!("{line}\n"));
    }
}
