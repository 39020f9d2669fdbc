//! Gives the services of a running fork newer files, as a developer's tools would.

mod folder;
mod readers;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use forkspec_model::lifecycle::Hook;
use forkspec_model::wire::ToHarness;
use forkspec_model::{Context, Problem, Result};
use forkspec_sandbox::{Container, parallel};

use self::folder::Folder;
use super::blueprint::BuiltService;
use super::lifecycle;
use super::link::Link;
use super::ports::{Idleness, is_serving};
use super::ready::{self, LatestStart, Waiter};
use super::stack::Stack;

/// A service that reloads by itself has done so once it has been idle for this long.
const RELOADING: Duration = Duration::from_millis(300);
/// The exact run waits meanwhile, so a service doesn't get all its time to become ready.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Update {
    pub service: String,
    /// The paths at which its root is to become as the image in the fork's blueprint is.
    pub image_paths: Vec<PathBuf>,
    /// Files of the project, each with where it goes. One that is gone is removed there.
    pub files: Vec<(PathBuf, Destination)>,
    pub restarts: bool,
    /// Whether it is also restarted if it may have read the old files.
    pub restarts_reader: bool,
    /// They run once it has the files.
    pub hooks: Vec<Hook>,
}

pub enum Destination {
    /// A volume's target, and a path in that volume.
    Volume(PathBuf, PathBuf),
    Container(PathBuf),
}

impl Destination {
    fn in_container(&self) -> PathBuf {
        match self {
            Self::Volume(target, rest) => target.iter().chain(rest).collect(),
            Self::Container(path) => path.clone(),
        }
    }
}

/// Updates each service after those that it depends on. Gives the fault of one that doesn't come
/// back, which says something about the new files. An error says nothing about them.
pub fn update(stack: &Arc<Stack>, updates: &mut [Update]) -> Result<Option<Problem>> {
    for update in updates.iter_mut().filter(|it| it.restarts_reader && !it.restarts) {
        update.restarts = readers::may_hold_old_files(stack, update)?;
    }
    let (blueprint, mut rest) = (stack.blueprint(), Vec::from_iter(&*updates));
    while !rest.is_empty() {
        let waits = |own: &&Update| {
            let needs = blueprint.environment.service(&own.service).map(|it| &it.depends_on);
            needs.is_some_and(|needs| rest.iter().any(|other| needs.contains(&other.service)))
        };
        let (later, now): (Vec<&Update>, Vec<_>) = rest.iter().copied().partition(waits);
        let faults = parallel(now, |update| update.apply(stack))?;
        if let Some(fault) = faults.into_iter().flatten().next() {
            return Ok(Some(fault));
        }
        rest = later;
    }
    // Or a page could reload in the middle of the test.
    let link = Link::connect(stack)?;
    link.ask("the open pages did not settle", stack, |job| ToHarness::Settle { job })?;
    link.hang_up().map(|()| None)
}

impl Update {
    pub fn of(service: &str) -> Self {
        Self { service: service.into(), ..Self::default() }
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.service, if self.restarts { "restarted" } else { "synced" })
    }

    /// Whether it changes anything in this folder of the container.
    pub fn touches(&self, folder: &Path) -> bool {
        let files = self.files.iter().map(|(_, destination)| destination.in_container());
        files.chain(self.image_paths.iter().cloned()).any(|path| path.starts_with(folder))
    }

    fn apply(&self, stack: &Stack) -> Result<Option<Problem>> {
        let (service, container) = &stack.service(&self.service)?;
        // A test may have stopped it, and a job may have ended.
        let runs = container.agent.status()?.is_init;
        let has_listened = container.listeners().iter().any(|it| is_serving(&it.port()));
        if runs && self.restarts {
            lifecycle::stop(stack, service, container)?;
        }
        self.copy_image(stack, service, container).context("could not copy an image's files")?;
        for (path, destination) in &self.files {
            copy_file(stack, container, path, destination)?;
        }
        let waiter = Waiter::Update { limit: PATIENCE, has_listened };
        Ok(runs.then(|| self.resume(stack, service, container, waiter).err()).flatten())
    }

    fn copy_image(
        &self,
        stack: &Stack,
        service: &BuiltService,
        into: &Container,
    ) -> io::Result<()> {
        let (image, root) =
            (Folder::open(&service.plan.image)?, Folder::open(&stack.fork.root(into))?);
        let is_placed = |path: &Path| service.plan.files.iter().any(|file| file.path == path);
        let mut paths = self.image_paths.iter().filter(|path| !is_placed(path));
        paths.try_for_each(|path| root.mirror(&image, path))
    }

    fn resume(
        &self,
        stack: &Stack,
        service: &BuiltService,
        container: &Container,
        waiter: Waiter,
    ) -> Result<()> {
        let latest = &LatestStart::default();
        if self.restarts {
            lifecycle::start_and_wait(stack, service, container, latest, waiter)?;
            return lifecycle::run_hooks("watch", &self.hooks, service, container);
        }
        lifecycle::run_hooks("watch", &self.hooks, service, container)?;
        let (start, mut idleness) = (Instant::now(), Idleness::start());
        let mut idle = || idleness.measure(|| container.agent.is_busy() == Ok(true));
        while idle() < RELOADING && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(10));
        }
        ready::wait(stack, service, container, latest, waiter)
    }
}

fn copy_file(stack: &Stack, container: &Container, path: &Path, to: &Destination) -> Result<()> {
    let (project, failed) =
        (&stack.workspace.project, format!("could not copy {}", path.display()));
    let (top, rest) = match to {
        Destination::Container(path) => (container.root(), path.clone()),
        // From the host, since the service may not be allowed to write to it.
        Destination::Volume(target, rest) => {
            let volume = stack.fork.volume(container, target).context(failed.clone())?;
            match volume.parent().zip(volume.file_name()).filter(|_| rest.as_os_str().is_empty()) {
                Some((folder, name)) => (folder.into(), name.into()),
                None => (volume, rest.clone()),
            }
        }
    };
    let folder = Folder::open(&top).context(failed.clone())?;
    // A volume whose very source is a symlink has what that leads to.
    let is_source = matches!(to, Destination::Volume(_, rest) if rest.as_os_str().is_empty());
    if let Some(target) = project.link_target(path).filter(|_| !is_source) {
        return folder.link(&rest, &target).context(failed);
    }
    let is_gone = |path: &Path| project.reach_file(path).is_empty();
    if is_gone(path) {
        folder.remove(&rest).context(failed)?;
        for (own, given) in path.ancestors().zip(rest.ancestors()).skip(1) {
            if !is_gone(own) || !folder.remove_if_empty(given) {
                break;
            }
        }
        return Ok(());
    }
    let files = project.volume(&path.to_string_lossy())?.listing();
    let mut plain = files.get(Path::new("")).into_iter().filter(|file| file.is_file());
    plain.try_for_each(|file| folder.write(&rest, &file.copy, file.mode, None)).context(failed)
}
