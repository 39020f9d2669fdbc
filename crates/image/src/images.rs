//! The images in one home: each is made once, by whoever asks first.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forkspec_context::{DockerfileText, Project, Rule};
use forkspec_model::environment::{Build, ImageSource};
use forkspec_model::{Context, Logged, Problem, Result};

use crate::buildah::{Buildah, Job};
use crate::builtin::{self, BuiltIn};
use crate::disk::{self, Lock};
use crate::dockerfile::Dockerfile;
use crate::history::{History, Parts};
use crate::layers::{Layer, Layers, Written};
use crate::plan::{Lookups, Plan};
use crate::records::{Image, ImageConfig, Record, Records};
use crate::reference::Reference;
use crate::secrets::Secrets;
use crate::toolbox::harness;
use crate::words::Variables;
use crate::{Progress, Toolbox, archive, build, packages, prune, registry};

/// The version of everything stored under `images/`.
const FORMAT: &str = "1";

/// Hears of a service that is about to be built again, and of what has changed.
type Listener = Arc<dyn Fn(&str, Vec<String>) + Send + Sync>;

#[derive(Clone)]
pub struct Images {
    home: PathBuf,
    buildah: Buildah,
    records: Records,
    /// Whether an image that isn't in the cache is an error.
    cached_only: bool,
    this_run: Arc<Mutex<ThisRun>>,
    listener: Option<Listener>,
}

#[derive(Debug, Default)]
struct ThisRun {
    made: HashMap<ImageSource, Made>,
    /// The keys that were built or pulled afresh, if the run is to do that.
    rebuilt: Option<HashSet<String>>,
}

/// An image that this run has asked for.
#[derive(Debug, Clone)]
pub struct Made {
    pub id: String,
    /// Stands for its inputs and for this cache.
    pub origin: String,
}

/// What an image is made from.
#[derive(Debug, Clone)]
pub struct Inputs {
    /// None for an image that isn't made from the project.
    pub rule: Option<Rule>,
    /// The references of the images that it is, starts from or copies from.
    pub bases: Vec<String>,
}

impl Images {
    pub fn open(home: &Path, toolbox: &Toolbox) -> Result<Self> {
        let home = std::path::absolute(home).context("can't find the cache")?;
        let all = home.join("images");
        disk::make_private_dir(&all)?;
        let folder = all.join(FORMAT);
        disk::make_dir(&folder.join("locks"))?;
        Ok(Self {
            home,
            records: Records(folder.join("records")),
            buildah: Buildah::open(folder, toolbox)?,
            cached_only: false,
            this_run: Arc::default(),
            listener: None,
        })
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
        let record = match source {
            ImageSource::Dockerfile(build) => self.build(service, build, project, progress),
            ImageSource::Registry { reference } => {
                self.resolve(reference, progress).map(|record| (reference.clone(), record))
            }
            ImageSource::Archive { path } => self.load(path, project, progress),
        };
        let (key, Record { image, .. }) =
            record.map_err(|problem| problem.within(format!("service \"{service}\"")))?;
        let made = Made { id: image.id.clone(), origin: key + self.buildah.toolbox.id() };
        self.this_run().made.insert(source.clone(), made);
        Ok(image)
    }

    /// What [`Self::get`] last gave for this source.
    pub fn made(&self, source: &ImageSource) -> Option<Made> {
        self.this_run().made.get(source).cloned()
    }

    /// Builds and pulls nothing. A build that can't be planned yet is taken to read its whole context.
    pub fn inputs(&self, source: &ImageSource, project: &Project) -> Inputs {
        let build = match source {
            ImageSource::Dockerfile(build) => build,
            ImageSource::Registry { reference } => {
                return Inputs { rule: None, bases: vec![reference.clone()] };
            }
            ImageSource::Archive { path } => {
                return Inputs { rule: Some(Rule::Archive(path.clone())), bases: Vec::new() };
            }
        };
        let (cache, bases) = (self.cached_only(), RefCell::new(BTreeSet::new()));
        let image = |reference: &str| {
            bases.borrow_mut().insert(reference.to_owned());
            Ok(cache.resolve(reference, &|_| ()).unwrap_or_default())
        };
        let plan = || {
            let dockerfile = Dockerfile::parse(&project.dockerfile(&build.dockerfile)?)?;
            let secrets = &secret_ids(build);
            let lookups = Lookups { image: &image, has_match: &|_| Ok(true), secrets };
            Plan::new(&dockerfile, &build.args, build.target.as_deref(), &lookups)
        };
        let sources = plan().map_or(vec![".".into()], |plan| plan.sources);
        Inputs { rule: Some(Rule::of_build(build, sources)), bases: Vec::from_iter(bases.take()) }
    }

