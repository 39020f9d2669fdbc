//! The images in one home: each is made once, by whoever asks first.

mod builds;
mod references;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forkspec_context::{Project, Rule};
use forkspec_host::{Progress, digest};
use forkspec_model::environment::ImageSource;
use forkspec_model::{Annotate, Context, Logged, Problem, Result};
use forkspec_toolbox::Toolbox;
use forkspec_toolbox::disk::{self, FileLock};
use forkspec_toolbox::parts::harness;

use self::builds::BuildScope;
use crate::build::daemon::{Daemon, DockerClient};
use crate::build::layers::{Layer, LayerGraph, WrittenFiles};
use crate::build::{archive, storage};
use crate::image::{DEFAULT_PATH, Image, ImageConfig, StoredImage};
use crate::local::LocalDocker;
use crate::store::{ImageStore, JobFolder};
use crate::{packages, prune};

/// Hears of a service that is about to be built again, and of what has changed.
type Listener = Arc<dyn Fn(&str, Vec<String>) + Send + Sync>;

#[derive(Clone)]
pub struct Images {
    home: PathBuf,
    store: ImageStore,
    daemon: Arc<Daemon>,
    local: Arc<LocalDocker>,
    /// Whether an image that isn't in the cache is an error.
    cached_only: bool,
    this_run: Arc<Mutex<ThisRun>>,
    listener: Option<Listener>,
}

#[derive(Debug, Default)]
struct ThisRun {
    made: HashMap<ImageSource, MadeImage>,
    /// Whether it builds and pulls everything afresh.
    rebuilds: bool,
    /// The keys that it has built or pulled.
    fresh: HashSet<String>,
    builds: usize,
    /// The references that it takes from a registry, though the user's Docker may have them.
    pulled: HashSet<String>,
}

/// An image that this run has asked for.
#[derive(Debug, Clone)]
pub struct MadeImage {
    pub id: String,
    pub config: ImageConfig,
    /// Stands for its inputs and for this cache.
    pub origin: String,
}

/// What an image is made from, with the images of the project that it builds on.
#[derive(Debug, Clone, Default)]
pub struct ImageInputs {
    /// None for an image that isn't made from the project.
    pub rules: Vec<Rule>,
    /// The references of the images that it is, starts from or copies from.
    pub bases: Vec<String>,
}

/// An image, with what stands for its inputs.
type Sourced = (String, StoredImage);

impl Images {
    pub fn open(home: &Path, toolbox: &Toolbox) -> Result<Self> {
        let home = std::path::absolute(home).context("can't find the cache")?;
        let store = ImageStore::open(&home, toolbox)?;
        if !disk::entries(&store.folder.join("jobs")).is_empty()
            && let Some(alone) = FileLock::if_free(&store.lock_file())?
        {
            store.sweep(&alone)?;
        }
        let (daemon, local, this_run) = (Daemon::new(&store), Arc::default(), Arc::default());
        Ok(Self { home, store, daemon, local, cached_only: false, this_run, listener: None })
    }

    pub fn on_rebuild(&mut self, listener: impl Fn(&str, Vec<String>) + Send + Sync + 'static) {
        self.listener = Some(Arc::new(listener));
    }

    /// From now on, each Dockerfile is built once more without its cached layers, and each tag is
    /// pulled once more.
    pub fn rebuild(&self) {
        let mut run = self.this_run();
        if !std::mem::replace(&mut run.rebuilds, true) {
            run.fresh.clear();
        }
    }

    /// How many have been built or patched so far.
    pub fn builds(&self) -> usize {
        self.this_run().builds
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
        // One daemon makes the image and its bases.
        let _lease = self.daemon.lease()?;
        let sourced = self.source(service, source, None, project, progress);
        let (origin, StoredImage { image, .. }) =
            sourced.within(format!("service \"{service}\""))?;
        let Image { id, config } = image.clone();
        let made = MadeImage { id, config, origin: origin + &self.store.toolbox.id };
        self.this_run().made.insert(source.clone(), made);
        Ok(image)
    }

    /// What [`Self::get`] last gave for this source.
    pub fn made(&self, source: &ImageSource) -> Option<MadeImage> {
        self.this_run().made.get(source).cloned()
    }

    /// Builds and pulls nothing. A build that can't be planned yet is taken to read its whole context.
    pub fn inputs(&self, source: &ImageSource, project: &Project) -> ImageInputs {
        let mut inputs = ImageInputs::default();
        self.cached_only().add_inputs(source, None, project, &mut inputs);
        inputs.bases.sort();
        inputs.bases.dedup();
        inputs
    }

    /// The files that a build wrote on top of its bases, or removed from them.
    pub fn written(&self, id: &str, bases: &[String]) -> Result<WrittenFiles> {
        let _not_pruning = FileLock::shared(&self.store.lock_file())?;
        let cache = self.cached_only();
        let bases = bases.iter().filter_map(|name| cache.resolve(name, None, &|_| ()).ok());
        LayerGraph(&self.store).written(id, bases.map(|stored| stored.image.id))
    }

