//! An environment's volumes, and which service mounts which.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use forkspec_context::Project;
use forkspec_host::Caller;
use forkspec_model::environment::{Environment, Service, Volume};
use forkspec_model::{Context, Result, problem};
use forkspec_observe::coverage::install;
use forkspec_sandbox::{MountKind, MountPlan, MountSource};
use rustix::fs::{Dir, Mode, OFlags, ResolveFlags, openat2};

#[derive(Clone, Default)]
pub struct Volumes {
    /// Each has its place for a name in a fork's folder of volumes.
    all: Vec<Planned>,
    /// By service.
    images: BTreeMap<String, ImageFolders>,
}

#[derive(Clone)]
struct ImageFolders {
    root: PathBuf,
    /// With VOLUME.
    declared: Vec<String>,
}

impl ImageFolders {
    /// Whether the folder at `target` is empty, if there is one.
    fn is_empty_at(&self, target: &str) -> Option<bool> {
        let (root, flags) = (fs::File::open(&self.root).ok()?, OFlags::DIRECTORY | OFlags::CLOEXEC);
        let folder = openat2(root, target, flags, Mode::empty(), ResolveFlags::IN_ROOT).ok()?;
        // It lists `.` and `..` too.
        Some(Dir::new(folder).ok()?.nth(2).is_none())
    }
}

#[derive(Clone)]
struct Planned {
    name: String,
    source: Option<String>,
    is_shared: bool,
    /// Whether a service has been given the job of filling it, or of owning its copied source.
    is_filled: bool,
}

impl Volumes {
    pub fn note_image(&mut self, service: &Service, root: &Path, declared: &[String]) {
        let image = ImageFolders { root: root.into(), declared: declared.into() };
        self.images.insert(service.name.clone(), image);
    }

    /// Also gives the targets of those that are read-only.
    pub fn mount(
        &mut self,
        environment: &Environment,
        service: &Service,
    ) -> (Vec<MountPlan>, Vec<PathBuf>) {
        let (mut mounts, mut read_only) = (Vec::new(), Vec::new());
        for (volume, is_own) in self.wanted_by(environment, service) {
            mounts.push(self.plan(environment, service, &volume, is_own));
            read_only.extend(volume.read_only.then(|| volume.target.into()));
        }
        if !service.coverage.is_empty() && mounts.iter().all(|own| own.target != *install::REPORTS)
        {
            let reports = named(service, &Volume::at(install::REPORTS));
            mounts.push(self.plan(environment, service, &reports, false));
        }
        (mounts, read_only)
    }

    /// With whether each is its own, and not borrowed. An own one hides a borrowed one.
    fn wanted_by(&self, environment: &Environment, service: &Service) -> Vec<(Volume, bool)> {
        let mut all: Vec<_> =
            service.volumes.iter().map(|own| (named(service, own), true)).collect();
        let mut add = |volume: Volume, is_own| {
            let tmpfs = service.container.tmpfs.iter().map(|tmpfs| &tmpfs.target);
            let mut taken = all.iter().map(|(other, _)| &other.target).chain(tmpfs);
            if !taken.any(|target| Path::new(target) == Path::new(&volume.target)) {
                all.push((volume, is_own));
            }
        };
        for from in service.container.volumes_from.iter().rev() {
            let lender = environment.first_of(&from.service).expect("the environment is valid");
            for (volume, _) in self.wanted_by(environment, lender) {
                add(Volume { read_only: volume.read_only || from.read_only, ..volume }, false);
            }
        }
        // Anywhere else, nothing tells an image's VOLUME from a folder of the root.
        let mut borrowed = environment.services.iter().flat_map(|it| &it.container.volumes_from);
        let is_lent = borrowed.any(|from| environment.first_of(&from.service) == Some(service));
        let declared = self.images.get(&service.name).into_iter().flat_map(|image| &image.declared);
        for target in declared.filter(|_| service.container.read_only || is_lent) {
            add(named(service, &Volume::at(target)), true);
        }
        all
    }

