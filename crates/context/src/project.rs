//! A project, frozen for one run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use forkspec_host::{files, settings};
use forkspec_model::problem::closest;
use forkspec_model::{Context, Problem, Result, problem};

use crate::file_set::{Content, FileEntry, FileSet};
use crate::filler::Filler;
use crate::frozen::{self, FILES, INDEX, Kind, LATE, Node, PRIVATE, RealFiles, Stat};
use crate::held;
use crate::late::LateFiles;
use crate::tree::{FrozenFile, FrozenTree};
use crate::update::Update;

/// As in Linux.
pub const MAX_SYMLINKS: usize = 40;

#[derive(Debug)]
pub struct Project {
    pub(crate) tree: Arc<FrozenTree>,
    /// The root as it was given, perhaps through a symlink.
    alias: PathBuf,
    suite: String,
    late: Mutex<LateFiles>,
    pub(crate) is_confirmed: AtomicBool,
    is_built: AtomicBool,
}

/// A file, folder or symlink of the project.
#[derive(Clone)]
pub(crate) struct Place<'a> {
    /// Relative to the root, with no symlink on the way.
    pub path: PathBuf,
    pub stat: Stat,
    kind: &'a Kind,
}

/// What is wanted of a file. One that is only compared is not copied.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Hash,
    Content,
}

pub(crate) enum Choice {
    Take,
    /// Only if it is a folder, even with nothing in it that is taken.
    Enter,
    /// Only as the folder of something else that is taken.
    Search,
    Skip,
}

impl Project {
    /// Brings the frozen tree in `into` up to date. The caller keeps other runs out of `into`.
    pub fn freeze(root: &Path, suite: &str, into: &Path) -> Result<Self> {
        Self::freeze_without(root, suite, into, &[])
    }

    /// `secrets` are withheld as well as those that [`Self::withhold`] was last given.
    pub fn freeze_without(
        root: &Path,
        suite: &str,
        into: &Path,
        secrets: &[String],
    ) -> Result<Self> {
        let opening = |path: &Path| format!("can't open {}", path.display());
        let alias = std::path::absolute(root).with_context(|| opening(root))?;
        let root = fs::canonicalize(root).with_context(|| opening(root))?;
        fs::create_dir_all(into).with_context(|| opening(into))?;
        let into = fs::canonicalize(into).with_context(|| opening(into))?;
        // The copies belong to root, set-uid bits and all.
        fs::set_permissions(&into, Permissions::from_mode(0o700))
            .with_context(|| opening(&into))?;
        let home = settings::HOME.get().and_then(|home| fs::canonicalize(home).ok());
        let own = home.into_iter().chain([into.clone()]).collect();
        let real = secrets.iter().filter_map(|file| fs::canonicalize(root.join(file)).ok());
        let inside = real.filter_map(|path| path.strip_prefix(&root).ok().map(PathBuf::from));
        let withheld = inside.chain(frozen::load_withheld(&into)).collect();
        let source = RealFiles { root, own, withheld };

        files::sweep(&into);
        if Self::is_provisional(&into) {
            Self::withdraw(&into)?;
        }
        let (files, index) = (into.join(FILES), into.join(INDEX));
        let stat = source.root_stat()?;
        if !files.is_dir() {
            frozen::remove(&index)?;
            fs::create_dir(&files).with_context(|| opening(&files))?;
        }
        let mut update =
            Update { source: &source, files: &files, index: &index, suite, changed: false };
        let tree = update.folder(Path::new(""), frozen::load_index(&index), false)?;
        if update.changed {
            frozen::save_index(&index, &tree)?;
        }
        let late = Mutex::new(LateFiles::open(into.join(LATE), &source)?);
        let tree =
            Arc::new(FrozenTree::new(source, &into, Node { stat, kind: Kind::Folder(tree) }));
        held::hold(&tree);
        let (is_confirmed, is_built) = Default::default();
        Ok(Self { tree, alias, suite: suite.to_owned(), late, is_confirmed, is_built })
    }

    /// Lets any process of the run open what is in [`Self::files`].
    pub fn fill_on_open(&self) -> Result<Filler> {
        Filler::start(&self.tree)
    }

    /// Fails if a process has been refused a file that it opened. What it did next is no result.
    pub fn check_opens(&self) -> Result<()> {
        self.tree.missed.get().cloned().map_or(Ok(()), Err)
    }

    /// Says that the services' builds have taken their files.
    pub fn note_built(&self) {
        self.is_built.store(true, Ordering::Relaxed);
    }

    /// Ends the run. If it got as far as its builds, the copies that it has not read are removed.
    pub fn close(&self) -> Result<()> {
        let is_built = self.is_built.load(Ordering::Relaxed);
        self.tree.tidy(is_built)?;
        if is_built {
            self.late().drop_untaken()?;
        }
        if self.is_confirmed.load(Ordering::Relaxed) { self.confirm() } else { Ok(()) }
    }

