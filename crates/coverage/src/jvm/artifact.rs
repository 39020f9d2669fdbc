//! Sorts what a jar or a class file holds into the code of each source, and the rest. The times
//! and the order of a jar's entries don't count.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Seek};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use zip::ZipArchive;

use super::class::Class;
use super::sources::Sources;
use crate::artifact::{Artifact, Hash, add};

/// Spring Boot's plugin for Maven keeps the plain jar as `.jar.original`.
pub const ARCHIVES: [&str; 4] = ["jar", "war", "ear", "original"];
/// An ear has wars, which have jars.
const MOST_NESTING: u32 = 3;
/// A larger entry is not opened, and counts as a resource.
const MOST_BYTES: u64 = 256 << 20;

/// None if it can't be read, or has no class of the project's.
pub fn artifact(name: &str, mut file: impl Read + Seek, sources: &Sources) -> Option<Artifact> {
    let mut contents = Contents { sources, code: BTreeMap::new(), rest: Sha256::new() };
    let is_class = name.ends_with(".class");
    if !is_class {
        contents.archive(file, 0)?;
    } else if sources.may_have(name) {
        contents.class("", &read(&mut file)?)?;
    }
    let code = contents.code.into_iter();
    let code: BTreeMap<_, _> =
        code.map(|(path, (text, code))| (path, (text, code.finalize().into()))).collect();
    if code.is_empty() {
        return None;
    }
    // Any rebuild gives a jar new times. Its hashes tell whether an edit did more.
    let sources = if is_class { code.keys().cloned().collect() } else { sources.paths() };
    Some(Artifact { sources, code, rest: contents.rest.finalize().into() })
}

struct Contents<'a> {
    sources: &'a Sources,
    code: BTreeMap<PathBuf, (Hash, Sha256)>,
    rest: Sha256,
}

impl Contents<'_> {
    fn archive(&mut self, file: impl Read + Seek, depth: u32) -> Option<()> {
        let mut archive = ZipArchive::new(file).ok().filter(|it| !it.has_duplicate_names())?;
        let names = archive.file_names_raw().map(|name| String::from_utf8_lossy(name).into_owned());
        let mut names = Vec::from_iter(names.zip(0..));
        names.sort_unstable();
        for (name, index) in names {
            let entry = archive.by_index_data(index).ok()?;
            let mut content = format!("{} {}", entry.crc32(), entry.size()).into_bytes();
            let mut open = || read(&mut archive.by_index(index).ok()?);
            let kind = name.rsplit('.').next().unwrap_or_default();
            let may_be_own = kind == "class" && self.sources.may_have(&name);
            let is_nested = ARCHIVES.contains(&kind) && depth < MOST_NESTING;
            if may_be_own && open().and_then(|bytes| self.class(&name, &bytes)).is_some() {
                continue;
            } else if is_nested
                && open().and_then(|it| self.archive(Cursor::new(it), depth + 1)).is_some()
            {
                content.clear();
            } else if name.starts_with("META-INF/maven/") && name.ends_with("/pom.properties") {
                // Maven puts the time in a comment.
                let text = open()?;
                let lines = text.split_inclusive(|&byte| byte == b'\n');
                content = lines.filter(|it| !it.starts_with(b"#")).flatten().copied().collect();
            }
            add(&mut self.rest, name);
            add(&mut self.rest, content);
        }
        Some(())
    }

    /// None unless it is the project's.
    fn class(&mut self, name: &str, bytes: &[u8]) -> Option<()> {
        let class = Class::read(bytes)?;
        let sources =
            Some(self.sources.of(&class.name, &class.file)).filter(|it| !it.is_empty())?;
        // It may be from any of them.
        let mut texts = Sha256::new();
        sources.iter().for_each(|source| texts.update(source.hash));
        let texts = texts.finalize().into();
        for source in sources {
            let (_, code) = self.code.entry(source.path.clone()).or_insert((texts, Sha256::new()));
            add(code, name);
            add(code, bytes);
        }
        class.declarations.into_iter().for_each(|hash| add(&mut self.rest, hash));
        Some(())
    }
}

fn read(file: &mut impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = file.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    ((length as u64) < MOST_BYTES).then_some(bytes)
}