    /// What a reference stands for, in words that hold on every machine: a pulled image's id, or
    /// the recipe of a built-in one.
    pub fn identity(&self, reference: &str, progress: Progress) -> Result<String> {
        Ok(match BuiltIn::named(reference)? {
            Some(BuiltIn::Debian) => disk::digest([builtin::DEBIAN_SCRIPT]),
            Some(BuiltIn::Node) => disk::digest([builtin::DEBIAN_SCRIPT, builtin::NODE_DOCKERFILE]),
            None => self.resolve(reference, progress)?.image.id,
        })
    }

    /// The files that a build wrote on top of its bases, or removed from them.
    pub fn written(&self, id: &str, bases: &[String]) -> Result<Written> {
        let _not_pruning = Lock::shared(&self.buildah.lock_file())?;
        let cache = self.cached_only();
        let bases = bases.iter().filter_map(|reference| cache.resolve(reference, &|_| ()).ok());
        Layers::read(&self.buildah)?.written(id, bases.map(|record| record.image.id))
    }

    /// An image's layers, from the bottom up. None if it can only be unpacked whole.
    pub fn layers(&self, image: &Image) -> Option<Vec<Layer>> {
        if image.id == harness::id(&self.buildah.toolbox) {
            return None;
        }
        Layers::read(&self.buildah).or_log("an image is unpacked whole")?.separate(&image.id)
    }

    /// Turns the root that the layers below this one make into the next.
    pub fn apply(&self, layer: &Layer, root: &Path) -> Result<()> {
        let _not_pruning = Lock::shared(&self.buildah.lock_file())?;
        layer.apply(&self.buildah, root)
    }

    /// A small Debian with Bun and Chromium, and the folder to mount at its `/usr`.
    pub fn harness(&self, progress: Progress) -> Result<(Image, PathBuf)> {
        harness::part().ensure(&self.buildah.toolbox, progress)?;
        let env = vec![("PATH".into(), builtin::PATH.into())];
        let config = ImageConfig { env, ..ImageConfig::default() };
        let toolbox = &self.buildah.toolbox;
        Ok((Image { id: harness::id(toolbox), config }, harness::usr(toolbox)))
    }

    /// Fills an empty folder with the image's root: owners, modes, xattrs and hard links too.
    pub fn unpack(&self, image: &Image, dir: &Path) -> Result<()> {
        let dir = fs::canonicalize(dir).with_context(|| format!("can't open {}", dir.display()))?;
        if image.id == harness::id(&self.buildah.toolbox) {
            harness::unpack(&self.buildah.toolbox, &dir)
        } else {
            self.buildah.unpack(&image.id, &dir)
        }
    }

    /// Installs what `manifest_dir/package.json` depends on into the cache, and returns the
    /// `node_modules` folder. None if there is nothing to install.
    pub fn install_packages(
        &self,
        manifest_dir: &Path,
        progress: Progress,
    ) -> Result<Option<PathBuf>> {
        packages::install(&self.buildah, manifest_dir, progress)
    }

    /// Drops what no run has used for a week, and layers of no image. Returns the bytes freed.
    pub fn prune(&self) -> Result<u64> {
        prune::run(&self.buildah, &self.records, &self.home.join("toolbox"))
    }

    fn build(
        &self,
        service: &str,
        build: &Build,
        project: &Project,
        progress: Progress,
    ) -> Result<(String, Record)> {
        let text = project.dockerfile(&build.dockerfile)?;
        let dockerfile = Dockerfile::parse(&text)?;
        let context = project.build_context(build)?;
        let bases = RefCell::new(Parts::new());
        let image = |reference: &str| {
            let record = self.resolve(reference, progress)?;
            bases.borrow_mut().insert(format!("the image {reference}"), record.image.id.clone());
            Ok(record)
        };
        let lookups = Lookups {
            image: &image,
            has_match: &|source| context.has_match(source),
            secrets: &secret_ids(build),
        };
        let plan = Plan::new(&dockerfile, &build.args, build.target.as_deref(), &lookups)?;
        let files = context.select(&plan.sources)?;

        let digest = files.digest();
        let args = build.args.iter().flat_map(|(name, value)| [name.as_str(), value]);
        let key = disk::digest(["build", &plan.text, &digest].into_iter().chain(args));
        let changes = History::of(&self.buildah.folder, project, service).advance(&key, || {
            let mut parts = bases.take();
            parts.insert(text.file.unwrap_or("its Dockerfile".into()), disk::digest([text.text]));
            parts.insert("its target".into(), disk::digest(&build.target));
            parts.extend(plan.secrets.iter().map(|id| (format!("the secret {id}"), String::new())));
            let args = build.args.iter();
            parts.extend(
                args.map(|(name, value)| (format!("the argument {name}"), disk::digest([value]))),
            );
            let reached = project.reach(&Rule::of_build(build, plan.sources.clone()));
            for file in reached.into_iter().flatten().filter(|file| !file.is_folder) {
                let digest = disk::digest([&file.hash[..], &file.mode.to_le_bytes()]);
                parts.insert(file.path.display().to_string(), digest);
            }
            parts
        });

        // This is how the SDK's components ask for their images, which are bases like the built-in ones.
        let is_base = build.exclude == ["**"];
        let afresh = !is_base && self.this_run().rebuilt.is_some();
        let record = self.make(&key, afresh, progress, |job| {
            let mounted = build.secrets.iter().filter(|(id, _)| plan.secrets.contains(*id));
            let secrets = Secrets::read(mounted, project)?;
            self.listener.iter().for_each(|listener| listener(service, changes.clone()));
            files.copy_to(&job.folder.join("context"))?;
            build::run(&self.buildah, job, &plan, &build.args, &secrets, afresh, progress)
        })?;
        Ok((key, record))
    }

