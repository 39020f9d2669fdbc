//! The images in one home: each is made once, by whoever asks first.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forkspec_context::{DockerfileText, Project, Rule};
use forkspec_host::{Progress, digest};
use forkspec_model::environment::{Build, ImageSource};
use forkspec_model::{Annotate, Context, Logged, Problem, Result};
use forkspec_toolbox::Toolbox;
use forkspec_toolbox::disk::{self, FileLock};
use forkspec_toolbox::parts::harness;

use crate::build::builtin::{self, BuiltIn};
use crate::build::layers::{Layer, LayerGraph, WrittenFiles};
use crate::build::plan::{BuildPlan, PlanLookups};
use crate::build::secrets::BuildSecrets;
use crate::build::{archive, buildah, pull, steps};
use crate::dockerfile::ParsedDockerfile;
use crate::dockerfile::words::Variables;
use crate::history::{self, InputDigests};
use crate::image::{Image, ImageConfig, StoredImage};
use crate::registry::reference::ImageReference;
use crate::store::{ImageStore, JobFolder};
use crate::{packages, prune};

/// Hears of a service that is about to be built again, and of what has changed.
type Listener = Arc<dyn Fn(&str, Vec<String>) + Send + Sync>;

#[derive(Clone)]
pub struct Images {
    home: PathBuf,
    store: ImageStore,
    /// Whether an image that isn't in the cache is an error.
    cached_only: bool,
    this_run: Arc<Mutex<ThisRun>>,
    listener: Option<Listener>,
}

#[derive(Debug, Default)]
struct ThisRun {
    made: HashMap<ImageSource, MadeImage>,
    /// The keys that were built or pulled afresh, if the run is to do that.
    rebuilt: Option<HashSet<String>>,
}

/// An image that this run has asked for.
#[derive(Debug, Clone)]
pub struct MadeImage {
    pub id: String,
    /// Stands for its inputs and for this cache.
    pub origin: String,
}

/// What an image is made from.
#[derive(Debug, Clone)]
pub struct ImageInputs {
    /// None for an image that isn't made from the project.
    pub rule: Option<Rule>,
    /// The references of the images that it is, starts from or copies from.
    pub bases: Vec<String>,
}

impl Images {
    pub fn open(home: &Path, toolbox: &Toolbox) -> Result<Self> {
        let home = std::path::absolute(home).context("can't find the cache")?;
        let store = ImageStore::open(&home, toolbox)?;
        if !disk::entries(&store.folder.join("jobs")).is_empty()
            && let Some(alone) = FileLock::if_free(&store.lock_file())?
        {
            buildah::sweep(&store, &alone)?;
        }
        Ok(Self { home, store, cached_only: false, this_run: Arc::default(), listener: None })
    }

    pub fn on_rebuild(&mut self, listener: impl Fn(&str, Vec<String>) + Send + Sync + 'static) {
        self.listener = Some(Arc::new(listener));
    }

    /// From now on, each Dockerfile is built once more without its cached layers, and each tag is
    /// pulled once more.
    pub fn rebuild(&self) {
        self.this_run().rebuilt.get_or_insert_default();
    }

    /// The same images, but nothing is built or pulled.
    pub fn cached_only(&self) -> Self {
        Self { cached_only: true, ..self.clone() }
    }

    /// Builds or pulls a service's image, unless nothing that it is made from has changed.
    pub fn get(
        &self,
        service: &str,
        source: &ImageSource,
        project: &Project,
        progress: Progress,
    ) -> Result<Image> {
        let stored = match source {
            ImageSource::Dockerfile(build) => self.build(service, build, project, progress),
            ImageSource::Registry { reference, .. } => {
                self.resolve(reference, progress).map(|stored| (reference.clone(), stored))
            }
            ImageSource::Archive { path } => self.load(path, project, progress),
        };
        let (key, StoredImage { image, .. }) = stored.within(format!("service \"{service}\""))?;
        let made = MadeImage { id: image.id.clone(), origin: key + &self.store.toolbox.id };
        self.this_run().made.insert(source.clone(), made);
        Ok(image)
    }

    /// What [`Self::get`] last gave for this source.
    pub fn made(&self, source: &ImageSource) -> Option<MadeImage> {
        self.this_run().made.get(source).cloned()
    }

    /// Builds and pulls nothing. A build that can't be planned yet is taken to read its whole context.
    pub fn inputs(&self, source: &ImageSource, project: &Project) -> ImageInputs {
        let build = match source {
            ImageSource::Dockerfile(build) => build,
            ImageSource::Registry { reference, .. } => {
                return ImageInputs { rule: None, bases: vec![reference.clone()] };
            }
            ImageSource::Archive { path } => {
                return ImageInputs { rule: Some(Rule::Archive(path.clone())), bases: Vec::new() };
            }
        };
        let (cache, bases) = (self.cached_only(), RefCell::new(BTreeSet::new()));
        let image = |reference: &str| {
            bases.borrow_mut().insert(reference.to_owned());
            Ok(cache.resolve(reference, &|_| ()).unwrap_or_default())
        };
        let plan = || {
            let dockerfile = ParsedDockerfile::parse(&project.dockerfile(&build.dockerfile)?)?;
            let secrets = &secret_ids(build);
            let lookups = PlanLookups { image: &image, has_match: &|_| Ok(true), secrets };
            BuildPlan::new(&dockerfile, &build.args, build.target.as_deref(), &lookups)
        };
        let sources = plan().map_or(vec![".".into()], |plan| plan.sources);
        ImageInputs {
            rule: Some(Rule::of_build(build, sources)),
            bases: Vec::from_iter(bases.take()),
        }
    }

