//! The flags that `eval` and `up` share, and the fork that they give.

use forkspec_cassette::Flags;
use forkspec_model::Result;
use forkspec_runner::{Held, Host, Recorded, Source};

use crate::{no_cache, suite, worker};

#[derive(clap::Args)]
#[group(id = "hold")]
pub struct Args {
    #[command(flatten)]
    pub suite: suite::Args,
    /// Start where this test ends, given by its name or id
    #[arg(long, value_name = "TEST")]
    after: Option<String>,
    #[command(flatten)]
    cache: no_cache::Args,
    #[command(flatten)]
    pub record: Flags,
}

impl Args {
    pub fn hold(&self, host: Host, source: Source, flags: Flags) -> Result<Held> {
        let (after, cache) = (self.after.clone(), self.cache.uses_states());
        let rebuild = self.cache.rebuilds();
        worker::with_progress(move |events| {
            forkspec_runner::hold(&host, &source, after.as_deref(), &flags, cache, rebuild, events)
        })
    }
}

pub fn announce(Recorded { cassettes, replaced }: &Recorded) {
    for cassette in cassettes {
        worker::note(&format!("recorded {cassette}\n"));
    }
    for line in replaced {
        worker::note(&format!("{line}\n"));
    }
}
