//! Images from Dockerfiles: what each is made from, and the key that stands for all of that.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::iter::successors;

use forkspec_context::{DockerfileText, Project, Rule};
use forkspec_host::{Progress, digest};
use forkspec_model::environment::{Build, ImageSource, NamedContext};
use forkspec_model::{Context, Logged, Problem, Result};

use super::{ImageInputs, Images, Sourced};
use crate::build::plan::{BuildPlan, PlanLookups};
use crate::build::secrets::BuildSecrets;
use crate::build::steps;
use crate::dockerfile::ParsedDockerfile;
use crate::history::{self, InputDigests};
use crate::image::StoredImage;
use crate::patch::Patcher;
use crate::registry::reference::ImageReference;

/// A build, with those that wait for its image.
pub struct BuildScope<'a> {
    build: &'a Build,
    outer: Option<&'a BuildScope<'a>>,
}

impl<'a> BuildScope<'a> {
    pub fn new(build: &'a Build, outer: Option<&'a Self>) -> Result<Self> {
        if successors(outer, |scope| scope.outer).any(|scope| is_same(scope.build, build)) {
            return Err(Problem::new("two images are built from each other")
                .help("start one of their Dockerfiles from another image"));
        }
        Ok(Self { build, outer })
    }

    /// What an image's name in its Dockerfile stands for. `named` is its named context.
    fn source_of(&self, name: &str, named: Option<&ImageSource>) -> ImageSource {
        let scopes = successors(Some(self), |scope| scope.outer);
        let mut tagged = scopes.flat_map(|scope| &scope.build.tagged);
        let tagged = tagged.find(|(tag, _)| ImageReference::is_same(tag, name));
        let is_own = |source: &&ImageSource| matches!(source, ImageSource::Dockerfile(build) if is_same(build, self.build));
        let given = named.or(tagged.map(|(_, source)| source).filter(|source| !is_own(source)));
        let pulled = || ImageSource::Registry { reference: name.into(), pull: self.build.pull };
        given.cloned().unwrap_or_else(pulled)
    }
}

fn is_same(one: &Build, other: &Build) -> bool {
    let bare = |build: &Build| Build { tagged: BTreeMap::new(), ..build.clone() };
    bare(one) == bare(other)
}

/// The project's folder for each named context that the plan reads, and what it reads there.
fn folders<'a>(
    build: &'a Build,
    plan: &'a BuildPlan,
) -> impl Iterator<Item = (&'a str, &'a [String])> {
    plan.folders.iter().filter_map(|(name, sources)| match build.contexts.get(name)? {
        NamedContext::Folder(folder) => Some((folder.as_str(), &sources[..])),
        NamedContext::Image(_) => None,
    })
}

fn rules(build: &Build, plan: &BuildPlan) -> Vec<Rule> {
    let named = folders(build, plan).map(|(folder, sources)| Rule::of_folder(folder, sources));
    [Rule::of_build(build, plan.sources.clone())].into_iter().chain(named).collect()
}

impl Images {
    pub(super) fn add_inputs(
        &self,
        source: &ImageSource,
        outer: Option<&BuildScope>,
        project: &Project,
        inputs: &mut ImageInputs,
    ) {
        let build = match source {
            ImageSource::Dockerfile(build) => build,
            ImageSource::Registry { reference, .. } => return inputs.bases.push(reference.clone()),
            ImageSource::Archive { path } => return inputs.rules.push(Rule::Archive(path.clone())),
        };
        let Ok(scope) = BuildScope::new(build, outer) else { return };
        let needed = RefCell::new(Vec::new());
        let image = |name: &str, named: Option<&ImageSource>| {
            let source = scope.source_of(name, named);
            let cached = self.source(name, &source, Some(&scope), project, &|_| ());
            needed.borrow_mut().push(source);
            Ok(cached.unwrap_or_default().1)
        };
        let plan = || {
            let dockerfile = ParsedDockerfile::parse(&project.dockerfile(&build.dockerfile)?)?;
            let lookups = PlanLookups { image: &image, has_match: &|_| Ok(true) };
            BuildPlan::new(&dockerfile, build, &lookups)
        };
        let whole = |_| vec![Rule::of_build(build, vec![".".into()])];
        inputs.rules.extend(plan().map_or_else(whole, |plan| rules(build, &plan)));
        let needed = needed.take();
        for (index, source) in needed.iter().enumerate() {
            if !needed[..index].contains(source) {
                self.add_inputs(source, Some(&scope), project, inputs);
            }
        }
    }

