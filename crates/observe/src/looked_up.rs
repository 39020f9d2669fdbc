//! Traces the paths that services looked up back to the project, or to the images that hold them.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use forkspec_sandbox::lookups::{Lookup, Purpose};

use crate::marks::{Mark, Marks, PROJECT, Touch};
use crate::observer::{Scene, ServiceView};
use crate::real_paths::{End, RealPaths};

/// Of pairs of a link that is gone and a target that it may have had.
const MOST_GUESSES: usize = 10_000;

/// Where a volume is mounted, and each holder and path of which it may be a copy.
type Mount<'a> = (&'a Path, Vec<(&'a str, PathBuf)>);

/// Where one service's files come from.
struct Tracer<'a> {
    service: &'a str,
    /// The deepest first.
    mounts: Vec<Mount<'a>>,
    paths: RealPaths,
    marks: &'a mut Marks,
}

pub fn add_lookups(
    scene: &Scene,
    view: &ServiceView,
    lookups: &[Lookup],
    marks: &mut Marks,
) -> io::Result<()> {
    let (mounts, paths) = (origins(scene, view)?, RealPaths::under(&view.container.root())?);
    let mut tracer = Tracer { service: view.name(), mounts, paths, marks };
    for Lookup { purpose, path, is_apart } in lookups {
        match purpose {
            Purpose::Find => tracer.follow(path, Touch::Sought),
            Purpose::Stat | Purpose::Link => tracer.follow(path, Touch::Examined),
            // Only an empty folder can be removed.
            Purpose::List | Purpose::Remove => tracer.follow(path, Touch::Listed),
            Purpose::Move => tracer.follow(path, Touch::Moved),
            Purpose::Open => tracer.open(path, *is_apart),
            // Its layers are among its options, which aren't read.
            Purpose::FileSystem if path == b"overlay" => tracer.follow(b"/", Touch::Moved),
            Purpose::FileSystem | Purpose::Target => {}
        }
    }
    tracer.add_lost_links(lookups)?;
    for path in Vec::from_iter(tracer.paths.passed().map(Path::to_owned)) {
        tracer.note(&path, Touch::Sought);
    }
    Ok(())
}

/// A volume is a copy of its source. One with none starts as a folder of a service that mounts it.
fn origins<'a>(scene: &'a Scene, view: &'a ServiceView) -> io::Result<Vec<Mount<'a>>> {
    let (mut sources, mut seeds) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for other in &scene.services {
        for (target, planned, volume) in other.container.volumes() {
            let defined =
                other.definition.volumes.iter().filter(|it| planned == Path::new(&it.target));
            for source in defined.filter_map(|it| it.source.as_ref()) {
                let path = scene.project.volume_path(source).map_err(|it| it.message);
                sources.insert(volume.iter().next(), path.map_err(io::Error::other)?);
            }
            seeds.entry(volume.as_os_str()).or_default().push((other.name(), target));
        }
    }
    let mut mounts = Vec::from_iter(view.container.volumes().map(|(target, _, volume)| {
        let mut below = volume.iter();
        let (name, below) = (below.next(), below.as_path());
        let tops = match sources.get(&name) {
            Some(source) => vec![(PROJECT, source.as_path())],
            None => name.and_then(|name| seeds.get(name)).cloned().unwrap_or_default(),
        };
        (target, tops.into_iter().map(|(holder, top)| (holder, top.join(below))).collect())
    }));
    mounts.sort_by_key(|(target, _)| std::cmp::Reverse(*target));
    Ok(mounts)
}

impl Tracer<'_> {
    fn follow(&mut self, path: &[u8], touch: Touch) {
        match self.paths.follow(path) {
            End::Path(real) => self.note(&real, touch),
            End::Name(name) => _ = self.marks.names.insert(Mark::of(name.as_bytes())),
            End::Nowhere => {}
        }
    }

    /// Coverage doesn't see an open in another mount namespace, so that counts as a move does.
    fn open(&mut self, path: &[u8], is_apart: bool) {
        self.follow(path, Touch::Opened);
        if is_apart
            && let End::Path(real) = self.paths.follow(path)
            && !self.paths.is_folder(&real)
        {
            self.note(&real, Touch::Moved);
        }
    }

    /// Paths are followed after the step. A link that it made and then removed or replaced can't
    /// be, so all that the link may have led to counts.
    fn add_lost_links(&mut self, lookups: &[Lookup]) -> io::Result<()> {
        let of = |purposes: &'static [Purpose]| {
            let all = lookups.iter().filter(|it| purposes.contains(&it.purpose));
            all.map(|it| Path::new(OsStr::from_bytes(&it.path)))
        };
        let (targets, mut guesses) = (Vec::from_iter(of(&[Purpose::Target])), 0);
        if targets.is_empty() {
            return Ok(());
        }
        let mut real = |path: &Path| match self.paths.follow(path.parent()?.as_os_str().as_bytes())
        {
            End::Path(folder) => Some((folder.join(path.file_name()?), folder)),
            _ => None,
        };
        let removed: HashSet<_> =
            of(&[Purpose::Remove, Purpose::Move]).filter_map(&mut real).collect();
        let made: HashSet<_> = of(&[Purpose::Link]).filter_map(&mut real).collect();
        for (_, folder) in made.intersection(&removed) {
            guesses += targets.len();
            if guesses > MOST_GUESSES {
                return Err(io::Error::other("too many links were made and removed"));
            }
            for target in &targets {
                self.follow(folder.join(target).as_os_str().as_bytes(), Touch::Moved);
            }
        }
        Ok(())
    }

    fn note(&mut self, real: &Path, touch: Touch) {
        let mount =
            self.mounts.iter().find_map(|(at, tops)| Some((real.strip_prefix(at).ok()?, tops)));
        match mount {
            None => self.marks.note(self.service, real, touch),
            Some((rest, tops)) => note_below(self.marks, tops, rest, touch),
        }
        // The image decides where a volume lands, since it may have a link there.
        if mount.is_some_and(|(rest, _)| rest.as_os_str().is_empty()) {
            self.marks.note(self.service, real, Touch::Sought);
        }
        let taken_along = |(at, _): &&(&Path, _)| touch == Touch::Moved && at.starts_with(real);
        for (_, tops) in self.mounts.iter().filter(taken_along) {
            note_below(self.marks, tops, Path::new(""), touch);
        }
    }
}

fn note_below(marks: &mut Marks, tops: &[(&str, PathBuf)], rest: &Path, touch: Touch) {
    for (holder, top) in tops {
        marks.note(holder, &PathBuf::from_iter(top.iter().chain(rest)), touch);
    }
}
