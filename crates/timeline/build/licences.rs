//! The notices of the libraries that every timeline carries a copy of.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

const BUNDLER: [&str; 2] = ["esbuild", "@esbuild"];

/// Covers every package but the bundler, since rrweb's own build holds its dependencies' code.
pub fn gather(node_modules: &Path) -> io::Result<String> {
    let mut notices = Vec::new();
    for entry in
        entries(node_modules)?.into_iter().filter(|entry| !BUNDLER.contains(&&*name(entry)))
    {
        let packages = if name(&entry).starts_with('@') { entries(&entry)? } else { vec![entry] };
        for package in packages.iter().filter(|folder| folder.join("package.json").is_file()) {
            notices.push(notice(package)?);
        }
    }
    Ok(notices.join("\n\n\n"))
}

fn notice(package: &Path) -> io::Result<String> {
    let manifest: Value = serde_json::from_slice(&fs::read(package.join("package.json"))?)?;
    let field = |key: &str| manifest[key].as_str().unwrap_or_default();
    let text = match entries(package)?.iter().find(|file| name(file).starts_with("licen")) {
        Some(file) => String::from_utf8_lossy(&fs::read(file)?).into_owned(),
        None => format!(
            "Copyright its authors: {}\nThe package has no licence file. Its licence's terms are \
             given here for other packages.",
            field("homepage")
        ),
    };
    Ok(format!("{} {} ({})\n\n{}", field("name"), field("version"), field("license"), text.trim()))
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.sort();
    Ok(paths)
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
