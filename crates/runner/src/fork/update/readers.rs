//! Whether a running service may hold something of the files that an update replaces.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use forkspec_model::{Context, Result};
use forkspec_observe::may_have_opened;

use super::Update;
use super::folder::Folder;
use crate::fork::stack::Stack;

/// It can't if each is a plain file before and after, which it has never opened. Whoever lists a
/// folder knows of a file that comes or goes without opening it.
pub fn may_hold_old_files(stack: &Stack, update: &Update) -> Result<bool> {
    let (service, container) = &stack.service(&update.service)?;
    let open = |top: &Path| Folder::open(top).context("could not look at a service's files");
    let (root, image) = (open(&container.root())?, open(&service.plan.image)?);
    let (project, trail) = (&stack.workspace.project, stack.history.lock().unwrap().trail.clone());
    let is_unopened = |path: &Path| {
        root.real(path).is_some_and(|old| old.is_file() && old.nlink() == 1)
            && !may_have_opened(&trail, &update.service, path)
    };
    let is_folder = |found: Option<Metadata>| found.is_some_and(|it| it.is_dir());
    let in_image = update.image_paths.iter().all(|path| match image.real(path) {
        Some(new) if new.is_file() => is_unopened(path),
        new => is_folder(new) && is_folder(root.real(path)),
    });
    let in_project = update.files.iter().all(|(path, destination)| {
        let is_plain = project.link_target(path).is_none() && !project.reach_file(path).is_empty();
        is_plain && is_unopened(&destination.in_container())
    });
    Ok(!in_image || !in_project)
}