    /// `name` is its service's, or what another build calls it.
    pub(super) fn build(
        &self,
        name: &str,
        scope: &BuildScope,
        project: &Project,
        progress: Progress,
    ) -> Result<Sourced> {
        let build = scope.build;
        let text = project.dockerfile(&build.dockerfile)?;
        let dockerfile = ParsedDockerfile::parse(&text)?;
        let context = project.build_context(build)?;
        let bases = RefCell::new(BTreeMap::<String, Sourced>::new());
        let image = |name: &str, named: Option<&ImageSource>| {
            if !bases.borrow().contains_key(name) {
                let source = scope.source_of(name, named);
                let sourced = self.source(name, &source, Some(scope), project, progress)?;
                bases.borrow_mut().insert(name.into(), sourced);
            }
            Ok(bases.borrow()[name].1.clone())
        };
        let lookups = PlanLookups { image: &image, has_match: &|source| context.has_match(source) };
        let plan = BuildPlan::new(&dockerfile, build, &lookups)?;
        let (bases, files) = (bases.take(), context.select(&plan.sources)?);
        let named = folders(build, &plan)
            .map(|(folder, sources)| project.named_context(folder)?.select(sources))
            .collect::<Result<Vec<_>>>()?;

        // Selection knows a base by its own inputs, and must take a base that was only built again
        // for a change of this image. So the bases' ids are in the key, but not in the origin.
        let contents: Vec<_> = [&files].into_iter().chain(&named).map(|it| it.digest()).collect();
        let settings = (&build.args, &build.target, &build.steps, &plan.secrets, &plan.folders);
        let origins: Vec<_> = bases.iter().map(|(name, (origin, _))| (name, origin)).collect();
        let recipe = serde_json::to_string(&(&plan.text, &contents, settings, origins));
        let origin = digest::of_list(["build", &recipe.context("can't describe a build")?]);
        let ids: Vec<_> = bases.values().map(|(_, stored)| &stored.image.id).collect();
        let key = digest::of_list([&origin].into_iter().chain(ids.iter().copied()));
        let but_files = digest::of_value(&(&plan.text, &contents[1..], settings, &ids));
        let patcher = Patcher::new(&self.store, &plan, &files, but_files);

        let changes = (!self.cached_only).then(|| {
            let file =
                digest::of_list([project.root().as_os_str().as_encoded_bytes(), name.as_bytes()]);
            let history = self.store.folder.join(history::FOLDER).join(file);
            history::advance(&history, &key, || digests(build, &plan, text, &bases, project))
        });

        // This is how the SDK's components ask for their images, which are bases like the built-in ones.
        let is_base = build.exclude == ["**"];
        let no_cache = !is_base && self.this_run().rebuilds;
        let afresh = no_cache || plan.has_unpinned_source || build.steps.no_cache.is_some();
        let announce = || {
            self.this_run().builds += 1;
            let changes = changes.clone().unwrap_or_default();
            self.listener.iter().for_each(|listener| listener(name, changes.clone()));
        };
        // The builder can't start from a patch, so an image that another build needs is never one.
        if let Some(patcher) = patcher.as_ref().filter(|_| !afresh && scope.outer.is_none())
            && let Some(stored) = self.patched(&key, patcher, announce)?
        {
            return Ok((origin, stored));
        }
        let has_built = Cell::new(false);
        let stored = self.make(&key, afresh, progress, |client, job| {
            let mounted = build.secrets.iter().filter(|(id, _)| plan.secrets.contains(*id));
            let secrets = BuildSecrets::read(mounted, project)?;
            announce();
            has_built.set(true);
            files.copy_to(&steps::context(job))?;
            for (index, files) in named.iter().enumerate() {
                files.copy_to(&steps::named_context(job, index))?;
            }
            steps::run(client, job, (build, &plan), &secrets, no_cache, progress)
        })?;
        if has_built.get() {
            patcher.iter().for_each(|patcher| patcher.remember(&key, &stored.image));
            if afresh {
                self.store.forget(&patched_key(&key))?;
            }
        }
        Ok((origin, stored))
    }

    /// The image of `key` as a patch. None if the builder has made it, or must.
    fn patched(
        &self,
        key: &str,
        patcher: &Patcher,
        announce: impl FnOnce(),
    ) -> Result<Option<StoredImage>> {
        let own = patched_key(key);
        let found = self.store.find(&own);
        if found.is_some() || self.cached_only || self.store.find(key).is_some() {
            return Ok(found);
        }
        let _only_maker = self.store.claim(&own, || ())?;
        let patched = patcher.patch(key).or_log("an image takes the builder").flatten();
        if let Some(stored) = &patched {
            announce();
            self.store.save(&own, stored)?;
        }
        Ok(patched)
    }
}

fn patched_key(key: &str) -> String {
    digest::of_list(["patched", key])
}

fn digests(
    build: &Build,
    plan: &BuildPlan,
    text: DockerfileText,
    bases: &BTreeMap<String, Sourced>,
    project: &Project,
) -> InputDigests {
    let mut parts = InputDigests::new();
    for (name, (_, stored)) in bases {
        parts.insert(format!("the image {name}"), stored.image.id.clone());
    }
    parts.insert(text.file.unwrap_or("its Dockerfile".into()), digest::of_list([text.text]));
    parts.insert("its target".into(), digest::of_list(&build.target));
    parts.insert("its settings".into(), format!("{:?}", build.steps));
    parts.extend(plan.secrets.iter().map(|id| (format!("the secret {id}"), String::new())));
    for (name, value) in &build.args {
        parts.insert(format!("the argument {name}"), digest::of_list([value]));
    }
    let reached = rules(build, plan).into_iter().flat_map(|rule| project.reach(&rule)).flatten();
    for file in reached.filter(|file| !file.is_folder) {
        let digest = digest::of_list([&file.hash[..], &file.mode.to_le_bytes()]);
        parts.insert(file.path.display().to_string(), digest);
    }
    parts
}
