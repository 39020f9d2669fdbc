//! One fork for `eval` or `up`. It is booted for them, may record, and is never snapshotted.

use std::sync::Arc;

use forkspec_model::problem::closest;
use forkspec_model::tree::{Tree, test_id};
use forkspec_model::wire::ToHarness;
use forkspec_model::{Problem, Result};
use forkspec_record::{Flags, Recorder};
use forkspec_sandbox::Host;
use forkspec_store::Home;

use crate::attempt::{self, Attempt};
use crate::blueprint::Blueprint;
use crate::boot::Booter;
use crate::events::Events;
use crate::forward::{self, Door};
use crate::link::Link;
use crate::live::Live;
use crate::machine::Machine;
use crate::project::Source;
use crate::run::{Loaded, load};

pub struct Held {
    live: Live,
    recorder: Arc<Recorder>,
    /// Open while the fork is up, so that a fake can reach the recorder.
    link: Option<Link>,
    /// How much of the harness's output has been handed on.
    shown: u64,
    _home: Home,
}

/// Boots the environment, and runs the test `after` with its ancestors.
pub fn hold(
    host: &Host,
    source: &Source,
    after: Option<&str>,
    flags: &Flags,
    events: &Events,
) -> Result<Held> {
    flags.check_hidden(source.env.keys().map(String::as_str))?;
    let home = Home::open()?;
    let Loaded { workshop, harness, environment, tree } =
        load(Arc::new(Machine::prepare(&home, host, events)?), source, events)?;
    let last = after.map(|wanted| find(&tree, wanted)).transpose()?;
    let recorder = Arc::new(Recorder::start(flags, &environment.fakes, &source.root)?);
    let blueprint = Arc::new(Blueprint::build(&workshop, &harness, environment)?);
    // Tests always replay. With none to run, what the boot asks of the outside is recorded too.
    let live = Booter { workshop, blueprint }.boot(last.is_none().then(|| recorder.clone()))?;
    if let Some(last) = last {
        let path: Vec<_> = [last].into_iter().chain(tree.ancestors(last)).collect();
        for test in path.into_iter().rev().map(|index| &tree.tests()[index]) {
            events.task(&format!("run {:?}", test.name), |progress| {
                progress("");
                attempt::run(&live, test).failure.map_or(Ok(()), |failure| {
                    Err(Problem::new(format!("test {:?} failed", test.name))
                        .at(failure.location)
                        .detail(failure.message)
                        .help("name its parent with --after, and do its steps by hand"))
                })
            })?;
        }
        let link = Link::connect(&live)?;
        link.record(&live, Some(recorder.clone()))?;
        link.hang_up()?;
    }
    let shown = live.harness().agent.status()?.written;
    Ok(Held { live, recorder, link: None, shown, _home: home })
}

/// By id or by name.
fn find(tree: &Tree, wanted: &str) -> Result<usize> {
    let tests = tree.tests();
    let id = |index: usize| test_id(&tests[index].group, &tests[index].name);
    let found: Vec<_> = (0..tests.len())
        .filter(|&index| tests[index].name == wanted || id(index) == wanted)
        .collect();
    match found[..] {
        [index] => Ok(index),
        [] => Err(Problem::new(format!("--after: there is no test {wanted:?}")).help(
            match closest(wanted, tests.iter().map(|test| test.name.as_str())) {
                Some(name) => format!("did you mean {name:?}?"),
                None => "`forkspec list` shows their names".into(),
            },
        )),
        _ => {
            let mut problem =
                Problem::new(format!("--after: {} tests are named {wanted:?}", found.len()));
            problem.details.extend(
                found
                    .iter()
                    .map(|&index| format!("{} in {:?}", id(index), tests[index].group.join(" > "))),
            );
            Err(problem.help("give the id of one"))
        }
    }
}

impl Held {
    pub fn eval(&self, code: String) -> Attempt {
        attempt::perform(&self.live, |job| ToHarness::Eval { job, code }, None, None)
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
        let Ok(mut output) = self.live.harness().agent.output(self.shown) else {
            return String::new();
        };
        self.shown = output.next_line;
        output.text.truncate(output.text.rfind('\n').map_or(0, |end| end + 1));
        output.text
    }

    pub fn check_alive(&self) -> Result<()> {
        self.live.death().map_or(Ok(()), Err)
    }

    /// Writes what was recorded, and gives the cassettes' paths.
    pub fn finish(&self) -> Result<Vec<String>> {
        self.recorder.finish()
    }
}
