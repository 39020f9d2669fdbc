//! Finds a world's files by the marks that their copies leave when they are used.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use forkspec_observe::{Mark, PROJECT, Touch, Touched, Touches};

use crate::clue::held_by;
use crate::opens::Opens;
use crate::table::{FileFacts, Files};

#[derive(Default)]
pub struct FileFinder {
    project: Tree,
    /// What each image's build wrote.
    images: Vec<Tree>,
    /// The place of each service's image among those.
    services: HashMap<String, usize>,
}

#[derive(Default)]
struct Tree {
    by_path: HashMap<Mark, File>,
    by_name: HashMap<Mark, Vec<File>>,
    by_content: HashMap<Mark, Vec<File>>,
    /// The paths in each folder.
    entries: HashMap<Mark, Vec<Mark>>,
}

#[derive(Clone, Copy)]
struct File {
    /// Of its key in its table.
    key: Mark,
    /// None unless its copies can be told by it.
    content: Option<Mark>,
}

impl FileFinder {
    pub fn add_sources(&mut self, files: &Files) {
        for (key, facts) in files {
            let path = Path::new(OsStr::from_bytes(key.strip_suffix(b"/").unwrap_or(key)));
            self.project.add(path, key, facts);
        }
    }

    /// `services` have this image.
    pub fn add_image<'a>(
        &mut self,
        services: impl Iterator<Item = &'a String>,
        files: &[(&Path, FileFacts)],
        key_of: &dyn Fn(&Path) -> Vec<u8>,
    ) {
        let mut image = Tree::default();
        files.iter().for_each(|(path, facts)| image.add(path, &key_of(path), facts));
        self.services.extend(services.map(|name| (name.clone(), self.images.len())));
        self.images.push(image);
    }

    pub fn opens(&self, touched: &Touched) -> Opens {
        let mut opens = Opens { unknown: touched.unknown.clone(), ..Opens::default() };
        for (service, marks) in &touched.services {
            let files = opens.files.entry(service.clone()).or_default();
            let mut note = |holder: &str, file: &File, touches: Touches| {
                *files.entry(held_by(holder, file.key)).or_default() |= touches;
                // An image's file may be a copy of any of the project's that has its content.
                let content = file.content.filter(|_| holder != PROJECT);
                for original in content.iter().flat_map(|it| among(&self.project.by_content, it)) {
                    *files.entry(original.key).or_default() |= touches;
                }
            };
            for (holder, paths) in &marks.paths {
                let Some(tree) = self.tree(holder) else { continue };
                let places = opens.places.entry(holder.clone()).or_default();
                for (&path, &touches) in paths {
                    tree.reached(path, touches).for_each(|(file, how)| note(holder, file, how));
                    let is_wide = touches.has(Touch::Listed) || touches.has(Touch::Moved);
                    if is_wide || !tree.by_path.contains_key(&path) {
                        *places.entry(path).or_default() |= touches;
                    }
                }
            }
            for holder in [PROJECT, service] {
                let Some(tree) = self.tree(holder) else { continue };
                let opened = marks.contents.iter().flat_map(|it| among(&tree.by_content, it));
                opened.for_each(|file| note(holder, file, Touch::Opened.into()));
                let named = marks.names.iter().flat_map(|it| among(&tree.by_name, it));
                named.for_each(|file| note(holder, file, Touch::Namesake.into()));
            }
            opens.names.extend(&marks.names);
        }
        opens
    }

    fn tree(&self, holder: &str) -> Option<&Tree> {
        let image = || self.services.get(holder).map(|&at| &self.images[at]);
        (holder == PROJECT).then_some(&self.project).or_else(image)
    }
}

fn among<'a, T>(lists: &'a HashMap<Mark, Vec<T>>, mark: &Mark) -> &'a [T] {
    lists.get(mark).map_or(&[], Vec::as_slice)
}

impl Tree {
    fn add(&mut self, path: &Path, key: &[u8], facts: &FileFacts) {
        let content = Mark::of_hash(facts.content.bytes().first_chunk().expect("it is longer"));
        let file = File { key: Mark::of(key), content: facts.is_telling().then_some(content) };
        let mark = Mark::of_path(path);
        if self.by_path.insert(mark, file).is_some() {
            return;
        }
        self.by_name.entry(Mark::of_name(path)).or_default().push(file);
        if let Some(content) = file.content {
            self.by_content.entry(content).or_default().push(file);
        }
        if let Some(folder) = path.parent() {
            self.entries.entry(Mark::of_path(folder)).or_default().push(mark);
        }
    }

    /// The file at a path, those in it if it was listed, and all below it if it was moved.
    fn reached(&self, path: Mark, touches: Touches) -> impl Iterator<Item = (&File, Touches)> {
        let entries = |path: Mark, touch: Touch| {
            among(&self.entries, &path).iter().map(move |entry| (*entry, Touches::from(touch)))
        };
        let mut waiting = vec![(path, touches)];
        let all = std::iter::from_fn(move || {
            let (path, touches) = waiting.pop()?;
            if touches.has(Touch::Moved) {
                waiting.extend(entries(path, Touch::Moved));
            } else if touches.has(Touch::Listed) {
                waiting.extend(entries(path, Touch::InListing));
            }
            Some((path, touches))
        });
        all.filter_map(|(path, touches)| Some((self.by_path.get(&path)?, touches)))
    }
}
