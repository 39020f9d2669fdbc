//! A service's image, made and unpacked.

use std::path::PathBuf;

use forkspec_host::Progress;
use forkspec_image::{Image, ImageConfig};
use forkspec_model::Result;
use forkspec_model::environment::{ImageSource, Service};
use forkspec_observe::coverage::install;

use crate::suite::Workspace;

pub struct Unpacked {
    pub root: PathBuf,
    pub config: ImageConfig,
    pub installed: install::Installed,
}

pub fn build_image(service: &Service, workspace: &Workspace) -> Result<Unpacked> {
    let Workspace { machine, project, events, .. } = workspace;
    let verb = if matches!(service.image, ImageSource::Dockerfile(_)) { "build" } else { "get" };
    let task = events.task(&format!("{verb} the image of {}", service.name), |progress| {
        let image = machine.images.get(&service.name, &service.image, project, progress)?;
        unpack_image(service, image, workspace, progress)
    });
    task.map_err(|problem| problem.or_at(service.location.clone()))
}

pub fn unpack_image(
    service: &Service,
    image: Image,
    workspace: &Workspace,
    progress: Progress,
) -> Result<Unpacked> {
    let root = workspace.machine.unpack(&image, progress)?;
    let installed = install::installed(service, &root, &workspace.coverage, &workspace.project);
    Ok(Unpacked { root, config: image.config, installed })
}
