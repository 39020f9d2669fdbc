//! Takes stock of the files and images that the services get.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use forkspec_context::{Reached, Rule};
use forkspec_coverage::{Artifact, Script};
use forkspec_image::{ImageInputs, Images, PACKAGE_FILES, WrittenFiles};
use forkspec_model::environment::{Environment, Service};
use forkspec_model::{Logged, Result};
use forkspec_observe::without_version;
use regex::bytes::Regex;

use super::hashed;
use super::libraries;
use super::suite::SuiteView;
use crate::baseline::Started;
use crate::blobs::Blobs;
use crate::digest::Digest;
use crate::finder::FileFinder;
use crate::hashed::HashedNames;
use crate::present::Registry;
use crate::table::{FileFacts, Files, Table};
use crate::world::{Given, Image, World, files_of, is_by_product};

const PACKAGE_LISTS: [&str; 2] = ["var/lib/dpkg/status", "lib/apk/db/installed"];

pub struct Survey {
    pub world: World,
    /// The world's tables.
    pub blobs: Blobs,
    /// The files in the world, by name.
    pub paths: BTreeSet<String>,
    pub finder: FileFinder,
}

/// Answers for the images of a run.
pub struct ImageCatalogue<'a> {
    suite: SuiteView<'a>,
    images: Images,
    /// The root of each service's image, if they are built.
    roots: HashMap<String, PathBuf>,
    /// For each service that was asked about, the paths that its build wrote, by their keys.
    outputs: Mutex<HashMap<String, HashMap<Vec<u8>, PathBuf>>>,
    hashed: OnceLock<HashedNames>,
}

