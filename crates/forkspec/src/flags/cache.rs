//! The flag that sets stored work aside.

use forkspec_runner::Setup;

#[derive(Default, clap::Args)]
#[group(id = "caching")]
pub struct Args {
    /// Use nothing that an earlier run stored
    #[arg(long, value_name = "WHAT", require_equals = true)]
    #[arg(num_args = 0..=1, default_missing_value = "all")]
    no_cache: Option<Level>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Level {
    /// Pull and build the images again, and boot afresh
    All,
    /// Only boot afresh
    Snapshots,
}

impl Args {
    pub fn setup(&self) -> Setup {
        let (cache, rebuild) = (self.no_cache.is_none(), self.no_cache == Some(Level::All));
        Setup { cache, rebuild, ..Setup::default() }
    }
}
