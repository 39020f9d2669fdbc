//! What an environment is made from, but for the files that its harness reads. Stored states and
//! selection both go by this.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use forkspec_context::Project;
use forkspec_host::digest;
use forkspec_host::settings::NO_WATCHING;
use forkspec_model::environment::{Environment, Service};
use forkspec_model::fake::Fake;
use forkspec_model::{Context, Result};
use forkspec_select::{Digest, system_packages};
use serde::{Deserialize, Serialize};

use crate::fork::{Blueprint, BuiltService};
use crate::suite::{LoadedSuite, harness};

const CLOCK: &str = "the clock's start";
const DEFINITION: &str = "the definition of the environment";
const SERVICES: &str = "the list of services";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inputs(Vec<Input>);

/// A change is announced in the words of whoever it concerns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Input {
    for_states: String,
    /// None for what is another on each machine, or what selection follows file by file.
    for_selection: Option<String>,
    digest: String,
    /// The name of an input that this is partly made from. If that has changed, this goes unsaid.
    follows: Option<String>,
}

impl Inputs {
    /// Those that are known before anything is built. Where something is defined makes no difference.
    pub fn defined(suite: &LoadedSuite) -> Result<Self> {
        let LoadedSuite { workspace, harness, environment, setup_code, .. } = suite;
        let (mut inputs, packages) =
            (Self::of_forkspec()?, "the suite's packages or their runtime");
        inputs.add(packages, None, harness.identity());
        inputs.add(
            packages,
            Some("the version of the browser or its system"),
            system_packages(&harness.plan.image),
        );
        inputs.add(
            "a variable named with --env",
            Some("a variable that --env gives"),
            &workspace.source.env,
        );

        // Taken apart with no `..`, so that a new field can't be forgotten.
        let Environment {
            name,
            services,
            fakes,
            allowed_hosts,
            blocked_hosts,
            has_setup,
            clock_start,
        } = environment;
        inputs.add(CLOCK, clock_start.and(Some(DEFINITION)), clock_start);
        let (setup, names) =
            ("a `setup` or the list of migrations", services.iter().map(|it| &it.name));
        let fakes = fakes.iter().map(|fake| Fake { location: None, ..fake.clone() });
        inputs.add(setup, None, setup_code).follows = Some(SERVICES.into());
        inputs.add(setup, Some(DEFINITION), has_setup);
        inputs.add("the environment's name", Some(DEFINITION), name);
        inputs.add(SERVICES, Some(DEFINITION), Vec::from_iter(names));
        inputs.add("a fake's settings", Some(DEFINITION), Vec::from_iter(fakes));
        let hosts = (allowed_hosts, blocked_hosts);
        inputs.add("the list of allowed or blocked hosts", Some(DEFINITION), hosts);
        services.iter().for_each(|service| inputs.add_definition(service));
        Ok(inputs)
    }

    fn of_forkspec() -> Result<Self> {
        let program = std::fs::metadata("/proc/self/exe").context("could not find forkspec")?;
        let (file, mut inputs) =
            ((program.size(), program.mtime(), program.mtime_nsec()), Self::default());
        let release = (env!("CARGO_PKG_VERSION"), harness::sdk_digest());
        inputs.add("forkspec itself", None, file);
        inputs.add(NO_WATCHING.0, None, NO_WATCHING.is_set());
        inputs.add("forkspec itself", Some("the version of forkspec"), release);
        Ok(inputs)
    }

