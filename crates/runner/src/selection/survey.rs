//! Takes stock of all that an environment is made from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use forkspec_context::{Reached, Rule};
use forkspec_coverage::Script;
use forkspec_image::{Images, Inputs, Written};
use forkspec_model::environment::{Environment, Service};
use forkspec_model::fake::Fake;
use forkspec_model::{Logged, Result};
use forkspec_select::{
    Blobs, Digest, Entry, Given, Image, Registry, Started, Table, World, files_of, is_by_product,
    output_key,
};

use crate::blueprint::Blueprint;
use crate::run::Loaded;

/// The files in the suite's folder that say which packages it gets.
const MANIFESTS: [&str; 7] = [
    "package.json",
    "bun.lock",
    "bun.lockb",
    "package-lock.json",
    "yarn.lock",
    "pnpm-lock.yaml",
    "bunfig.toml",
];
const PACKAGE_LISTS: [&str; 2] = ["var/lib/dpkg/status", "lib/apk/db/installed"];

pub struct Survey {
    pub world: World,
    /// The world's tables.
    pub blobs: Blobs,
    /// The files in the world, by name.
    pub paths: BTreeSet<String>,
}

/// Answers for the images of a run.
pub struct Catalogue<'a> {
    loaded: &'a Loaded,
    images: Images,
    /// The root of each service's image, once they are built.
    roots: OnceLock<HashMap<String, PathBuf>>,
}

impl Survey {
    /// Without a blueprint, nothing is known of the images.
    pub fn take(catalogue: &Catalogue, blueprint: Option<&Blueprint>) -> Result<Self> {
        let loaded = catalogue.loaded;
        let (project, environment) = (&loaded.workshop.project, &loaded.environment);
        if let Some(Blueprint { services, .. }) = blueprint {
            let roots = services.iter().map(|it| (it.name().into(), it.plan.image.clone()));
            catalogue.roots.get_or_init(|| roots.collect());
        }
        let world = World { settings: settings(loaded), ..World::default() };
        let mut survey = Self { world, blobs: Blobs::default(), paths: BTreeSet::new() };

        let manifests = MANIFESTS.iter().map(|name| Path::new(project.suite()).join(name));
        let replays = environment.fakes.iter().filter_map(|fake| fake.replay.as_ref());
        let fixed = manifests.chain(replays.map(|replay| PathBuf::from(&replay.cassette)));
        let mut fixed: Vec<_> = fixed.flat_map(|path| project.reach_file(&path)).collect();

        // Services with the same image share one build.
        let mut builds = HashMap::new();
        for service in &environment.services {
            if !builds.contains_key(&service.image) {
                let inputs = catalogue.images.inputs(&service.image, project);
                fixed.extend(inputs.rule.iter().flat_map(|rule| project.recipe(rule)));
                let built = inputs.rule.as_ref().map(|rule| project.reach(rule)).transpose()?;
                let built = survey.table(built.unwrap_or_default());
                let image = blueprint.and_then(|blueprint| {
                    catalogue.image(
                        service,
                        &inputs,
                        blueprint,
                        !built.is_empty(),
                        &mut survey.blobs,
                    )
                });
                builds.insert(&service.image, (built, image));
            }
            let (built, image) = builds[&service.image].clone();
            let mounted = volumes(service, environment).map(|rule| project.reach(&rule));
            let mounted = survey.table(mounted.collect::<Result<Vec<_>>>()?.concat());
            survey.world.services.insert(service.name.clone(), Given { built, mounted, image });
        }
        survey.world.fixed = survey.table(fixed);
        Ok(survey)
    }

    fn table(&mut self, reached: Vec<Reached>) -> Table {
        let files = reached.iter().filter(|file| !file.is_folder);
        self.paths.extend(files.map(|file| file.path.to_string_lossy().into_owned()));
        Table::new(&files_of(reached), &mut self.blobs)
    }
}

impl<'a> Catalogue<'a> {
    pub fn new(loaded: &'a Loaded, may_pull: bool) -> Self {
        let images = &loaded.workshop.machine.images;
        let images = if may_pull { images.clone() } else { images.cached_only() };
        Self { loaded, images, roots: OnceLock::new() }
    }

    pub fn started(&self, service: &Service) -> Started {
        let Inputs { rule, bases } =
            self.images.inputs(&service.image, &self.loaded.workshop.project);
        let rules = rule.into_iter().chain(volumes(service, &self.loaded.environment)).collect();
        Started { name: service.name.clone(), rules, bases }
    }

