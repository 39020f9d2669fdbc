//! Who else uses a changed name that a module makes public.
//!
//! The files that spell the name are its users. That is all of them only if nothing can get at the
//! name without spelling it, and no library knows it, as a framework knows `loader` or `DEBUG`.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regex::bytes::Regex;

use crate::baseline::key;
use crate::blobs::Damaged;
use crate::impact::{Comparison, Edits, Seen};
use crate::outline::{ChangedName, Fate, Language, Links, Outline};

/// A package's entry is imported by the name of its folder or its package.
const ENTRIES: [&str; 5] = ["index", "main", "mod", "__init__", "__main__"];
/// A file that has none of these, nor a module's name, can't take that module whole.
const LOADERS: &str = r"\bimport\s*\(|\brequire\b|import\.meta|import_|__import__|pkgutil|__main__|modules|f_globals|getmodule";
/// No program reads them.
const PROSE: [&str; 2] = ["md", "rst"];

/// Both by the file's key.
#[derive(Debug, Default)]
pub(crate) struct Exports {
    /// The files that spell changed names of others.
    pub users: HashMap<String, (PathBuf, BTreeSet<ChangedName>)>,
    /// The files whose loaders must all run, each with the reason.
    pub exposed: HashMap<String, String>,
}

struct Source {
    key: String,
    path: PathBuf,
    bytes: Vec<u8>,
}

struct Search<'a> {
    comparison: &'a Comparison<'a>,
    edits: &'a Edits,
    sources: &'a [Source],
    /// Those that may load a module whose name they don't spell.
    loaders: OnceCell<Vec<&'a Source>>,
    found: Exports,
}

impl Exports {
    pub fn find(comparison: &Comparison, edits: &Edits) -> Result<Self, Damaged> {
        let Comparison { seen, blobs, present, .. } = comparison;
        let mut changed = BTreeSet::new();
        for (key, path) in &edits.files {
            let shapes = seen.loaded.get(key.as_str());
            let Some((shapes, outline)) = shapes.zip(present.outline(path)) else { continue };
            for &shape in shapes {
                let names = outline.since(&blobs.get(shape)?, &BTreeSet::new()).names;
                changed
                    .extend(names.into_iter().filter(|it| it.is_public).map(|it| (key, path, it)));
            }
        }
        if changed.is_empty() {
            return Ok(Self::default());
        }
        let sources = sources(comparison)?;
        let (loaders, found) = Default::default();
        let mut search = Search { comparison, edits, sources: &sources, loaders, found };
        for (key, path, name) in changed {
            if let Err(why) = search.follow(path, &name) {
                let why = format!("{}: {}, and {why}", path.display(), name.describe());
                search.found.exposed.entry(key.clone()).or_insert(why);
            }
        }
        Ok(search.found)
    }
}

/// All that services are given.
fn sources(Comparison { new, blobs, present, .. }: &Comparison) -> Result<Vec<Source>, Damaged> {
    let mut paths = BTreeSet::new();
    for table in new.services.values().flat_map(|it| [&it.built, &it.mounted]).chain([&new.fixed]) {
        paths.extend(table.files(blobs)?.into_keys());
    }
    let read = |name: Vec<u8>| {
        let path = PathBuf::from(OsStr::from_bytes(&name));
        let is_prose = path.extension().is_some_and(|it| PROSE.iter().any(|prose| it == *prose));
        let bytes = (!is_prose).then(|| present.bytes(&path))??;
        Some(Source { key: key(&name), path, bytes })
    };
    Ok(paths.into_iter().filter_map(read).collect())
}

