//! The flag that names an engine.

use forkspec_model::run::EngineKind;

#[derive(clap::Args)]
#[group(id = "engines")]
pub struct Args {
    /// How a test gets the state that it starts from [default: criu, and replay where that can't work]
    #[arg(long)]
    engine: Option<Engine>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    /// Restore a snapshot
    Criu,
    /// Boot afresh, and run the ancestors again
    Replay,
}

impl Args {
    pub fn kind(&self) -> Option<EngineKind> {
        self.engine.map(|engine| match engine {
            Engine::Criu => EngineKind::Criu,
            Engine::Replay => EngineKind::Replay,
        })
    }
}