    /// Gives the SHA-256 of a file in [`Self::files`] without opening it, which would copy it.
    pub fn hasher(&self) -> impl Fn(&Path) -> Option<[u8; 32]> + Send + Sync + use<> {
        let tree = self.tree.clone();
        move |path| tree.file(path).map(|file| tree.hash(&file))
    }

    /// The frozen tree. It lacks `.git`, `.forkspec` and folders with a `CACHEDIR.TAG`. A file in
    /// it has its content only under [`Self::fill_on_open`].
    pub fn files(&self) -> &Path {
        &self.tree.files
    }

    pub fn root(&self) -> &Path {
        &self.tree.source.root
    }

    pub fn suite(&self) -> &str {
        &self.suite
    }

    /// The files that are build secrets. No build, volume or suite gets them.
    pub fn withheld(&self) -> &BTreeSet<PathBuf> {
        &self.tree.source.withheld
    }

    /// The frozen copy of an image's archive, and the hash of its content.
    pub fn archive(&self, path: &str) -> Result<(PathBuf, [u8; 32])> {
        match self.content(&self.require("image archive", path)?, Need::Content)? {
            Some(Content::File { copy, hash }) => Ok((copy, hash)),
            _ => Err(problem!("image archive \"{path}\" is not a file")
                .help("pack a folder in OCI's layout with `tar -C FOLDER -cf image.tar .`")),
        }
    }

    pub fn check_volume(&self, source: &str) -> Result<()> {
        self.require("volume source", source).map(drop)
    }

    /// Where a volume's source really is, from the project's root.
    pub fn volume_path(&self, source: &str) -> Result<PathBuf> {
        self.require("volume source", source).map(|place| place.path)
    }

    /// The files that a volume gets.
    pub fn volume(&self, source: &str) -> Result<FileSet> {
        self.select_volume(source, Need::Content)
    }

    pub(crate) fn select_volume(&self, source: &str, need: Need) -> Result<FileSet> {
        let top = self.require("volume source", source)?;
        let choose = |place: &Place, _: &Path| {
            if self.is_left_out(&place.path) { Choice::Skip } else { Choice::Take }
        };
        self.select(&top, need, &choose)
    }

    /// Copies a file or folder of the project to `to`, which doesn't exist yet.
    pub fn copy_volume(&self, source: &str, to: &Path) -> Result<()> {
        self.volume(source)?.copy_to(to)
    }

