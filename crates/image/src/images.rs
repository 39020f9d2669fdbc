//! The images in one home: each is made once, by whoever asks first.

use std::fs;
use std::path::{Path, PathBuf};

use forkspec_context::{DockerfileText, Project};
use forkspec_model::environment::{Build, ImageSource};
use forkspec_model::{Context, Result};

use crate::buildah::{Buildah, Job};
use crate::builtin::{self, BuiltIn};
use crate::disk::{self, Lock};
use crate::dockerfile::Dockerfile;
use crate::plan::{Lookups, Plan};
use crate::records::{Image, Record, Records};
use crate::reference::Reference;
use crate::words::Variables;
use crate::{Progress, Toolbox, build, harness, packages, prune, registry};

/// The version of everything stored under `images/`.
const FORMAT: &str = "1";

#[derive(Debug, Clone)]
pub struct Images {
    home: PathBuf,
    buildah: Buildah,
    records: Records,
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
        })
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
            ImageSource::Dockerfile(build) => self.build(build, project, progress),
            ImageSource::Registry { reference } => self.resolve(reference, progress),
        };
        Ok(record.map_err(|problem| problem.within(format!("service \"{service}\"")))?.image)
    }

    /// A small Debian with Bun at `/usr/local/bin/bun`, and Chromium.
    pub fn harness(&self, progress: Progress) -> Result<Image> {
        harness::ensure(&self.buildah.toolbox, progress)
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

    fn build(&self, build: &Build, project: &Project, progress: Progress) -> Result<Record> {
        let dockerfile = Dockerfile::parse(&project.dockerfile(&build.dockerfile)?)?;
        let context = project.build_context(build)?;
        let lookups = Lookups {
            image: &|reference| self.resolve(reference, progress),
            has_match: &|source| context.has_match(source),
        };
        let plan = Plan::new(&dockerfile, &build.args, build.target.as_deref(), &lookups)?;
        let files = context.select(&plan.sources)?;

        let digest = files.digest();
        let args = build.args.iter().flat_map(|(name, value)| [name.as_str(), value]);
        let key = disk::digest(["build", &plan.text, &digest].into_iter().chain(args));
        self.once(&key, progress, |job| {
            files.copy_to(&job.folder.join("context"))?;
            build::run(&self.buildah, job, &plan, &build.args, progress)
        })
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
                self.once(&disk::digest(["pull", &parsed.to_string()]), progress, |job| {
                    progress(&format!("Pulling {reference}"));
                    registry::pull(&self.buildah, job, &parsed, reference, progress)
                })
            }
        }
    }

    fn node(&self, progress: Progress) -> Result<Record> {
        let source = DockerfileText { file: None, text: builtin::NODE_DOCKERFILE.into() };
        let args = Variables::new();
        let lookups =
            Lookups { image: &|name| self.resolve(name, progress), has_match: &|_| Ok(true) };
        let plan = Plan::new(&Dockerfile::parse(&source)?, &args, None, &lookups)?;
        self.once(&disk::digest(["node", &plan.text]), progress, |job| {
            progress("Making forkspec/node");
            let npm = fs::read(self.buildah.toolbox.folder().join("npm.tgz"))
                .context("can't read npm")?;
            disk::write(&job.folder.join("context/npm.tgz"), npm, 0o644)?;
            build::run(&self.buildah, job, &plan, &args, progress)
        })
    }

    /// The image recorded under `key`, or else the one whose id `make` leaves in `/job/id`.
    fn once(
        &self,
        key: &str,
        progress: Progress,
        make: impl FnOnce(&Job) -> Result<()>,
    ) -> Result<Record> {
        let _not_pruning = Lock::shared(&self.buildah.lock_file())?;
        if let Some(record) = self.records.find(key) {
            return Ok(record);
        }
        let waiting = || progress("Waiting for another build of the same image");
        let _only_maker = Lock::exclusive(&self.buildah.folder.join("locks").join(key), waiting)?;
        if let Some(record) = self.records.find(key) {
            return Ok(record);
        }
        let job = self.buildah.job()?;
        make(&job)?;
        let record = self.buildah.keep(&job, key)?;
        self.records.save(key, &record)?;
        job.finish()?;
        Ok(record)
    }
}
