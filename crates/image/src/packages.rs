//! Installing a suite's npm dependencies into the cache, with the toolbox's Bun.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use forkspec_host::{Progress, digest, text};
use forkspec_model::{Annotate, Context, Result, problem};
use forkspec_toolbox::disk::{self, FileLock};
use forkspec_toolbox::network;
use forkspec_toolbox::parts::npm;
use serde_json::{Map, Value};

use crate::store::ImageStore;

/// Under the images' folder: one folder for each key, and Bun's downloads.
pub const INSTALLED: &str = "packages";
pub const DOWNLOADS: &str = "downloads";

/// The SDK is embedded, under both names.
const EMBEDDED: [&str; 2] = ["forkspec", "@specific.dev/spectest"];
const DEPENDENCIES: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];
/// The other fields that bear on what is installed. The suite's own scripts are not run.
const SETTINGS: [&str; 3] = ["overrides", "resolutions", "trustedDependencies"];
const LOCAL: [&str; 6] = ["file:", "link:", "workspace:", "./", "../", "/"];
/// Beside package.json, they say which packages a suite gets.
pub const PACKAGE_FILES: [&str; 6] =
    ["bun.lock", "bun.lockb", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bunfig.toml"];

pub fn install(store: &ImageStore, suite: &Path, progress: Progress) -> Result<Option<PathBuf>> {
    let shown = Path::new(suite.file_name().unwrap_or_default()).join("package.json");
    let shown = shown.display();
    let Some(original) = read(&suite.join("package.json"))? else { return Ok(None) };
    let Some(manifest) = installable(&original).within(&shown)? else {
        return Ok(None);
    };
    let mut files = vec![("package.json", manifest.into_bytes())];
    for name in PACKAGE_FILES.into_iter().chain([".npmrc"]) {
        files.extend(read(&suite.join(name))?.map(|content| (name, content)));
    }
    let contents = files.iter().flat_map(|(name, content)| [name.as_bytes(), content]);
    let key = digest::of_list(contents.chain([store.toolbox.id.as_bytes()]));
    let installed = store.folder.join(INSTALLED).join(&key);

    let _not_pruning = FileLock::shared(&store.lock_file())?;
    let waiting = || progress("Waiting for another install of the same packages");
    let _only_maker = store.claim(&key, waiting)?;
    if !installed.exists() {
        progress(&format!("Installing the dependencies of {shown}"));
        run_bun(store, &files, &installed, progress).within(&shown)?;
    }
    disk::mark_used(&installed);
    Ok(Some(installed.join("node_modules")))
}

fn run_bun(
    store: &ImageStore,
    files: &[(&str, Vec<u8>)],
    installed: &Path,
    progress: Progress,
) -> Result<()> {
    let job = store.job()?;
    let mut npmrc = network::npmrc();
    for (name, content) in files {
        match *name {
            ".npmrc" => npmrc += &String::from_utf8_lossy(content),
            name => disk::write(&job.path.join(name), content, 0o644)?,
        }
    }
    let downloads = store.folder.join(DOWNLOADS);
    disk::make_dir(&downloads)?;
    disk::mark_used(&downloads);
    let enclosure = store.enclosure().bind(&job.path, "/job").bind(&downloads, npm::DOWNLOADS);
    npm::install(enclosure, &npmrc, progress)
        .help("check the names and versions, and `registry` in .npmrc")?;

    // Only the packages are kept: the settings beside them may hold tokens.
    let (modules, made) = (job.path.join("node_modules"), job.path.join("made"));
    for folder in [&modules, &made, &store.folder.join(INSTALLED)] {
        disk::make_dir(folder)?;
    }
    disk::rename(&modules, &made.join("node_modules"))?;
    disk::rename(&made, installed)?;
    job.finish()
}

fn read(file: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        content => content.map(Some).path_context("can't read", file),
    }
}

/// The part of a `package.json` that Bun is to see. None if it has nothing to install.
fn installable(original: &[u8]) -> Result<Option<String>> {
    let text = text::decode_exactly(original);
    let json = text.as_deref().map_or(original, str::as_bytes);
    let mut manifest: Map<String, Value> =
        serde_json::from_slice(json).context("it is not a JSON object")?;
    manifest.retain(|field, _| DEPENDENCIES.contains(&&**field) || SETTINGS.contains(&&**field));
    let mut is_empty = true;
    for field in DEPENDENCIES {
        let Some(list) = manifest.get_mut(field) else { continue };
        let Some(list) = list.as_object_mut() else {
            return Err(problem!("\"{field}\" is not an object")
                .help("write it as { \"name\": \"version\" }"));
        };
        list.retain(|name, _| !EMBEDDED.contains(&&**name));
        is_empty &= list.is_empty();
        for (name, version) in list {
            let version = version.as_str().unwrap_or_default();
            if LOCAL.iter().any(|start| version.starts_with(start)) {
                return Err(problem!(
                    "\"{name}\" is a local package ({version}), which can't be installed"
                )
                .help("remove it, and import its files by a relative path"));
            }
        }
    }
    Ok((!is_empty).then(|| Value::Object(manifest).to_string()))
}
