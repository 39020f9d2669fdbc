//! All that a state was made from, but for what its harness read.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use forkspec_context::Project;
use forkspec_model::environment::Service;
use forkspec_model::fake::Fake;
use forkspec_model::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::blueprint::{Blueprint, Runnable};
use crate::run::Loaded;

/// Each input's digest, under the words in which a change to it is announced.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inputs(BTreeMap<String, String>);

impl Inputs {
    /// Those of a boot.
    pub fn new(loaded: &Loaded, blueprint: &Blueprint) -> Result<Self> {
        let Loaded { workshop, harness, environment, setup_code, source, .. } = loaded;
        let mut inputs = Self::default();
        let program = std::fs::metadata("/proc/self/exe").context("could not find forkspec")?;
        inputs.add("forkspec itself", (program.size(), program.mtime(), program.mtime_nsec()));
        inputs.add("the suite's packages or their runtime", harness.identity());
        inputs.add("a variable named with --env", &source.env);
        inputs.add("a `setup` or the list of migrations", (environment.has_setup, setup_code));
        let names: Vec<_> = environment.services.iter().map(|service| &service.name).collect();
        inputs.add("the list of services", names);
        inputs.add("the environment's name", &environment.name);
        let fakes = environment.fakes.iter().map(|fake| Fake { location: None, ..fake.clone() });
        inputs.add("a fake's settings", fakes.collect::<Vec<_>>());
        inputs.with_services(blueprint, &workshop.project)
    }

    /// Adds the services that are not among them yet.
    pub fn with_services(mut self, blueprint: &Blueprint, project: &Project) -> Result<Self> {
        for service in &blueprint.services {
            let Runnable { definition, plan, process, .. } = &**service;
            let name = &definition.name;
            let settings = format!("the definition of service {name:?}");
            if self.0.contains_key(&settings) {
                continue;
            }
            let definition = Service { location: None, ..definition.clone() };
            self.add(&settings, (&definition, process, &plan.files));
            self.add(&format!("the image of service {name:?}"), &plan.image);
            for source in definition.volumes.iter().filter_map(|volume| volume.source.as_ref()) {
                self.add(&format!("the volume {source:?}"), project.volume(source)?.digest());
            }
        }
        Ok(self)
    }

    /// Those of ours that `earlier` had otherwise, or not at all.
    pub fn changed_since(&self, earlier: &Self) -> Vec<String> {
        let changed = self.0.iter().filter(|(name, digest)| earlier.0.get(*name) != Some(digest));
        changed.map(|(name, _)| name.clone()).collect()
    }

    fn add(&mut self, name: &str, value: impl std::fmt::Debug) {
        self.0.insert(name.into(), format!("{:x}", Sha256::digest(format!("{value:?}"))));
    }
}