impl Survey {
    pub fn take(catalogue: &ImageCatalogue, settings: BTreeMap<String, Digest>) -> Result<Self> {
        let SuiteView { project, environment, .. } = catalogue.suite;
        let world = World { settings, ..World::default() };
        let (blobs, paths, finder) = Default::default();
        let mut survey = Self { world, blobs, paths, finder };

        let manifests = ["package.json"]
            .iter()
            .chain(&PACKAGE_FILES)
            .map(|name| Path::new(project.suite()).join(name));
        let replays = environment.fakes.iter().filter_map(|fake| fake.replay.as_ref());
        let fixed = manifests.chain(replays.map(|replay| PathBuf::from(&replay.cassette)));
        let mut fixed: Vec<_> = fixed.flat_map(|path| project.reach_file(&path)).collect();

        // Services with the same image share one build.
        let mut builds = HashMap::new();
        for service in &environment.services {
            if !builds.contains_key(&service.image) {
                let inputs = catalogue.images.inputs(&service.image, project);
                fixed.extend(inputs.rules.iter().flat_map(|rule| project.recipe(rule)));
                let built = inputs.rules.iter().map(|rule| project.reach(rule));
                let built = survey.table(built.collect::<Result<Vec<_>>>()?.concat());
                let image = catalogue.image(service, &inputs, !built.is_empty(), &mut survey);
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
        let files = files_of(reached);
        self.finder.add_sources(&files);
        Table::new(&files, &mut self.blobs)
    }
}

impl<'a> ImageCatalogue<'a> {
    /// Without `roots` nothing is built, and then nothing is pulled either.
    pub fn new(suite: SuiteView<'a>, roots: Option<HashMap<String, PathBuf>>) -> Self {
        let images =
            if roots.is_some() { suite.images.clone() } else { suite.images.cached_only() };
        let (outputs, hashed) = Default::default();
        Self { suite, images, roots: roots.unwrap_or_default(), outputs, hashed }
    }

    pub fn started(&self, service: &Service) -> Started {
        let ImageInputs { rules, bases } = self.images.inputs(&service.image, self.suite.project);
        let rules = rules.into_iter().chain(volumes(service, self.suite.environment)).collect();
        Started { name: service.name.clone(), rules, bases }
    }

    fn image(
        &self,
        service: &Service,
        inputs: &ImageInputs,
        has_files: bool,
        survey: &mut Survey,
    ) -> Option<Image> {
        let (root, made) = (self.roots.get(&service.name)?, self.images.made(&service.image)?);
        let written = has_files.then(|| self.written(service)).flatten();
        let outputs = written.map(|written| {
            let files = written.iter().map(|(path, file)| (as_path(path), file));
            let files = files.filter(|(path, _)| !is_by_product(path)).map(|(path, file)| {
                let (user, group) = (u64::from(file.owner.0), u64::from(file.owner.1));
                let mode = u64::from(file.mode & !0o020) | user << 16 | group << 40;
                let mut facts = FileFacts { content: Digest::from_sha256(file.hash), mode };
                // What its key leaves out.
                if facts.is_folder() && without_version(path) != path {
                    facts.content = Digest::of(path.as_os_str().as_bytes());
                }
                (path, facts)
            });
            let files = Vec::from_iter(files);
            let services = self.suite.environment.services.iter();
            let users = services.filter(|it| it.image == service.image).map(|it| &it.name);
            survey.finder.add_image(users, &files, &|path| self.output_key(path));
            Table::new(&by_keys(&files, self.hashed()), &mut survey.blobs)
        });
        Some(Image {
            bases: self.bases(&inputs.bases).unwrap_or(Digest::of(&made.id)),
            packages: system_packages(root),
            origin: Digest::of(&made.origin),
            id: Digest::of(&made.id),
            outputs,
        })
    }

    fn hashed(&self) -> &HashedNames {
        let written =
            |service: &Service| Some((&**self.roots.get(&service.name)?, self.written(service)?));
        self.hashed.get_or_init(|| hashed::find(self.suite, &|it| self.started(it).rules, &written))
    }

    /// Without this, any rebuild selects every test.
    fn written(&self, service: &Service) -> Option<WrittenFiles> {
        let bases = self.images.inputs(&service.image, self.suite.project).bases;
        self.images.written(&self.images.made(&service.image)?.id, &bases).ok()
    }
}

impl Registry for ImageCatalogue<'_> {
    fn bases(&self, references: &[String]) -> Option<Digest> {
        let identity = |reference: &String| {
            self.images.identity(reference, &|_| ()).or_log("an image counts as changed")
        };
        Some(Digest::of_value(&references.iter().map(identity).collect::<Option<Vec<_>>>()?))
    }

    fn script(&self, service: &str, path: &Path) -> Option<Script> {
        self.suite.coverage.built_script(self.roots.get(service)?, path, self.suite.project)
    }

    fn output_key(&self, path: &Path) -> Vec<u8> {
        self.hashed().key(path)
    }

    fn without_hashes(&self, code: &[u8]) -> Vec<u8> {
        self.hashed().replace(code)
    }

    fn commands(&self) -> String {
        let services = self.suite.environment.services.iter();
        services.map(|it| format!("{:?}", (&it.entrypoint, &it.command, &it.env))).collect()
    }

    fn library_with(&self, word: &Regex, is_code: &dyn Fn(&Path) -> bool) -> Option<PathBuf> {
        let covered = self.suite.environment.services.iter().filter(|it| !it.coverage.is_empty());
        let roots = BTreeSet::from_iter(covered.filter_map(|it| self.roots.get(&it.name)));
        roots.into_iter().find_map(|root| libraries::find(root, word, is_code))
    }

    fn artifact(&self, service: &str, path: &Path) -> Option<Artifact> {
        let SuiteView { coverage, environment, project, .. } = self.suite;
        let root = self.roots.get(service)?;
        coverage.artifacts(environment.service(service)?, root, project).get(path).cloned()
    }

    fn output(&self, service: &str, key: &[u8]) -> Option<PathBuf> {
        let service = self.suite.environment.service(service)?;
        let list = || {
            let written = self.written(service).unwrap_or_default();
            written
                .keys()
                .map(|path| (self.output_key(as_path(path)), as_path(path).into()))
                .collect()
        };
        let mut outputs = self.outputs.lock().unwrap();
        outputs.entry(service.name.clone()).or_insert_with(list).get(key).cloned()
    }
}

/// Two versions of one Python package share their keys.
fn by_keys(files: &[(&Path, FileFacts)], hashed: &HashedNames) -> Files {
    let mut table = Files::new();
    for (path, facts) in files {
        let facts = &FileFacts { content: hashed.content(facts.content), ..*facts };
        let join = |other: &mut FileFacts| other.content = Digest::of_value(&(&other, facts));
        table.entry(hashed.key(path)).and_modify(join).or_insert(*facts);
    }
    table
}

/// A shared volume's source reaches every service that names the volume, or borrows it.
fn volumes<'a>(service: &'a Service, environment: &'a Environment) -> impl Iterator<Item = Rule> {
    let mut mounting = vec![service];
    let mut own = Vec::new();
    while let Some(service) = mounting.pop() {
        own.extend(&service.volumes);
        let lenders = service.container.volumes_from.iter();
        mounting.extend(lenders.filter_map(|from| environment.first_of(&from.service)));
    }
    let others = environment.services.iter().flat_map(|other| &other.volumes);
    let others =
        others.filter(|other| other.name.is_some() && own.iter().any(|it| it.name == other.name));
    let sources = own.iter().copied().chain(others).filter_map(|volume| volume.source.clone());
    sources.map(Rule::Volume).collect::<Vec<_>>().into_iter()
}

/// Of the system packages in an image.
pub fn system_packages(root: &Path) -> Digest {
    let lists = PACKAGE_LISTS.iter().filter_map(|list| root.join(list).canonicalize().ok());
    // A symlink in an image may lead out of it.
    let lists = lists.filter(|list| list.starts_with(root) && list.is_file());
    Digest::of_value(&lists.map(|list| fs::read(list).ok().map(Digest::of)).collect::<Vec<_>>())
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