    fn load(&self, path: &str, project: &Project, progress: Progress) -> Result<(String, Record)> {
        let (copy, hash) = project.archive(path)?;
        let key = disk::digest([&b"archive"[..], &hash]);
        let record = self.once(&key, progress, |job| {
            progress(&format!("Loading {path}"));
            archive::load(&self.buildah, job, &copy, path)
        })?;
        Ok((key, record))
    }

    fn this_run(&self) -> MutexGuard<'_, ThisRun> {
        self.this_run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn resolve(&self, reference: &str, progress: Progress) -> Result<Record> {
        match BuiltIn::named(reference)? {
            Some(BuiltIn::Debian) => self.once(
                &disk::digest([builtin::DEBIAN_SCRIPT, self.buildah.toolbox.id()]),
                progress,
                |job| {
                    progress("Making forkspec/debian");
                    builtin::import_debian(&self.buildah, job)
                },
            ),
            Some(BuiltIn::Node) => self.node(progress).map_err(|problem| problem.within(reference)),
            None => {
                let parsed = Reference::parse(reference)?;
                let is_tag = !parsed.version.starts_with('@');
                let afresh = is_tag && !self.cached_only && self.this_run().rebuilt.is_some();
                self.make(&disk::digest(["pull", &parsed.to_string()]), afresh, progress, |job| {
                    progress(&format!("Pulling {reference}"));
                    registry::pull(&self.buildah, job, &parsed, reference, progress)
                })
            }
        }
    }

    fn node(&self, progress: Progress) -> Result<Record> {
        let source = DockerfileText { file: None, text: builtin::NODE_DOCKERFILE.into() };
        let args = Variables::new();
        let lookups = Lookups {
            image: &|name| self.resolve(name, progress),
            has_match: &|_| Ok(true),
            secrets: &[],
        };
        let plan = Plan::new(&Dockerfile::parse(&source)?, &args, None, &lookups)?;
        self.once(&disk::digest(["node", &plan.text]), progress, |job| {
            progress("Making forkspec/node");
            builtin::gather_node(&self.buildah.toolbox, job, progress)?;
            build::run(&self.buildah, job, &plan, &args, &Secrets::none(), false, progress)
        })
    }

    /// The image recorded under `key`, or else the one whose id `make` leaves in `/job/id`.
    fn once(
        &self,
        key: &str,
        progress: Progress,
        make: impl FnOnce(&Job) -> Result<()>,
    ) -> Result<Record> {
        self.make(key, false, progress, make)
    }

    /// With `afresh`, only a record that this run has made will do. The old one stays if that fails.
    fn make(
        &self,
        key: &str,
        afresh: bool,
        progress: Progress,
        make: impl FnOnce(&Job) -> Result<()>,
    ) -> Result<Record> {
        let is_fresh = || self.this_run().rebuilt.as_ref().is_some_and(|keys| keys.contains(key));
        let find = || (!afresh || is_fresh()).then(|| self.records.find(key)).flatten();
        let _not_pruning = Lock::shared(&self.buildah.lock_file())?;
        if let Some(record) = find() {
            return Ok(record);
        }
        if self.cached_only {
            return Err(Problem::new("the image is not in the cache"));
        }
        let waiting = || progress("Waiting for another build of the same image");
        let _only_maker = Lock::exclusive(&self.buildah.folder.join("locks").join(key), waiting)?;
        if let Some(record) = find() {
            return Ok(record);
        }
        let job = self.buildah.job()?;
        make(&job)?;
        let record = self.buildah.keep(&job, key)?;
        self.records.save(key, &record)?;
        self.this_run().rebuilt.as_mut().map(|keys| keys.insert(key.into()));
        job.finish()?;
        Ok(record)
    }
}

fn secret_ids(build: &Build) -> Vec<&str> {
    build.secrets.keys().map(String::as_str).collect()
}