    /// Where a symlink leads, as it is written. None for any other path.
    pub fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let folder = self.find("folder", path.parent()?).ok()?.ok()?;
        let link = self.child(&folder, path.file_name()?).ok()??;
        let link = Some(link).filter(|link| link.stat.file_type().is_symlink())?;
        match self.content(&link, Need::Hash).ok()?? {
            Content::Symlink(target) => Some(target),
            _ => None,
        }
    }

    /// Whether this is one of the folders that a build or a volume gets only by naming it.
    pub(crate) fn is_left_out(&self, path: &Path) -> bool {
        path == Path::new(&self.suite) || PRIVATE.iter().any(|name| path.ends_with(name))
    }

    /// `what` says, for errors, what the user gave this path as.
    pub(crate) fn require(&self, what: &str, path: &str) -> Result<Place<'_>> {
        let place = self.locate(what, path)?;
        if self.withheld().contains(&place.path) {
            return Err(problem!("{what} \"{path}\" is a build secret")
                .help("only `RUN --mount=type=secret` gets that file: use another here"));
        }
        Ok(place)
    }

    pub(crate) fn locate(&self, what: &str, path: &str) -> Result<Place<'_>> {
        self.find(what, path.as_ref())?.map_err(|meant| {
            problem!("{what} \"{path}\" doesn't exist").help(match meant {
                Some(meant) => format!("did you mean \"{}\"?", meant.display()),
                None => "a relative path starts at the project's root".into(),
            })
        })
    }

    /// Follows `path` as the kernel would, but never out of the project. For a path that doesn't
    /// exist, the inner error is a similar one that does.
    pub(crate) fn find(
        &self,
        what: &str,
        path: &Path,
    ) -> Result<Result<Place<'_>, Option<PathBuf>>> {
        let named = format!("{what} \"{}\"", path.display());
        let outside = |link: Option<String>| Problem {
            details: link.into_iter().collect(),
            ..problem!("{named} is outside the project")
                .help("only the project's own files can be used: move or copy it into the project")
        };
        let Node { stat, kind } = &self.tree.top;
        let top = Place { path: PathBuf::new(), stat: *stat, kind };
        let mut way = vec![top];
        let mut rest = path.to_owned();
        let mut links = Vec::new();
        loop {
            if rest.is_absolute() {
                let inside = rest.strip_prefix(self.root()).or(rest.strip_prefix(&self.alias));
                rest = inside.map_err(|_| outside(links.pop()))?.to_owned();
                way.truncate(1);
            }
            let here = &way[way.len() - 1];
            let mut components = rest.components();
            let Some(next) = components.next() else { return Ok(Ok(here.clone())) };
            let mut after = components.as_path().to_owned();
            match next {
                Component::ParentDir if way.len() == 1 => return Err(outside(links.pop())),
                Component::ParentDir => drop(way.pop()),
                Component::Normal(name) => {
                    let Some(child) = self.child(here, name)? else {
                        let children = self.children(here)?;
                        let names = children.keys().filter_map(|name| name.to_str());
                        let meant = closest(&name.to_string_lossy(), names);
                        return Ok(Err(
                            meant.map(|n| here.path.join(n).join(after).components().collect())
                        ));
                    };
                    if !child.stat.file_type().is_symlink() {
                        way.push(child);
                    } else if let Some(Content::Symlink(target)) =
                        self.content(&child, Need::Hash)?
                    {
                        links.push(format!(
                            "{} is a symlink to {}",
                            child.path.display(),
                            target.display()
                        ));
                        if links.len() > MAX_SYMLINKS {
                            return Err(problem!("{named} is a loop of symlinks"));
                        }
                        after = target.join(after);
                    } else {
                        return Ok(Err(None));
                    }
                }
                _ => {}
            }
            rest = after;
        }
    }

    /// `top`, and what `choose` wants of all below it. It is also given each path from `top`.
    pub(crate) fn select(
        &self,
        top: &Place,
        need: Need,
        choose: &dyn Fn(&Place, &Path) -> Choice,
    ) -> Result<FileSet> {
        let mut entries = Vec::new();
        self.collect(top, PathBuf::new(), need, choose, &mut entries)?;
        self.late().save()?;
        Ok(FileSet(entries))
    }

    fn collect(
        &self,
        place: &Place,
        path: PathBuf,
        need: Need,
        choose: &dyn Fn(&Place, &Path) -> Choice,
        entries: &mut Vec<FileEntry>,
    ) -> Result<()> {
        let Some(content) = self.content(place, need)? else { return Ok(()) };
        entries.push(FileEntry { path: path.clone(), stat: place.stat, content });
        for (name, child) in self.children(place)? {
            let path = path.join(name);
            let before = entries.len();
            match choose(&child, &path) {
                Choice::Take => self.collect(&child, path, need, choose, entries)?,
                Choice::Enter if child.stat.file_type().is_dir() => {
                    self.collect(&child, path, need, choose, entries)?;
                }
                Choice::Search if child.stat.file_type().is_dir() => {
                    self.collect(&child, path, need, choose, entries)?;
                    if entries.len() == before + 1 {
                        entries.pop();
                    }
                }
                Choice::Enter | Choice::Search | Choice::Skip => {}
            }
        }
        Ok(())
    }

    fn child<'a>(&self, place: &Place<'a>, name: &OsStr) -> Result<Option<Place<'a>>> {
        let Kind::Folder(nodes) = place.kind else { return Ok(self.children(place)?.remove(name)) };
        let path = place.path.join(name);
        Ok(nodes.get(name).map(|Node { stat, kind }| Place { path, stat: *stat, kind }))
    }

    fn children<'a>(&self, place: &Place<'a>) -> Result<BTreeMap<OsString, Place<'a>>> {
        let child = |name: &OsString, stat: &Stat, kind| {
            (name.clone(), Place { path: place.path.join(name), stat: *stat, kind })
        };
        Ok(match place.kind {
            Kind::Folder(nodes) => {
                nodes.iter().map(|(name, node)| child(name, &node.stat, &node.kind)).collect()
            }
            Kind::Late if place.stat.file_type().is_dir() => {
                let listing = self.late().list(&self.tree.source, &place.path)?;
                listing.iter().map(|(name, stat)| child(name, stat, place.kind)).collect()
            }
            _ => BTreeMap::new(),
        })
    }

    /// None if it is withheld, or has vanished before it could be frozen.
    pub(crate) fn content(&self, place: &Place, need: Need) -> Result<Option<Content>> {
        let Place { path, stat, kind } = place;
        Ok(match kind {
            Kind::File(state) => {
                let file = FrozenFile { path: path.clone(), stat, state };
                let hash = match need {
                    Need::Hash => self.tree.hash(&file),
                    Need::Content => self.tree.take(&file)?,
                };
                Some(Content::File { copy: self.files().join(path), hash })
            }
            Kind::Symlink(target) => Some(Content::Symlink(target.into())),
            Kind::Withheld => None,
            Kind::Late if stat.file_type().is_file() && self.withheld().contains(path) => None,
            Kind::Late if stat.file_type().is_file() => {
                let taken = self.late().take(&self.tree.source, path, stat)?;
                taken.map(|(copy, hash)| Content::File { copy, hash })
            }
            Kind::Late if stat.file_type().is_symlink() => {
                self.tree.source.read_link(path)?.map(|target| Content::Symlink(target.into()))
            }
            Kind::Folder(_) | Kind::Late => Some(Content::Folder),
        })
    }

    fn late(&self) -> MutexGuard<'_, LateFiles> {
        frozen::lock(&self.late)
    }
}
