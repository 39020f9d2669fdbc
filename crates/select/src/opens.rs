//! Which of a world's files a step has opened. An edit that no coverage judges selects by these.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use forkspec_context::Reached;
use forkspec_observe::{Mark, Touched};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::table::{Change, FileFacts};

const TYPE_BITS: u64 = 0o170_000;
const PLAIN_FILE: u64 = 0o100_000;

/// Stands for a path in one of a world's tables: a project's file, or what a build wrote.
pub(crate) type FileId = Mark;

/// A [`Touched`] as it is kept. It tells nothing of files that the environment made itself.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Opens {
    pub(crate) sure: BTreeSet<FileId>,
    /// They have the name of a file whose content wasn't known.
    pub(crate) perhaps: BTreeSet<FileId>,
    /// Why there may be more.
    pub(crate) unknown: Option<String>,
}

/// Finds a world's files by the marks that their copies leave when they are opened.
#[derive(Default)]
pub(crate) struct FileFinder {
    by_content: HashMap<Mark, BTreeSet<FileId>>,
    by_name: HashMap<Mark, BTreeSet<(FileId, Mark)>>,
    /// For each image that was built, the id and the content of each file by its path.
    images: Vec<HashMap<Mark, (FileId, Mark)>>,
    /// The place of each service's image among those.
    services: HashMap<String, usize>,
}

impl FileFinder {
    pub fn add_sources(&mut self, reached: &[Reached]) {
        for Reached { path, hash, .. } in reached.iter().filter(|file| !file.is_folder) {
            self.add(path, Mark::of_path(path), Digest::from_sha256(*hash));
        }
    }

    /// Each file comes with its key. `services` have this image.
    pub fn add_image<'a>(
        &mut self,
        services: impl Iterator<Item = &'a String>,
        files: &[(&Path, Vec<u8>, FileFacts)],
    ) {
        let mut image = HashMap::new();
        for (path, key, facts) in files.iter().filter(|(.., facts)| is_plain(facts)) {
            let id = Mark::of(key);
            image.insert(Mark::of_path(path), (id, self.add(path, id, facts.content)));
        }
        self.services.extend(services.map(|name| (name.clone(), self.images.len())));
        self.images.push(image);
    }

    fn add(&mut self, path: &Path, id: FileId, content: Digest) -> Mark {
        let mark = Mark::of_hash(content.bytes().first_chunk().expect("it is longer"));
        if !is_empty(content) {
            self.by_content.entry(mark).or_default().insert(id);
        }
        self.by_name.entry(Mark::of_name(path)).or_default().insert((id, mark));
        mark
    }

    /// A file counts with all that have its content, since it may be a copy of any.
    pub fn opens(&self, touched: &Touched) -> Opens {
        let mut opens = Opens { unknown: touched.unknown.clone(), ..Opens::default() };
        let alike = |content: &Mark| self.by_content.get(content).into_iter().flatten().copied();
        let with_alike = |(id, content): &(FileId, Mark)| alike(content).chain([*id]);
        for (service, marks) in &touched.services {
            let image = self.services.get(service).map(|&at| &self.images[at]);
            let in_image = marks.paths.iter().filter_map(|path| image?.get(path));
            let both = |id: FileId| [id, id.within(service)];
            opens.sure.extend(in_image.flat_map(with_alike).flat_map(both));
            opens.sure.extend(marks.contents.iter().flat_map(alike).flat_map(both));
            let named = marks.names.iter().filter_map(|name| self.by_name.get(name));
            opens.perhaps.extend(named.flatten().flat_map(with_alike).flat_map(both));
        }
        opens.perhaps.retain(|id| !opens.sure.contains(id));
        opens
    }
}

impl Opens {
    /// Why a step must run. `edited` are files by their ids, each with the words for its change.
    pub(crate) fn reason(&self, edited: &[(FileId, String)], is_boot: bool) -> Option<String> {
        let who = if is_boot { "the boot" } else { "it" };
        let among = |ids: &BTreeSet<FileId>| edited.iter().find(|(id, _)| ids.contains(id));
        let sure = among(&self.sure).map(|(_, what)| format!("{what}, and {who} opened that"));
        let perhaps = || {
            let (_, what) = among(&self.perhaps)?;
            Some(format!("{what}, and {who} opened a file of that name"))
        };
        sure.or_else(perhaps).or_else(|| {
            let (why, (_, what)) = self.unknown.as_ref().zip(edited.first())?;
            Some(format!("{what}, and the files that {who} opened are not known: {why}"))
        })
    }
}

impl Change {
    pub fn id(&self) -> FileId {
        Mark::of(&self.path)
    }

    /// Whether it takes an open to notice it. A look-up follows a link with none, and `test -s`
    /// tells an empty file from another.
    pub fn needs_open(&self) -> bool {
        let mut both = self.old.iter().chain(&self.new);
        self.is_edit() && both.all(|facts| is_plain(facts) && !is_empty(facts.content))
    }
}

fn is_plain(facts: &FileFacts) -> bool {
    facts.mode & TYPE_BITS == PLAIN_FILE
}

fn is_empty(content: Digest) -> bool {
    static EMPTY: std::sync::LazyLock<Digest> = std::sync::LazyLock::new(|| Digest::of(""));
    content == *EMPTY
}