    /// What a reference stands for, in words that hold on every machine: a pulled image's id, or
    /// the recipe of a built-in one.
    pub fn identity(&self, reference: &str, progress: Progress) -> Result<String> {
        Ok(match BuiltIn::named(reference)? {
            Some(BuiltIn::Debian) => digest::of_list([builtin::DEBIAN_SCRIPT]),
            Some(BuiltIn::Node) => {
                digest::of_list([builtin::DEBIAN_SCRIPT, builtin::NODE_DOCKERFILE])
            }
            None => self.resolve(reference, progress)?.image.id,
        })
    }

    /// The files that a build wrote on top of its bases, or removed from them.
    pub fn written(&self, id: &str, bases: &[String]) -> Result<WrittenFiles> {
        let _not_pruning = FileLock::shared(&self.store.lock_file())?;
        let cache = self.cached_only();
        let bases = bases.iter().filter_map(|reference| cache.resolve(reference, &|_| ()).ok());
        LayerGraph::read(&self.store)?.written(id, bases.map(|stored| stored.image.id))
    }

    /// An image's layers, from the bottom up. None if it can only be unpacked whole.
    pub fn layers(&self, image: &Image) -> Option<Vec<Layer>> {
        if image.id == harness::id(&self.store.toolbox) {
            return None;
        }
        LayerGraph::read(&self.store).or_log("an image is unpacked whole")?.separate(&image.id)
    }

    /// Turns the root that the layers below this one make into the next.
    pub fn apply(&self, layer: &Layer, root: &Path) -> Result<()> {
        let _not_pruning = FileLock::shared(&self.store.lock_file())?;
        layer.apply(&self.store, root)
    }

    /// A small Debian with Bun and Chromium, and the folder to mount at its `/usr`.
    pub fn harness(&self, progress: Progress) -> Result<(Image, PathBuf)> {
        let root = harness::part().ensure(&self.store.toolbox, progress)?;
        let env = vec![("PATH".into(), builtin::PATH.into())];
        let config = ImageConfig { env, ..ImageConfig::default() };
        Ok((Image { id: harness::id(&self.store.toolbox), config }, root.join("usr")))
    }

    /// Fills an empty folder with the image's root: owners, modes, xattrs and hard links too.
    pub fn unpack(&self, image: &Image, dir: &Path) -> Result<()> {
        let dir = fs::canonicalize(dir).path_context("can't open", dir)?;
        if image.id == harness::id(&self.store.toolbox) {
            harness::unpack(&self.store.toolbox, &dir)
        } else {
            buildah::unpack(&self.store, &image.id, &dir)
        }
    }

    /// Installs what `suite/package.json` depends on into the cache, and returns the
    /// `node_modules` folder. None if there is nothing to install.
    pub fn install_packages(&self, suite: &Path, progress: Progress) -> Result<Option<PathBuf>> {
        packages::install(&self.store, suite, progress)
    }

    /// Drops what no run has used for a week, and layers of no image.
    pub fn prune(&self) -> Result<()> {
        prune::run(&self.store, &self.home.join("toolbox"))
    }