    /// The absolute paths at which two builds of one Dockerfile may differ, folders first.
    pub fn differences(&self, old: &str, new: &str) -> Result<Vec<PathBuf>> {
        let _not_pruning = FileLock::shared(&self.store.lock_file())?;
        LayerGraph(&self.store).differences(old, new)
    }

    /// An image's layers, from the bottom up. None if it can only be unpacked whole.
    pub fn layers(&self, image: &Image) -> Option<Vec<Layer>> {
        if image.id == harness::id(&self.store.toolbox) {
            return None;
        }
        LayerGraph(&self.store).separate(&image.id).or_log("an image is unpacked whole")?
    }

    /// Turns the root that the layers below this one make into the next.
    pub fn apply(&self, layer: &Layer, root: &Path) -> Result<()> {
        let _not_pruning = FileLock::shared(&self.store.lock_file())?;
        layer.apply(&self.store, root)
    }

    /// A small Debian with Bun and Chromium, and the folder to mount at its `/usr`.
    pub fn harness(&self, progress: Progress) -> Result<(Image, PathBuf)> {
        let root = harness::part().ensure(&self.store.toolbox, progress)?;
        let env = vec![("PATH".into(), DEFAULT_PATH.into())];
        let config = ImageConfig { env, ..ImageConfig::default() };
        Ok((Image { id: harness::id(&self.store.toolbox), config }, root.join("usr")))
    }

    /// Fills an empty folder with the image's root: owners, modes, xattrs and hard links too.
    pub fn unpack(&self, image: &Image, dir: &Path) -> Result<()> {
        let dir = fs::canonicalize(dir).path_context("can't open", dir)?;
        if image.id == harness::id(&self.store.toolbox) {
            return harness::unpack(&self.store.toolbox, &dir);
        }
        let _not_pruning = FileLock::shared(&self.store.lock_file())?;
        LayerGraph(&self.store).unpack(&image.id, &dir)
    }

    /// Installs what `suite/package.json` depends on into the cache, and returns the
    /// `node_modules` folder. None if there is nothing to install.
    pub fn install_packages(&self, suite: &Path, progress: Progress) -> Result<Option<PathBuf>> {
        packages::install(&self.store, suite, progress)
    }

    /// Drops what no run has used for a week, and layers of no image.
    pub fn prune(&self) -> Result<()> {
        prune::run(&self.store, &self.daemon, &self.home.join("toolbox"))
    }

    /// `outer` is the build that needs this image, if it isn't a service's own.
    fn source(
        &self,
        name: &str,
        source: &ImageSource,
        outer: Option<&BuildScope>,
        project: &Project,
        progress: Progress,
    ) -> Result<Sourced> {
        match source {
            ImageSource::Dockerfile(build) => {
                self.build(name, &BuildScope::new(build, outer)?, project, progress)
            }
            ImageSource::Registry { reference, pull } => {
                Ok((reference.clone(), self.resolve(reference, *pull, progress)?))
            }
            ImageSource::Archive { path } => {
                let (copy, hash) = project.archive(path)?;
                let key = digest::of_list([&b"archive"[..], &hash]);
                let stored = self.make(&key, false, progress, |client, job| {
                    progress(&format!("Loading {path}"));
                    archive::load(client, job, &copy, path)
                })?;
                Ok((key, stored))
            }
        }
    }

    fn this_run(&self) -> MutexGuard<'_, ThisRun> {
        self.this_run.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The image stored under `key`, or else the one whose id `make` leaves in `/job/id`. With
    /// `afresh`, only one that this run has made will do. The old one stays if that fails.
    fn make(
        &self,
        key: &str,
        afresh: bool,
        progress: Progress,
        make: impl FnOnce(&DockerClient, &JobFolder) -> Result<()>,
    ) -> Result<StoredImage> {
        let will_do = || !afresh || self.cached_only || self.this_run().fresh.contains(key);
        let find = || will_do().then(|| self.store.find(key)).flatten();
        let lease = self.daemon.lease()?;
        if let Some(stored) = find() {
            return Ok(stored);
        }
        if self.cached_only {
            return Err(Problem::new("the image is not in the cache"));
        }
        // First, or two processes might each wait for what the other has.
        let client = lease.client(progress)?;
        let waiting = || progress("Waiting for another build of the same image");
        let _only_maker = self.store.claim(key, waiting)?;
        if let Some(stored) = find() {
            return Ok(stored);
        }
        let job = self.store.job()?;
        make(&client, &job)?;
        let stored = storage::keep(&client, &job)?;
        self.store.save(key, &stored)?;
        self.this_run().fresh.insert(key.into());
        job.finish()?;
        Ok(stored)
    }
}
