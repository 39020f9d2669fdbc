//! What the files are that services open or look up, in any language and with no adapter.
//!
//! Look-ups give the paths, which are followed after the step. An open is also told by the file
//! itself, so that it counts even if a link on its way has changed by then: by its content, unless
//! it still is where its image has it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forkspec_model::environment::{ImageSource, Service};
use forkspec_sandbox::{ForkOpens, ServiceFile};

use crate::coverage::code_of;
use crate::footprint::Footprint;
use crate::looked_up::add_lookups;
use crate::marks::{Mark, Touch, Touched};
use crate::observer::{Observer, Scene, ServiceView, shares_volume};

/// In one step.
const MOST_FILES: usize = 100_000;
/// A larger file is not read.
const MOST_BYTES: u64 = 16 << 20;
/// How long the reader may outlive its observer.
const IDLE: Duration = Duration::from_millis(100);
/// The kernel joins the events that wait, so a pause saves work.
const PAUSE: Duration = Duration::from_millis(10);

/// Opens are read as they come, since one that waits keeps a deleted file alive.
pub struct TouchedObserver(Arc<Mutex<Reader>>);

struct Reader {
    opens: Arc<ForkOpens>,
    /// The root of each service's image. One that a test adds is not among them.
    images: HashMap<String, PathBuf>,
    /// The services that no file of the project can reach.
    ignored: HashSet<String>,
    /// The service, the path and the inode of each file of this step.
    noted: HashSet<(String, PathBuf, u64)>,
    touched: Touched,
}

impl TouchedObserver {
    pub fn start(scene: &Scene) -> Self {
        let all = Vec::from_iter(scene.services.iter().map(|view| view.definition));
        let is_reached = |service: &Service| {
            matches!(service.image, ImageSource::Dockerfile(_))
                || service.volumes.iter().any(|volume| volume.source.is_some())
                || shares_volume(service, &all)
        };
        let ignored = all.iter().filter(|it| !is_reached(it)).map(|it| it.name.clone());
        let image = |view: &ServiceView| (view.name().into(), view.image.into());
        let opens = scene.fork.opens();
        ignored.clone().for_each(|service| opens.ignore_lookups(&service));
        let reader = Arc::new(Mutex::new(Reader {
            opens: opens.clone(),
            images: scene.services.iter().map(image).collect(),
            ignored: ignored.collect(),
            noted: HashSet::new(),
            touched: Touched::default(),
        }));
        let alive = Arc::downgrade(&reader);
        std::thread::spawn(move || {
            while alive.upgrade().map(|reader| reader.lock().unwrap().read()).is_some() {
                opens.wait(IDLE);
                std::thread::sleep(PAUSE);
            }
        });
        Self(reader)
    }
}

impl Observer for TouchedObserver {
    fn after(&self, scene: &Scene, footprint: &mut Footprint) {
        let mut reader = self.0.lock().unwrap();
        reader.read();
        for view in &scene.services {
            if let Err(error) = reader.read_lookups(scene, view) {
                reader.touched.unknown.get_or_insert(error.to_string());
            }
        }
        reader.noted.clear();
        footprint.touched.add(std::mem::take(&mut reader.touched));
    }

    fn amend(&self, scene: &Scene, footprint: &mut Footprint) {
        self.after(scene, footprint);
    }
}

impl Reader {
    fn read(&mut self) {
        if let Err(error) = self.opens.clone().read(|opened| self.note(opened)) {
            self.touched.unknown.get_or_insert(error.to_string());
        }
    }

    fn read_lookups(&mut self, scene: &Scene, view: &ServiceView) -> io::Result<()> {
        let lookups = self.opens.take_lookups(view.name())?;
        if lookups.is_empty() {
            return Ok(());
        }
        add_lookups(
            scene,
            view,
            &lookups,
            self.touched.services.entry(view.name().into()).or_default(),
        )
    }

    fn note(&mut self, ServiceFile { service, is_in_root, file }: ServiceFile) -> io::Result<()> {
        if self.ignored.contains(&service) || self.touched.unknown.is_some() {
            return Ok(());
        }
        let link = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        let (link, found) = (link.as_os_str().as_bytes(), file.metadata()?);
        let kept = link.strip_suffix(b" (deleted)").unwrap_or(link);
        let path = Path::new(OsStr::from_bytes(kept));
        if !self.noted.insert((service.clone(), path.into(), found.ino())) {
            return Ok(());
        }
        if self.noted.len() > MOST_FILES {
            return Err(io::Error::other(format!("more than {MOST_FILES} were opened")));
        }
        // Python runs bytecode after a mere `stat` of its source.
        let source = path.extension().is_some_and(|it| it == "pyc").then(|| code_of(path));
        let image = self.images.get(&service).filter(|_| is_in_root);
        let is_in_image = image.is_some_and(|it| is_at(it, path, &found));
        let marks = self.touched.services.entry(service.clone()).or_default();
        let paths = source.as_deref().into_iter().chain([path]).filter(|_| is_in_root);
        paths.for_each(|path| marks.note(&service, path, Touch::Opened));
        if !is_in_image && found.len() <= MOST_BYTES {
            marks.contents.insert(content(&file)?);
        }
        Ok(())
    }
}

/// A container's root is a snapshot of its image, in which each file keeps its inode's number.
fn is_at(image: &Path, path: &Path, found: &Metadata) -> bool {
    let own = image.join(path.strip_prefix("/").unwrap_or(path)).symlink_metadata();
    own.is_ok_and(|own| own.ino() == found.ino() && modified(&own) == modified(found))
}

fn content(file: &File) -> io::Result<Mark> {
    let mut bytes = Vec::new();
    file.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(Mark::of(&bytes))
}

fn modified(found: &Metadata) -> (i64, i64) {
    (found.mtime(), found.mtime_nsec())
}
