//! An environment with its images built: all that a boot needs, as data.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forkspec_image::ImageConfig;
use forkspec_model::container::{ContainerSettings, NetworkMode};
use forkspec_model::environment::{Environment, ReadyCheck, Service};
use forkspec_model::lifecycle::HealthTimes;
use forkspec_model::shared::ENVIRONMENT_FILE;
use forkspec_model::{Context, Problem, ProblemKind, Result};
use forkspec_observe::coverage::install;
use forkspec_sandbox::{
    ClockPlan, ContainerPlan, FilePlan, Fork, NetworkPlan, Process, Zone, parallel,
};

use super::clock;
use super::image::{Unpacked, build_image};
use super::network::Network;
use super::trust::{self, Authority};
use super::volumes::{self, Volumes};
use crate::suite::harness::{self, Harness};
use crate::suite::{Workspace, secrets};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone)]
pub struct Blueprint {
    pub environment: Environment,
    pub services: Vec<Arc<BuiltService>>,
    pub harness_plan: ContainerPlan,
    pub harness: Process,
    pub volumes: Volumes,
    /// A CA for the boot to use, instead of making one.
    pub authority: Option<Authority>,
    /// The CA that the boot made, as PEM.
    pub certificate: String,
    pub has_gateway: bool,
    pub cuts: Vec<(String, String)>,
    /// The services that a test has stopped.
    pub stopped: BTreeSet<String>,
    /// The services that may end with 0, since nothing has shown them to be servers.
    pub finishing: BTreeSet<String>,
}

/// A service, with what its image adds to its definition.
pub struct BuiltService {
    pub definition: Service,
    pub plan: ContainerPlan,
    pub process: Process,
    /// Its own check, or else its image's HEALTHCHECK.
    pub check: Option<ReadyCheck>,
    /// If that is a check of Docker's.
    pub health_times: Option<HealthTimes>,
    pub exposed_ports: Vec<u16>,
    /// With more arguments, or without.
    pub runs_images_command: bool,
    pub stop_signal: String,
}

impl Blueprint {
    pub fn build(
        workspace: &Workspace,
        harness: &Harness,
        environment: Environment,
    ) -> Result<Self> {
        Self::build_with(workspace, harness, environment, |service| build_image(service, workspace))
    }

    /// `image` is asked once for the services that share one.
    pub fn build_with(
        workspace: &Workspace,
        harness: &Harness,
        environment: Environment,
        image: impl Fn(&Service) -> Result<Unpacked> + Sync,
    ) -> Result<Self> {
        let services = &environment.services.clone();
        services.iter().try_for_each(|service| check(service, workspace))?;
        // Services with the same image share one build: that of one which needs the most from it.
        let is_first = |service: &&Service| {
            let sharing = services.iter().filter(|other| other.image == service.image);
            sharing.min_by_key(|other| !install::looks_at_image(other)) == Some(service)
        };
        let built = parallel(services.iter().filter(is_first), |service| {
            Ok((&service.image, image(service)?))
        })?;
        let built: HashMap<_, _> = built.into_iter().collect();

        // The harness loads the suite again, and checks that it defines the same.
        let content =
            serde_json::to_string(&environment).context("could not write the environment")?;
        let mut harness_plan = harness.plan.clone();
        let network = Network::of(&environment)?;
        let networks = Vec::from_iter(services.iter().map(|service| network.plan(service)));
        harness_plan.network = network.harness_plan();
        harness_plan.files.push(FilePlan {
            path: ENVIRONMENT_FILE.into(),
            content: content.into(),
            mode: 0o644,
            owned: false,
        });
        let mut blueprint = Self {
            environment,
            services: Vec::new(),
            harness_plan,
            harness: harness.process(),
            volumes: Volumes::default(),
            authority: None,
            certificate: String::new(),
            has_gateway: false,
            cuts: Vec::new(),
            stopped: BTreeSet::new(),
            finishing: BTreeSet::new(),
        };
        trust::add_variables(&mut blueprint.harness.env);
        for service in services {
            let Unpacked { root, config, .. } = &built[&service.image];
            blueprint.volumes.note_image(service, root, &config.volumes);
        }
        for (service, network) in services.iter().zip(networks) {
            blueprint.add(service, &built[&service.image], network)?;
        }
        workspace.project.note_built();
        Ok(blueprint)
    }