    /// Those of some services by themselves. Of the others, only names and addresses count.
    pub fn of_group(
        suite: &LoadedSuite,
        blueprint: &Blueprint,
        members: &BTreeSet<String>,
    ) -> Result<Self> {
        let mut inputs = Self::of_forkspec()?;
        let Environment { fakes, allowed_hosts, blocked_hosts, .. } = &blueprint.environment;
        inputs.add(CLOCK, None, blueprint.environment.clock_start);
        let fakes = Vec::from_iter(fakes.iter().map(|it| Fake { location: None, ..it.clone() }));
        let (network, harness) = ("the network", &blueprint.harness_plan.network);
        inputs.add(network, None, (fakes, allowed_hosts, blocked_hosts, &harness.interface));
        inputs.add("a variable named with --env", None, &suite.workspace.source.env);
        for service in &blueprint.services {
            let BuiltService { definition: own, plan, .. } = &**service;
            let names = (&own.name, &own.hostnames, &own.routes, &own.network);
            inputs.add(network, None, (names, &own.container.network, &plan.network.interface));
            if members.contains(&own.name) {
                inputs.add_built(service, &suite.workspace.project)?;
                let setup = suite.built_in_setups.get(&own.name);
                inputs.add(&definition_of(own), None, (setup, format!("{plan:?}")));
            }
        }
        Ok(inputs)
    }

    /// Adds what the build has made, for the services that it isn't known of yet.
    pub fn with_built(mut self, blueprint: &Blueprint, project: &Project) -> Result<Self> {
        blueprint.services.iter().try_for_each(|service| self.add_built(service, project))?;
        Ok(self)
    }

    fn add_built(&mut self, service: &BuiltService, project: &Project) -> Result<()> {
        let BuiltService { definition, plan, process, .. } = service;
        let image = format!("the image of service {:?}", definition.name);
        if self.has(&image) {
            return Ok(());
        }
        if !self.has(&definition_of(definition)) {
            self.add_definition(definition);
        }
        self.add(&image, None, &plan.image);
        self.add(&image, None, (process, &plan.files)).follows = Some(definition_of(definition));
        for source in definition.volumes.iter().filter_map(|volume| volume.source.as_ref()) {
            let volume = format!("the volume {source:?}");
            if !self.has(&volume) {
                self.add(&volume, None, project.volume(source)?.digest());
            }
        }
        Ok(())
    }

    /// Those of ours that `earlier` had otherwise, or not at all.
    pub fn changed_since(&self, earlier: &Self) -> Vec<String> {
        self.changed_apart_from(earlier, &self.changed_apart_from(earlier, &[]))
    }

    /// Leaves out the inputs that follow one of these `causes`.
    fn changed_apart_from(&self, earlier: &Self, causes: &[String]) -> Vec<String> {
        let counts = |input: &Input| input.follows.as_ref().is_none_or(|it| !causes.contains(it));
        let [ours, theirs] = [self, earlier]
            .map(|inputs| inputs.by_name(|input| counts(input).then_some(&input.for_states)));
        ours.into_iter()
            .filter(|(name, digest)| theirs.get(name) != Some(digest))
            .map(|(name, _)| name)
            .collect()
    }

    /// Whether these are `fewer`, or were made by adding to those.
    pub fn extends(&self, fewer: &Self) -> bool {
        self.0.starts_with(&fewer.0)
    }

    pub fn for_selection(&self) -> BTreeMap<String, Digest> {
        self.by_name(|input| input.for_selection.as_ref())
    }

    fn by_name(&self, name: impl Fn(&Input) -> Option<&String>) -> BTreeMap<String, Digest> {
        let mut all = BTreeMap::<String, Digest>::new();
        for (name, input) in self.0.iter().filter_map(|input| Some((name(input)?, input))) {
            let so_far = all.entry(name.clone()).or_default();
            *so_far = Digest::of_value(&(*so_far, &input.digest));
        }
        all
    }

    fn has(&self, name: &str) -> bool {
        self.0.iter().any(|input| input.for_states == name)
    }

    fn add_definition(&mut self, service: &Service) {
        let name = definition_of(service);
        self.add(&name, Some(&name), Service { location: None, ..service.clone() });
    }

    fn add(
        &mut self,
        for_states: &str,
        for_selection: Option<&str>,
        value: impl Serialize,
    ) -> &mut Input {
        let (for_states, for_selection) = (for_states.into(), for_selection.map(Into::into));
        let digest = digest::of_value(&value);
        self.0.push(Input { for_states, for_selection, digest, follows: None });
        self.0.last_mut().expect("it has just been added")
    }
}

fn definition_of(service: &Service) -> String {
    format!("the definition of service {:?}", service.name)
}
