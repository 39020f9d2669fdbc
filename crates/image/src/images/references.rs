//! The image that a reference stands for: a built-in one, one of the user's Docker, or a registry's.

use forkspec_context::DockerfileText;
use forkspec_host::{Progress, digest};
use forkspec_model::environment::{Build, Pull};
use forkspec_model::{Annotate, Result, problem};

use super::Images;
use crate::build::builtin::{self, BuiltIn};
use crate::build::plan::{BuildPlan, PlanLookups};
use crate::build::secrets::BuildSecrets;
use crate::build::{archive, pull, steps};
use crate::dockerfile::ParsedDockerfile;
use crate::image::StoredImage;
use crate::registry::reference::ImageReference;

impl Images {
    /// What a reference stands for, in words that hold on every machine: a pulled image's id, or
    /// the recipe of a built-in one.
    pub fn identity(&self, reference: &str, progress: Progress) -> Result<String> {
        Ok(match BuiltIn::named(reference)? {
            Some(BuiltIn::Debian) => digest::of_list([builtin::DEBIAN_SCRIPT]),
            Some(BuiltIn::Node) => {
                digest::of_list([builtin::DEBIAN_SCRIPT, builtin::NODE_DOCKERFILE])
            }
            None => self.resolve(reference, None, progress)?.image.id,
        })
    }

    pub(super) fn resolve(
        &self,
        reference: &str,
        pull: Option<Pull>,
        progress: Progress,
    ) -> Result<StoredImage> {
        match BuiltIn::named(reference)? {
            Some(BuiltIn::Debian) => {
                let key = digest::of_list([builtin::DEBIAN_SCRIPT, &self.store.toolbox.id]);
                self.make(&key, false, progress, |client, job| {
                    progress("Making forkspec/debian");
                    builtin::import_debian(client, job)
                })
            }
            Some(BuiltIn::Node) => self.node(progress).within(reference),
            None => self.local_or_pulled(reference, pull, progress),
        }
    }

    /// As Docker does, it prefers the image that is on this machine.
    fn local_or_pulled(
        &self,
        reference: &str,
        pull: Option<Pull>,
        progress: Progress,
    ) -> Result<StoredImage> {
        let parsed = ImageReference::parse(reference)?;
        let key = digest::of_list(["pull", &parsed.to_string()]);
        let (is_tag, cached) = (!parsed.version.starts_with('@'), self.store.find(&key));
        if matches!(pull, Some(Pull::AfterSecs(_))) {
            self.this_run().pulled.insert(key.clone());
        }
        let is_settled = self.this_run().pulled.contains(&key) || !is_tag && cached.is_some();
        if !is_settled && let Some(id) = self.local.find(reference)? {
            return self.make(&digest::of_list(["local", &id]), false, progress, |client, job| {
                progress(&format!("Copying {reference} from Docker"));
                let file = job.path.join("saved.tar");
                self.local.save(&id, &file).within(reference)?;
                archive::load(client, job, &file, reference)
            });
        }
        let afresh = match pull {
            Some(Pull::Never) => {
                return cached.ok_or_else(|| {
                    problem!("{reference} is never pulled, and no Docker on this machine has it")
                        .help("build or pull it with Docker, or change its pull policy")
                });
            }
            Some(Pull::AfterSecs(secs))
                if cached.is_some_and(|it| it.age_secs() >= secs.into()) =>
            {
                true
            }
            _ => self.this_run().rebuilds,
        };
        self.make(&key, afresh && is_tag, progress, |client, job| {
            progress(&format!("Pulling {reference}"));
            pull::run(client, job, &parsed, reference, progress)
        })
    }

    fn node(&self, progress: Progress) -> Result<StoredImage> {
        let source = DockerfileText { file: None, text: builtin::NODE_DOCKERFILE.into() };
        let build = Build::of_text(&source.text);
        let lookups = PlanLookups {
            image: &|name, _| self.resolve(name, None, progress),
            has_match: &|_| Ok(true),
        };
        let plan = BuildPlan::new(&ParsedDockerfile::parse(&source)?, &build, &lookups)?;
        let key = digest::of_list([&plan.text].into_iter().chain(plan.images.values()));
        self.make(&key, false, progress, |client, job| {
            progress("Making forkspec/node");
            builtin::gather_node(job, progress)?;
            steps::run(client, job, (&build, &plan), &BuildSecrets::none(), false, progress)
        })
    }
}