    fn build(
        &self,
        service: &str,
        build: &Build,
        project: &Project,
        progress: Progress,
    ) -> Result<(String, StoredImage)> {
        let text = project.dockerfile(&build.dockerfile)?;
        let dockerfile = ParsedDockerfile::parse(&text)?;
        let context = project.build_context(build)?;
        let bases = RefCell::new(InputDigests::new());
        let image = |reference: &str| {
            let stored = self.resolve(reference, progress)?;
            bases.borrow_mut().insert(format!("the image {reference}"), stored.image.id.clone());
            Ok(stored)
        };
        let lookups = PlanLookups {
            image: &image,
            has_match: &|source| context.has_match(source),
            secrets: &secret_ids(build),
        };
        let plan = BuildPlan::new(&dockerfile, &build.args, build.target.as_deref(), &lookups)?;
        let files = context.select(&plan.sources)?;

        let content = files.digest();
        let args = build.args.iter().flat_map(|(name, value)| [name.as_str(), value]);
        let key = digest::of_list(["build", &plan.text, &content].into_iter().chain(args));
        let name =
            digest::of_list([project.root().as_os_str().as_encoded_bytes(), service.as_bytes()]);
        let history = self.store.folder.join(history::FOLDER).join(name);
        let changes = history::advance(&history, &key, || {
            let mut parts = bases.take();
            let file = text.file.unwrap_or("its Dockerfile".into());
            parts.insert(file, digest::of_list([text.text]));
            parts.insert("its target".into(), digest::of_list(&build.target));
            parts.extend(plan.secrets.iter().map(|id| (format!("the secret {id}"), String::new())));
            for (name, value) in &build.args {
                parts.insert(format!("the argument {name}"), digest::of_list([value]));
            }
            let reached = project.reach(&Rule::of_build(build, plan.sources.clone()));
            for file in reached.into_iter().flatten().filter(|file| !file.is_folder) {
                let digest = digest::of_list([&file.hash[..], &file.mode.to_le_bytes()]);
                parts.insert(file.path.display().to_string(), digest);
            }
            parts
        });

        // This is how the SDK's components ask for their images, which are bases like the built-in ones.
        let is_base = build.exclude == ["**"];
        let afresh = !is_base && self.this_run().rebuilt.is_some();
        let stored = self.make(&key, afresh, progress, |job| {
            let mounted = build.secrets.iter().filter(|(id, _)| plan.secrets.contains(*id));
            let secrets = BuildSecrets::read(mounted, project)?;
            self.listener.iter().for_each(|listener| listener(service, changes.clone()));
            files.copy_to(&job.path.join("context"))?;
            steps::run(job, &plan, &build.args, &secrets, afresh, progress)
        })?;
        Ok((key, stored))
    }

    fn load(
        &self,
        path: &str,
        project: &Project,
        progress: Progress,
    ) -> Result<(String, StoredImage)> {
        let (copy, hash) = project.archive(path)?;
        let key = digest::of_list([&b"archive"[..], &hash]);
        let stored = self.make(&key, false, progress, |job| {
            progress(&format!("Loading {path}"));
            archive::load(job, &copy, path)
        })?;
        Ok((key, stored))
    }

    fn this_run(&self) -> MutexGuard<'_, ThisRun> {
        self.this_run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn resolve(&self, reference: &str, progress: Progress) -> Result<StoredImage> {
        match BuiltIn::named(reference)? {
            Some(BuiltIn::Debian) => {
                let key = digest::of_list([builtin::DEBIAN_SCRIPT, &self.store.toolbox.id]);
                self.make(&key, false, progress, |job| {
                    progress("Making forkspec/debian");
                    builtin::import_debian(job)
                })
            }
            Some(BuiltIn::Node) => self.node(progress).within(reference),
            None => {
                let parsed = ImageReference::parse(reference)?;
                let is_tag = !parsed.version.starts_with('@');
                let afresh = is_tag && !self.cached_only && self.this_run().rebuilt.is_some();
                let key = digest::of_list(["pull", &parsed.to_string()]);
                self.make(&key, afresh, progress, |job| {
                    progress(&format!("Pulling {reference}"));
                    pull::run(job, &parsed, reference, progress)
                })
            }
        }
    }

    fn node(&self, progress: Progress) -> Result<StoredImage> {
        let source = DockerfileText { file: None, text: builtin::NODE_DOCKERFILE.into() };
        let args = Variables::new();
        let lookups = PlanLookups {
            image: &|name| self.resolve(name, progress),
            has_match: &|_| Ok(true),
            secrets: &[],
        };
        let plan = BuildPlan::new(&ParsedDockerfile::parse(&source)?, &args, None, &lookups)?;
        self.make(&digest::of_list(["node", &plan.text]), false, progress, |job| {
            progress("Making forkspec/node");
            builtin::gather_node(job, progress)?;
            steps::run(job, &plan, &args, &BuildSecrets::none(), false, progress)
        })
    }

    /// The image stored under `key`, or else the one whose id `make` leaves in `/job/id`. With
    /// `afresh`, only one that this run has made will do. The old one stays if that fails.
    fn make(
        &self,
        key: &str,
        afresh: bool,
        progress: Progress,
        make: impl FnOnce(&JobFolder) -> Result<()>,
    ) -> Result<StoredImage> {
        let is_fresh = || self.this_run().rebuilt.as_ref().is_some_and(|keys| keys.contains(key));
        let find = || (!afresh || is_fresh()).then(|| self.store.find(key)).flatten();
        let _not_pruning = FileLock::shared(&self.store.lock_file())?;
        if let Some(stored) = find() {
            return Ok(stored);
        }
        if self.cached_only {
            return Err(Problem::new("the image is not in the cache"));
        }
        let waiting = || progress("Waiting for another build of the same image");
        let _only_maker = self.store.claim(key, waiting)?;
        if let Some(stored) = find() {
            return Ok(stored);
        }
        let job = self.store.job()?;
        make(&job)?;
        let stored = buildah::keep(&job, key)?;
        self.store.save(key, &stored)?;
        self.this_run().rebuilt.as_mut().map(|keys| keys.insert(key.into()));
        job.finish()?;
        Ok(stored)
    }
}

fn secret_ids(build: &Build) -> Vec<&str> {
    build.secrets.keys().map(String::as_str).collect()
}
