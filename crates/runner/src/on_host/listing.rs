//! The files in a folder of the host's, and those of them that `--each` names.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use forkspec_model::{Annotate, Context, Result, problem};
use globset::GlobBuilder;

const PASSED_OVER: [&str; 5] =
    [".git", ".forkspec", ".pytest_cache", "__pycache__", "node_modules"];

/// Each path begins with `top`. Caches, packages and links to folders are passed over.
pub fn files_in(top: &Path) -> BTreeSet<PathBuf> {
    let (mut files, mut folders) = (BTreeSet::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.extend(path.is_file().then_some(path));
            } else if !PASSED_OVER.iter().any(|name| path.ends_with(name))
                && !path.join("CACHEDIR.TAG").exists()
            {
                folders.push(path);
            }
        }
    }
    files
}

/// As the patterns spell them, from the current folder.
pub fn matching(patterns: &[String]) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for pattern in patterns {
        if Path::new(pattern).is_file() {
            files.insert(pattern.into());
            continue;
        }
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = glob.context("--each").help("use *, **, ?, [a-z] and {a,b}")?.compile_matcher();
        let is_plain =
            |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{', '\\']);
        let top = PathBuf::from_iter(Path::new(pattern).iter().take_while(is_plain));
        let found = match top.as_os_str().is_empty() {
            true => files_in(".".as_ref())
                .iter()
                .flat_map(|it| it.strip_prefix("."))
                .map(Into::into)
                .collect(),
            false => files_in(&top),
        };
        let mut found = found.into_iter().filter(|path| glob.is_match(path)).peekable();
        if found.peek().is_none() {
            return Err(problem!("--each {pattern}: no file matches").help(
                "give a pattern from the current folder, such as 'e2e/**/*.hurl', in quotes",
            ));
        }
        files.extend(found);
    }
    Ok(files)
}
