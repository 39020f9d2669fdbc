//! Makes what is missing in the cache, and opens it.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forkspec_host::Progress;
use forkspec_host::{Events, Home};
use forkspec_image::{Image, Images, Layer};
use forkspec_model::{Context, Result, problem};
use forkspec_sandbox::{Criu, Disk, Host, Sandbox, kernel};
use forkspec_toolbox::Toolbox;

use super::changes::announce;

pub struct Machine {
    pub toolbox: Toolbox,
    pub disk: Disk,
    pub sandbox: Arc<Sandbox>,
    pub images: Images,
    /// Keeps the cache from being cleaned.
    _home: Home,
}

impl Machine {
    pub fn prepare(host: &Host, events: &Events) -> Result<Self> {
        let home = Home::open()?;
        // Once for each boot of the machine, and before minutes go into a toolbox.
        if Disk::find(home.path()).is_none() {
            kernel::check_containers()?;
        }
        let toolbox = make_toolbox(&home, events)?;
        let disk = mount_disk(&home, host, &toolbox)?;
        let (mut machine, events) = (Self::new(home, toolbox, disk)?, events.clone());
        machine.images.on_rebuild(move |service, changes| {
            if let Some(why) = announce(changes) {
                events.note(format!("building {service} again: {why}"));
            }
        });
        Ok(machine)
    }

    pub fn new(home: Home, toolbox: Toolbox, disk: Disk) -> Result<Self> {
        let (sandbox, images) = (Sandbox::new(&disk)?, Images::open(home.path(), &toolbox)?);
        Ok(Self { toolbox, disk, sandbox, images, _home: home })
    }

    pub fn criu(&self, events: &Events) -> Result<Criu> {
        // The task ends well either way: without CRIU, a run may go on.
        let found = events.task("get CRIU", |progress| Ok(self.toolbox.criu(progress)))?;
        Criu::new(&self.sandbox, found?)
    }

    pub fn unpack(&self, image: &Image, progress: Progress) -> Result<PathBuf> {
        let layers = LazyCell::new(|| self.images.layers(image).unwrap_or_default());
        let below = || {
            progress("unpacking");
            layers.split_last().map_or(Ok(None), |(_, below)| self.stack(below))
        };
        self.disk.image_root_over(&image.id, below, |folder| match layers.last() {
            Some(top) => self.apply(top, folder),
            None => self.images.unpack(image, folder).map(|()| None),
        })
    }

    /// The root that these layers make. Each is kept, so a rebuilt image costs only its new ones.
    fn stack(&self, layers: &[Layer]) -> Result<Option<PathBuf>> {
        let Some((top, below)) = layers.split_last() else { return Ok(None) };
        let apply = |folder: &Path| self.apply(top, folder);
        self.disk.image_root_over(&top.id, || self.stack(below), apply).map(Some)
    }

    fn apply(&self, layer: &Layer, root: &Path) -> Result<Option<PathBuf>> {
        self.images.apply(layer, root).map(|()| Some(layer.folder.clone()))
    }
}

pub fn make_toolbox(home: &Home, events: &Events) -> Result<Toolbox> {
    events.task("make the toolbox", |progress| Toolbox::ensure(home.path(), progress))
}

pub fn mount_disk(home: &Home, host: &Host, toolbox: &Toolbox) -> Result<Disk> {
    Disk::mount(home.path(), host, |file: &Path| {
        let mut format = toolbox.command("mkfs.btrfs");
        format.args(["--quiet", "--nodiscard", "--metadata=single", "--data=single"]).arg(file);
        let output = format.output().context("could not run mkfs.btrfs")?;
        match output.status.success() {
            true => Ok(()),
            false => Err(problem!("could not format {}", file.display())
                .detail(String::from_utf8_lossy(&output.stderr))
                .help("check that the cache's file system has free space")),
        }
    })
}