impl<'a> Search<'a> {
    /// Adds the users of a name. An error says why there may be others.
    fn follow(&mut self, path: &Path, name: &ChangedName) -> Result<(), String> {
        let Some(language) = Language::of(path) else { return Ok(()) };
        self.check_closed(path, language)?;
        let word = pattern(&format!(r"(?-u)(^|\W){}(\W|$)", regex::escape(&name.name)));
        for source in self.sources.iter().filter(|it| it.path != path && word.is_match(&it.bytes)) {
            if Language::of(&source.path).is_some_and(|other| other != language) {
                continue;
            }
            let outline = self.outline(source, language)?;
            let is_imported = outline.links.names.contains(&name.name);
            if !is_imported && !outline.spells(&name.name) {
                continue;
            }
            let shown = source.path.display();
            let mut holders = self.comparison.holders.values();
            if holders.any(|it| it.unreported.contains(&source.key) && !it.reported.is_empty()) {
                return Err(format!("{shown}, which isn't covered, may use it"));
            }
            // A bundler leaves no trace of a file that only passes the name on.
            let Seen { loaded, outputs, .. } = self.comparison.seen;
            if is_imported && !outputs.is_empty() && !loaded.contains_key(source.key.as_str()) {
                return Err(format!("{shown}, which was never seen to load, imports it"));
            }
            // An import of a name that is missing fails.
            let is_edited = self.edits.files.contains_key(&source.key);
            if is_imported && (name.fate == Fate::Removed || name.fate == Fate::Added && !is_edited)
            {
                return Err(format!("{shown} imports it"));
            }
            if is_imported && language == Language::Python {
                self.check_closed(&source.path, language)?;
            }
            let user = self.found.users.entry(source.key.clone());
            user.or_insert_with(|| (source.path.clone(), BTreeSet::new())).1.insert(name.clone());
        }
        let library = self
            .comparison
            .present
            .registry()
            .library_with(&word, &|it| Language::of(it) == Some(language));
        library.map_or(Ok(()), |library| Err(format!("{} may use it", library.display())))
    }

    /// Whether a module's names can only be had by spelling them.
    fn check_closed(&self, path: &Path, language: Language) -> Result<(), String> {
        let shown = path.display();
        let name = path.file_name().and_then(OsStr::to_str).and_then(|it| it.split('.').next());
        let Some(module) = name.filter(|it| {
            !it.is_empty() && !ENTRIES.contains(it) || *it == "main" && language == Language::Python
        }) else {
            return Err(format!("{shown} may be imported by another name"));
        };
        let escaped = regex::escape(module);
        let spelled = pattern(&escaped);
        // As Django and Celery are told where their settings are, and as a server is its program.
        let as_settings = pattern(&format!(r#"(?m)(["'=]|: )([\w.]+\.)?{escaped}(["'\s]|$)"#));
        let as_program = pattern(&format!(r"\b{escaped}(\.py\b|:\w)"));
        let commands = self.comparison.present.registry().commands().into_bytes();
        let texts = self.sources.iter().filter(|it| spelled.is_match(&it.bytes));
        let mut is_imported = false;
        if language == Language::Python {
            let mut texts = texts
                .clone()
                .filter(|it| Language::of(&it.path) != Some(Language::JavaScript))
                .map(|it| &it.bytes)
                .chain([&commands]);
            if texts.clone().any(|text| as_settings.is_match(text)) {
                return Err(format!("{shown} may be loaded by its name"));
            }
            is_imported = texts.any(|text| as_program.is_match(text));
        }
        let loaders = self.loaders.get_or_init(|| {
            let loads = pattern(LOADERS);
            Vec::from_iter(self.sources.iter().filter(|it| loads.is_match(&it.bytes)))
        });
        for source in texts.chain(loaders.iter().copied()) {
            if Language::of(&source.path) != Some(language) && !is_component(source, module) {
                continue;
            }
            let Links { modules, whole, takes_any, reflects, .. } =
                &self.outline(source, language)?.links;
            if *takes_any || whole.contains(module) || *reflects && source.path == path {
                return Err(format!("{} may use all of {shown}", source.path.display()));
            }
            is_imported |= modules.contains(module);
        }
        is_imported
            .then_some(())
            .ok_or_else(|| format!("no file imports {shown}, so a library may"))
    }

    fn outline(&self, source: &Source, language: Language) -> Result<Arc<Outline>, String> {
        let is_same = Language::of(&source.path) == Some(language);
        let outline = is_same.then(|| self.comparison.present.outline(&source.path)).flatten();
        outline.ok_or_else(|| format!("{} may use it", source.path.display()))
    }
}

/// Whether it has a script inside it that may import the module, as a Vue or Svelte file does.
fn is_component(source: &Source, module: &str) -> bool {
    let imports =
        format!(r#"\bimport\b[^;]*[/"']{}[."']|import\.meta\.glob"#, regex::escape(module));
    Language::of(&source.path).is_none() && pattern(&imports).is_match(&source.bytes)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the names in it are escaped")
}
