//! One fork for `eval` or `up`. It may record, and from then on is never snapshotted.

use std::sync::Arc;

use forkspec_cassette::{Flags, Recorder};
use forkspec_host::Home;
use forkspec_model::wire::ToHarness;
use forkspec_model::{Logged, Result};
use forkspec_sandbox::Host;

use crate::attempt::{self, Attempt};
use crate::blueprint::Blueprint;
use crate::boot::Booter;
use crate::events::Events;
use crate::forward::{self, Door};
use crate::keeper::Keeper;
use crate::link::Link;
use crate::live::Live;
use crate::machine::Machine;
use crate::named;
use crate::project::Source;
use crate::run::{Loaded, load};

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Recorded {
    /// Their paths in the project.
    pub cassettes: Vec<String>,
    /// What was kept out of them, and where.
    pub replaced: Vec<String>,
}

pub struct Held {
    live: Live,
    recorder: Arc<Recorder>,
    /// Open while the fork is up, so that a fake can reach the recorder.
    link: Option<Link>,
    /// How much of the harness's output has been handed on.
    shown: u64,
    _home: Home,
}

/// A fork in the state in which the test `after` ends, or else the boot.
pub fn hold(
    host: &Host,
    source: &Source,
    after: Option<&str>,
    flags: &Flags,
    cache: bool,
    rebuild: bool,
    events: &Events,
) -> Result<Held> {
    flags.check_hidden(source.env.keys().map(String::as_str))?;
    let home = Home::open()?;
    let loaded = load(Arc::new(Machine::prepare(&home, host, events)?), source, events)?;
    let Loaded { workshop, harness, environment, tree, .. } = &loaded;
    if rebuild {
        workshop.machine.images.rebuild();
    }
    let last =
        after.map(|wanted| named::find(tree, wanted).map_err(|problem| problem.within("--after")));
    let last = last.transpose()?;
    let recorder = Arc::new(Recorder::start(flags, &environment.fakes, &source.root)?);
    let blueprint = Arc::new(Blueprint::build(workshop, harness, environment.clone())?);
    let booter = Booter { workshop: workshop.clone(), blueprint };
    // Tests always replay. With none to run, what the boot asks of the outside is recorded too.
    let live = if last.is_none() && !recorder.recording().is_empty() {
        booter.boot(Some(recorder.clone()))?
    } else {
        let criu =
            cache.then(|| workshop.machine.criu(events).or_log("no state is restored")).flatten();
        let keeper = Keeper::new(&loaded, &booter, None, criu, cache)?;
        let (live, failed) = named::reach(&loaded, &keeper, last)?;
        if let Some(problem) = failed {
            return Err(problem.help("name its parent with --after, and do its steps by hand"));
        }
        let link = Link::connect(&live)?;
        link.record(&live, Some(recorder.clone()))?;
        link.hang_up()?;
        live
    };
    let shown = live.harness().agent.status()?.written;
    Ok(Held { live, recorder, link: None, shown, _home: home })
}

impl Held {
    pub fn eval(&self, code: String) -> Attempt {
        attempt::perform(&self.live, |job| ToHarness::Eval { job, code }, None, None, &mut |_| ())
    }

    /// Opens the services' ports, and the gateway's, on the host's loopback.
    pub fn open(&mut self) -> Result<Vec<Door>> {
        self.link = Some(Link::connect(&self.live)?);
        forward::open(&self.live)
    }

    /// The environment's CA, as PEM.
    pub fn certificate(&self) -> String {
        self.live.blueprint().certificate.clone()
    }

    /// The whole lines that the suite's code and the gateway have printed since the last call.
    pub fn take_output(&mut self) -> String {
        let Some(mut output) =
            self.live.harness().agent.output(self.shown).or_log("no output is shown")
        else {
            return String::new();
        };
        self.shown = output.next_line;
        output.text.truncate(output.text.rfind('\n').map_or(0, |end| end + 1));
        output.text
    }

    pub fn check_alive(&self) -> Result<()> {
        self.live.death().map_or(Ok(()), Err)
    }

    /// Writes what was recorded.
    pub fn finish(&self) -> Result<Recorded> {
        Ok(Recorded { cassettes: self.recorder.finish()?, replaced: self.recorder.replaced() })
    }
}
