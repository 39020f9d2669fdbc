//! An environment with its images built: all that a boot needs, as data.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use forkspec_context::Project;
use forkspec_image::ImageConfig;
use forkspec_model::environment::{Environment, ImageSource, ReadyCheck, Service};
use forkspec_model::{Context, Problem, Result};
use forkspec_sandbox::{ContainerPlan, File, MountKind, MountPlan, Process, Source, parallel};

use crate::events::Events;
use crate::harness::{self, Harness};
use crate::machine::Machine;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub struct Blueprint {
    /// The services in their order, and last the harness.
    pub containers: Vec<ContainerPlan>,
    pub services: Vec<Runnable>,
    pub harness: Process,
    pub has_setup: bool,
    volumes: Vec<Volume>,
}

/// A service, with what its image adds to its definition.
pub struct Runnable {
    pub definition: Service,
    pub process: Process,
    /// Its own check, or else its image's HEALTHCHECK.
    pub check: Option<ReadyCheck>,
}

struct Volume {
    name: Option<String>,
    source: Option<String>,
    shared: bool,
}

impl Blueprint {
    pub fn build(
        machine: &Machine,
        project: &Project,
        harness: &Harness,
        environment: &Environment,
        events: &Events,
    ) -> Result<Self> {
        let services = &environment.services;
        for service in services {
            check(service, project).map_err(|problem| blame(service, problem))?;
        }
        // Services with the same image share one build.
        let is_first = |service: &&Service| {
            services.iter().find(|first| first.image == service.image) == Some(service)
        };
        let built = parallel(services.iter().filter(is_first), |service| {
            let verb =
                if matches!(service.image, ImageSource::Dockerfile(_)) { "build" } else { "get" };
            let task = events.task(&format!("{verb} the image of {}", service.name), |progress| {
                let image = machine.images.get(&service.name, &service.image, project, progress)?;
                Ok((&service.image, (machine.unpack(&image, progress)?, image.config)))
            });
            task.map_err(|problem| problem.or_at(service.location.clone()))
        })?;
        let built: HashMap<_, _> = built.into_iter().collect();

        let mut blueprint = Self {
            containers: Vec::new(),
            services: Vec::new(),
            harness: harness.process(),
            has_setup: environment.has_setup,
            volumes: Vec::new(),
        };
        for service in services {
            let (root, config) = &built[&service.image];
            blueprint
                .add(services, service, root, config)
                .map_err(|problem| blame(service, problem))?;
        }
        blueprint.containers.push(harness.plan.clone());
        Ok(blueprint)
    }

    fn add(
        &mut self,
        all: &[Service],
        service: &Service,
        root: &Path,
        config: &ImageConfig,
    ) -> Result<()> {
        let process = process(service, config)?;
        let mounts = service.volumes.iter().map(|volume| self.mount(all, volume)).collect();
        let files = service.files.iter().map(|file| File {
            path: PathBuf::from(&file.path),
            content: file.content.clone(),
            mode: file.mode.unwrap_or(0o644),
            owned: true,
        });
        self.containers.push(ContainerPlan {
            name: service.name.clone(),
            image: root.into(),
            mounts,
            files: files.collect(),
            user: process.user.clone(),
        });
        let health = config.healthcheck.clone().map(|command| ReadyCheck::Exec { command });
        let check = service.ready_check.clone().or(health);
        self.services.push(Runnable { definition: service.clone(), process, check });
        Ok(())
    }

    /// The first service to name a volume fills it, or owns its copied source.
    fn mount(
        &mut self,
        all: &[Service],
        volume: &forkspec_model::environment::Volume,
    ) -> MountPlan {
        let is_same = |name: &Option<String>| name.is_some() && *name == volume.name;
        let (index, kind) = match self.volumes.iter().position(|known| is_same(&known.name)) {
            Some(index) => {
                self.volumes[index].shared = true;
                (index, MountKind::Writable)
            }
            None => {
                let uses = all
                    .iter()
                    .flat_map(|service| &service.volumes)
                    .filter(|other| is_same(&other.name));
                let source = uses.chain([volume]).find_map(|other| other.source.clone());
                let kind = if source.is_some() { MountKind::Owned } else { MountKind::Seeded };
                self.volumes.push(Volume { name: volume.name.clone(), source, shared: false });
                (self.volumes.len() - 1, kind)
            }
        };
        MountPlan {
            source: Source::Volume(index.to_string()),
            target: PathBuf::from(&volume.target),
            kind,
        }
    }

    pub fn fill_volumes(&self, project: &Project, folder: &Path) -> Result<()> {
        for (index, volume) in self.volumes.iter().enumerate() {
            let path = folder.join(index.to_string());
            let mode = fs::Permissions::from_mode(if volume.shared { 0o777 } else { 0o755 });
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

impl Runnable {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// A job is meant to exit. Any other service that does so has died.
    pub fn is_job(&self) -> bool {
        self.check == Some(ReadyCheck::Exit)
    }
}

fn blame(service: &Service, problem: Problem) -> Problem {
    problem.within(format!("service {:?}", service.name)).or_at(service.location.clone())
}

/// What can be refused before any time goes into a build.
fn check(service: &Service, project: &Project) -> Result<()> {
    if [harness::NAME, "localhost"].iter().any(|taken| service.name.eq_ignore_ascii_case(taken)) {
        return Err(Problem::new("every fork already has a host of this name")
            .help("give the service another key"));
    }
    let mut sources = service.volumes.iter().filter_map(|volume| volume.source.as_deref());
    sources.try_for_each(|source| project.check_volume(source))
}

fn process(service: &Service, image: &ImageConfig) -> Result<Process> {
    let entrypoint = service.entrypoint.as_ref().unwrap_or(&image.entrypoint);
    let inherited = service.entrypoint.is_none().then_some(&image.cmd);
    let arguments = service.command.as_ref().or(inherited).into_iter().flatten();
    // As in Docker, an entrypoint of one empty string means none.
    let entrypoint = entrypoint.iter().filter(|_| entrypoint != &[""]);
    let command: Vec<_> = entrypoint.chain(arguments).cloned().collect();
    if command.is_empty() {
        return Err(Problem::new("it has nothing to run")
            .help("give it a `command`, or give its image a CMD"));
    }
    let mut env = BTreeMap::from([
        ("PATH".into(), DEFAULT_PATH.into()),
        ("HOSTNAME".into(), service.name.clone()),
    ]);
    env.extend(image.env.iter().cloned().chain(service.env.clone()));
    let workdir = match (&service.workdir, &image.workdir) {
        (Some(own), base) => {
            Some(Path::new(base.as_deref().unwrap_or("/")).join(own).to_string_lossy().into())
        }
        (None, base) => base.clone(),
    };
    Ok(Process { command, env, user: service.user.clone().or(image.user.clone()), workdir })
}