    fn image(
        &self,
        service: &Service,
        inputs: &Inputs,
        blueprint: &Blueprint,
        has_files: bool,
        blobs: &mut Blobs,
    ) -> Option<Image> {
        let made = self.images.made(&service.image)?;
        let root = &blueprint.services.iter().find(|it| it.name() == service.name)?.plan.image;
        let is_covered = self.loaded.environment.services.iter().any(|it| !it.coverage.is_empty());
        let written = (is_covered && has_files).then(|| self.written(service)).flatten();
        let outputs = written.map(|written| {
            let files = written.iter().map(|(path, file)| (as_path(path), file));
            let files = files.filter(|(path, _)| !is_by_product(path)).map(|(path, file)| {
                let (user, group) = (u64::from(file.owner.0), u64::from(file.owner.1));
                let mode = u64::from(file.mode & !0o020) | user << 16 | group << 40;
                (output_key(path), Entry { content: Digest::from_sha256(file.hash), mode })
            });
            Table::new(&files.collect(), blobs)
        });
        Some(Image {
            bases: self.bases(&inputs.bases).unwrap_or(Digest::of(&made.id)),
            packages: packages(root),
            origin: Digest::of(&made.origin),
            id: Digest::of(&made.id),
            outputs,
        })
    }

    /// Without this, any rebuild selects every test.
    fn written(&self, service: &Service) -> Option<Written> {
        let bases = self.images.inputs(&service.image, &self.loaded.workshop.project).bases;
        self.images.written(&self.images.made(&service.image)?.id, &bases).ok()
    }
}

impl Registry for Catalogue<'_> {
    fn bases(&self, references: &[String]) -> Option<Digest> {
        let identity = |reference: &String| {
            self.images.identity(reference, &|_| ()).or_log("an image counts as changed")
        };
        Some(Digest::of_value(&references.iter().map(identity).collect::<Option<Vec<_>>>()?))
    }

    fn script(&self, service: &str, path: &Path) -> Option<Script> {
        let (workshop, root) = (&self.loaded.workshop, self.roots.get()?.get(service)?);
        workshop.coverage.built_script(root, path, &workshop.project)
    }

    fn output(&self, service: &str, key: &[u8]) -> Option<PathBuf> {
        let service = self.loaded.environment.services.iter().find(|it| it.name == service)?;
        let written = self.written(service)?;
        written
            .keys()
            .map(|path| as_path(path))
            .find(|path| output_key(path) == key)
            .map(Into::into)
    }
}

/// A shared volume's source reaches every service that names the volume.
fn volumes<'a>(service: &'a Service, environment: &'a Environment) -> impl Iterator<Item = Rule> {
    let others = environment.services.iter().flat_map(|other| &other.volumes).filter(|other| {
        other.name.is_some() && service.volumes.iter().any(|own| own.name == other.name)
    });
    service
        .volumes
        .iter()
        .chain(others)
        .filter_map(|volume| volume.source.clone())
        .map(Rule::Volume)
}

/// Where something is defined makes no difference to it.
fn settings(loaded: &Loaded) -> BTreeMap<String, Digest> {
    let Loaded { environment, harness, source, .. } = loaded;
    let program = (env!("CARGO_PKG_VERSION"), crate::harness::sdk_digest());
    let mut settings = BTreeMap::from([
        ("the version of forkspec".into(), Digest::of_value(&program)),
        ("the version of the browser or its system".into(), packages(&harness.plan.image)),
        ("a variable that --env gives".into(), Digest::of_value(&source.env)),
    ]);
    for service in &environment.services {
        let digest = Digest::of_value(&Service { location: None, ..service.clone() });
        settings.insert(format!("the definition of service {:?}", service.name), digest);
    }
    let order: Vec<_> = environment.services.iter().map(|service| &service.name).collect();
    let fakes = environment.fakes.iter().map(|fake| Fake { location: None, ..fake.clone() });
    let rest = Environment { services: Vec::new(), fakes: fakes.collect(), ..environment.clone() };
    settings.insert("the definition of the environment".into(), Digest::of_value(&(rest, order)));
    settings
}

fn packages(root: &Path) -> Digest {
    let lists = PACKAGE_LISTS.iter().filter_map(|list| root.join(list).canonicalize().ok());
    // A symlink in an image may lead out of it.
    let lists = lists.filter(|list| list.starts_with(root) && list.is_file());
    Digest::of_value(&lists.map(|list| fs::read(list).ok().map(Digest::of)).collect::<Vec<_>>())
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
