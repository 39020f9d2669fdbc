//! Where a COPY puts each file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use forkspec_context::{ListedFile, Listing, Pattern};

use crate::build::plan::{PlainCopy, resolve};

/// Why the builder has to run after all.
pub type Doubt = &'static str;

/// By their paths from the image's root.
pub type Placed<'a> = BTreeMap<PathBuf, &'a ListedFile>;

/// `into_folder` says whether a file keeps its name below the destination.
pub fn place<'a>(
    copy: &PlainCopy,
    sources: &[String],
    into_folder: bool,
    files: &'a Listing,
) -> Result<Placed<'a>, Doubt> {
    let mut placed = Placed::new();
    let mut put = |path: PathBuf, file: &'a ListedFile| match placed.insert(path, file) {
        Some(other) if !other.is_folder() || other.mode != file.mode => {
            Err("two sources have one path")
        }
        _ => Ok(()),
    };
    for source in sources {
        for (path, file) in matches(source, files)? {
            if file.is_folder() {
                for (inner, file) in files.range(path.clone()..) {
                    let Ok(rest) = inner.strip_prefix(path) else { break };
                    put(copy.destination.iter().chain(rest).collect(), file)?;
                }
            } else if copy.unpacks || !file.is_file() {
                return Err("it names a symlink, or what may be an archive");
            } else {
                let name = path.file_name().filter(|_| into_folder);
                put(copy.destination.iter().chain(name).collect(), file)?;
            }
        }
    }
    placed.remove(Path::new(""));
    Ok(placed)
}

/// A wildcard may match only files.
fn matches<'a>(
    source: &str,
    files: &'a Listing,
) -> Result<Vec<(&'a PathBuf, &'a ListedFile)>, Doubt> {
    let path = resolve(Path::new(""), source);
    if source.contains(['[', '\\']) || source.contains("**") || source.contains("..") {
        return Err("a source is hard to read");
    }
    if !source.contains(['*', '?']) {
        return Ok(vec![files.get_key_value(&path).ok_or("a source is missing")?]);
    }
    let pattern = Pattern::new(&path.to_string_lossy()).or(Err("a source is hard to read"))?;
    let found: Vec<_> = files.iter().filter(|(path, _)| pattern.matches(path)).collect();
    let may_lead_on =
        |(path, file): (&PathBuf, &ListedFile)| file.is_symlink() && pattern.may_match_inside(path);
    let are_files = found.iter().all(|(_, file)| file.is_file());
    match found.is_empty() || !are_files || files.iter().any(may_lead_on) {
        true => Err("a wildcard matches nothing, or more than files"),
        false => Ok(found),
    }
}