    /// The service must be one of the environment's.
    pub fn add(
        &mut self,
        service: &Service,
        Unpacked { root, config, installed }: &Unpacked,
        network: NetworkPlan,
    ) -> Result<Arc<BuiltService>> {
        let settings = self.settings(service);
        let mut process =
            process(service, &settings, config).map_err(|problem| blame(service, problem))?;
        let hooks = install::hooks(service, installed, &mut process.env);
        self.volumes.note_image(service, root, &config.volumes);
        let (mounts, read_only) = self.volumes.mount(&self.environment, service);
        let owners =
            service.files.iter().filter_map(|it| Some((it.path.clone().into(), it.owner.clone()?)));
        let files = service.files.iter().map(|file| FilePlan {
            path: PathBuf::from(&file.path),
            content: file.content.clone().into(),
            mode: file.mode.unwrap_or(0o644),
            owned: true,
        });
        let plan = ContainerPlan {
            name: service.name.clone(),
            image: root.into(),
            mounts,
            files: files.chain(hooks).collect(),
            user: process.user.clone(),
            network,
            owners: owners.collect(),
            read_only,
            settings: Some(settings),
        };
        let health = config.healthcheck.clone().map(|command| ReadyCheck::Exec { command });
        let is_images = service.ready_check.is_none() && health.is_some();
        let times = service.lifecycle.health_times.or(is_images.then(HealthTimes::default));
        let check = service.ready_check.clone().or(health);
        let adds_arguments = |command: &Vec<String>| {
            command.starts_with(&config.cmd)
                || command.first().is_some_and(|it| it.starts_with('-'))
        };
        let stop_signal = service.container.stop_signal.as_ref().or(config.stop_signal.as_ref());
        let stop_signal = stop_signal.map_or("SIGTERM", String::as_str).into();
        let added = Arc::new(BuiltService {
            definition: service.clone(),
            plan,
            process,
            check,
            health_times: times.map(|own| own.or(config.health_times)),
            exposed_ports: config.exposed_ports.clone(),
            runs_images_command: service.entrypoint.is_none()
                && service.command.as_ref().is_none_or(adds_arguments),
            stop_signal,
        });
        self.services.push(added.clone());
        Ok(added)
    }

    /// A guest in another's network names the one that holds it, and has its host name, as in Docker.
    fn settings(&self, service: &Service) -> ContainerSettings {
        let mut settings = service.container.clone();
        if let NetworkMode::Shared { with } = &mut settings.network {
            let holder = self.environment.network_holder(service);
            *with = holder.map_or(harness::NAME, |it| &it.name).into();
            let name = holder.map(|it| it.container.hostname.as_ref().unwrap_or(&it.name).clone());
            settings.hostname = settings.hostname.or(name);
        }
        settings
    }

    /// Its containers, in which nothing runs yet.
    pub fn clock(&self) -> ClockPlan {
        let start = self.environment.clock_start.map(clock::time_at);
        ClockPlan { start, steady: self.harness.command.clone() }
    }

    pub fn make_fork(&self, Workspace { machine, project, .. }: &Workspace) -> Result<Fork> {
        let fill = |folder: &Path| self.volumes.fill(project, folder, 0);
        Fork::new(&machine.sandbox, (&self.plans(), &self.clock()), fill).map_err(|problem| {
            let mut services = self.environment.services.iter();
            let is_named = |service: &&Service| {
                problem.kind == ProblemKind::Container(service.name.as_str().into())
            };
            let Some(service) = services.find(is_named) else { return problem };
            let help =
                problem.help.or(Some("check its user, volumes and files against its image".into()));
            Problem { help, ..problem }.or_at(service.location.clone())
        })
    }

    /// The names that the tests know.
    pub fn zone(&self) -> Result<Zone> {
        Ok(Network::of(&self.environment)?.without(&self.stopped).zone(None))
    }

    /// By the service's name.
    pub fn image_roots(&self) -> HashMap<String, PathBuf> {
        self.services.iter().map(|it| (it.name().into(), it.plan.image.clone())).collect()
    }

    pub fn plans(&self) -> Vec<ContainerPlan> {
        let services = self.services.iter().map(|service| &service.plan);
        services.chain([&self.harness_plan]).cloned().collect()
    }
}

impl BuiltService {
    pub fn name(&self) -> &str {
        &self.definition.name
    }

    /// A job is ready only when it has ended.
    pub fn is_job(&self) -> bool {
        self.check == Some(ReadyCheck::Exit)
    }
}

fn blame(service: &Service, problem: Problem) -> Problem {
    problem.within(format!("service {:?}", service.name)).or_at(service.location.clone())
}

/// What can be refused before any time goes into a build.
pub fn check(service: &Service, workspace: &Workspace) -> Result<()> {
    if [harness::NAME, "localhost"].iter().any(|taken| service.name.eq_ignore_ascii_case(taken)) {
        let problem = Problem::new("every fork already has a host of this name");
        return Err(blame(service, problem.help("give the service another key")));
    }
    secrets::check(service, workspace).map_err(|problem| blame(service, problem))?;
    volumes::check_outside(service, &workspace.project)
        .map_err(|problem| blame(service, problem))?;
    let mut sources = service.volumes.iter().filter_map(|volume| volume.source.as_deref());
    sources
        .try_for_each(|source| workspace.project.check_volume(source))
        .map_err(|problem| blame(service, problem))
}

fn process(
    service: &Service,
    settings: &ContainerSettings,
    image: &ImageConfig,
) -> Result<Process> {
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
        ("HOSTNAME".into(), settings.hostname.as_ref().unwrap_or(&service.name).clone()),
    ]);
    env.extend(image.env.iter().cloned().chain(service.env.clone()));
    trust::add_variables(&mut env);
    let workdir = match (&service.workdir, &image.workdir) {
        (Some(own), base) => {
            Some(Path::new(base.as_deref().unwrap_or("/")).join(own).to_string_lossy().into())
        }
        (None, base) => base.clone(),
    };
    Ok(Process { command, env, user: service.user.clone().or(image.user.clone()), workdir })
}
