//! The files that each service has opened. A watch restarts no service for an edit to another file.

use std::collections::BTreeSet;
use std::path::Path;

use forkspec_model::Logged;
use forkspec_model::environment::ImageSource;
use forkspec_sandbox::opens::FileWatcher;

use crate::coverage::code_of;
use crate::footprint::{Footprint, Opened, Trail};
use crate::observer::{Observer, Scene, ServiceView};

const UNKNOWN: &str = "the files that a service opens are not known";

/// Watches the services that have files of the project's.
pub struct OpenedObserver(Vec<Watch>);

struct Watch {
    service: String,
    watcher: FileWatcher,
    saw_start: bool,
}

impl OpenedObserver {
    pub fn start(scene: &Scene) -> Self {
        let can_be_edited = |ServiceView { definition, .. }: &&ServiceView| {
            matches!(definition.image, ImageSource::Dockerfile(_))
                || definition.volumes.iter().any(|volume| volume.source.is_some())
        };
        let watch = |view: &ServiceView| {
            let watcher = FileWatcher::watch_volumes(&view.container, true).or_log(UNKNOWN)?;
            let saw_start = !view.container.agent.status().or_log(UNKNOWN)?.is_init;
            Some(Watch { service: view.name().into(), watcher, saw_start })
        };
        Self(scene.services.iter().filter(can_be_edited).filter_map(watch).collect())
    }
}

impl Observer for OpenedObserver {
    fn after(&self, _: &Scene, footprint: &mut Footprint) {
        for Watch { service, watcher, saw_start } in &self.0 {
            let Some(opens) = watcher.take().or_log(UNKNOWN) else { continue };
            let files: BTreeSet<_> = opens.iter().map(|open| name_of(&open.path)).collect();
            footprint.opened.insert(service.clone(), Opened { files, saw_start: *saw_start });
        }
    }
}

/// `path` is a real path in its container. In doubt, yes.
pub fn may_have_opened(trail: &Trail, service: &str, path: &Path) -> bool {
    let (name, mut steps) = (name_of(path), trail.iter().map(|step| step.opened.get(service)));
    steps.clone().next().flatten().is_none_or(|boot| !boot.saw_start)
        || steps.any(|step| step.is_none_or(|opened| opened.files.contains(&name)))
}

fn name_of(path: &Path) -> String {
    code_of(&path.components().collect::<std::path::PathBuf>()).to_string_lossy().into()
}
