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
    /// Start where this test ends, passed or failed, given by its name or id
    #[arg(long, value_name = "TEST")]
    after: Option<String>,
    #[command(flatten)]
    cache: cache::Args,
    #[command(flatten)]
    pub record: Flags,
}

impl Args {
    /// Also gives the notes that it has shown about the fork's state.
    pub fn hold(
        &self,
        host: Host,
        source: SuiteSource,
        flags: Flags,
    ) -> Result<(Held, Vec<String>)> {
        let (after, setup) = (self.after.clone(), self.cache.setup());
        output::with_progress(move |events| {
            let mut held =
                forkspec_runner::hold(&host, &source, after.as_deref(), &flags, setup, events)?;
            let notes = held.take_notes();
            notes.iter().for_each(|note| events.note(note.clone()));
            Ok((held, notes))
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