    /// Docker copies each image's folder, with its owner, for as long as the volume is empty.
    fn filler<'a>(&self, environment: &'a Environment, name: &str) -> Option<&'a Service> {
        let mut last = None;
        for service in &environment.services {
            let own = service.volumes.iter().map(|volume| named(service, volume));
            for volume in own.filter(|it| {
                it.name.as_deref() == Some(name) && !it.no_copy && it.subpath.is_none()
            }) {
                match self.images.get(&service.name).and_then(|it| it.is_empty_at(&volume.target)) {
                    Some(false) => return Some(service),
                    Some(true) => last = Some(service),
                    None => {}
                }
            }
        }
        last
    }

    fn plan(
        &mut self,
        environment: &Environment,
        service: &Service,
        volume: &Volume,
        is_own: bool,
    ) -> MountPlan {
        let name = volume.name.clone().unwrap_or_default();
        let is_left = volume.root_owned
            && self.filler(environment, &name).is_none_or(|it| it.name != service.name);
        let known = self.all.iter().position(|known| known.name == name);
        let index = known.unwrap_or_else(|| {
            let all = environment.services.iter().flat_map(|service| &service.volumes);
            let uses = all.filter(|other| other.name == volume.name).chain([volume]);
            let source = uses.filter_map(|other| other.source.clone()).next();
            self.all.push(Planned { name, source, is_shared: false, is_filled: false });
            self.all.len() - 1
        });
        let planned = &mut self.all[index];
        // Any user may write to such a one.
        planned.is_shared |= !volume.root_owned && (known.is_some() || !is_own);
        let kind = match planned.source {
            _ if planned.is_filled || !is_own => MountKind::Writable,
            Some(_) => MountKind::Owned,
            None if is_left || volume.no_copy || volume.subpath.is_some() => MountKind::Writable,
            None => MountKind::Seeded,
        };
        planned.is_filled |= kind != MountKind::Writable && volume.subpath.is_none();
        let below = volume.subpath.as_ref().map(|path| format!("/{path}")).unwrap_or_default();
        let source = MountSource::Volume(format!("{index}{below}"));
        MountPlan { source, target: PathBuf::from(&volume.target), kind }
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    /// Makes them from the one at `first` on.
    pub fn fill(&self, project: &Project, folder: &Path, first: usize) -> Result<()> {
        for (index, volume) in self.all.iter().enumerate().skip(first) {
            let path = folder.join(index.to_string());
            // Left by a service that could not be added.
            let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            let mode = fs::Permissions::from_mode(if volume.is_shared { 0o777 } else { 0o755 });
            match &volume.source {
                Some(source) => project.copy_volume(source, &path)?,
                None => fs::create_dir(&path)
                    .and_then(|()| fs::set_permissions(&path, mode))
                    .context("could not make a volume")?,
            }
        }
        Ok(())
    }
}

/// Docker mounts a path of the host, which is the same as a new volume only if nothing is there.
pub fn check_outside(service: &Service, project: &Project) -> Result<()> {
    for outside in service.volumes.iter().filter_map(|volume| volume.outside.as_deref()) {
        let path = match Path::new(outside).strip_prefix("~") {
            Ok(rest) => Caller::find().home().unwrap_or_default().join(rest),
            Err(_) => project.root().join(outside),
        };
        let is_missing = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
        if !fs::read_dir(path).map_or_else(is_missing, |mut entries| entries.next().is_none()) {
            let key = service.key();
            return Err(problem!("it mounts {outside}, which is outside the project").help(format!(
                "move that into the project; to run without it, give fromCompose ignore: [\"{key}.volumes.outside\"]"
            )));
        }
    }
    Ok(())
}

/// One that has no name gets one that no suite can give.
fn named(service: &Service, volume: &Volume) -> Volume {
    let own = || format!("{}\0{}", service.name, volume.target);
    Volume { name: Some(volume.name.clone().unwrap_or_else(own)), ..volume.clone() }
}
