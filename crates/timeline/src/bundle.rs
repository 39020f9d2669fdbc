//! Makes the viewer's scripts from the embedded source, once for each version of that source.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use forkspec_image::{Images, Progress, Toolbox};
use forkspec_model::{Context, Problem, Result};
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::licences;

static SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../ui/src");
const MANIFEST: &str = include_str!("../../../ui/package.json");
const TSCONFIG: &str = include_str!("../../../ui/tsconfig.json");

/// The version of a bundle's folder.
const FORMAT: &str = "1";
const FOLDER: &str = "timeline";
const BUILD: [&str; 9] = [
    "build",
    "src/main.tsx",
    "src/screens/replay.ts",
    "src/screens/cast.ts",
    "--outdir=made",
    "--entry-naming=[name].[ext]",
    "--target=browser",
    "--format=iife",
    "--production",
];

pub const SCRIPT: &str = "main.js";
pub const STYLE: &str = "main.css";
pub const LICENCES: &str = "licences.txt";

/// The bundle in the cache `home`, if it is made and this user can read it. It needs no root.
pub fn bundled(home: &Path) -> Option<PathBuf> {
    let folder = home.join(FOLDER).join(key());
    fs::File::open(folder.join(SCRIPT)).is_ok().then_some(folder)
}

/// The folder that [`crate::html`] takes as `libraries`. Making it needs root and npm's registry.
pub fn bundle(
    toolbox: &Toolbox,
    images: &Images,
    home: &Path,
    progress: Progress,
) -> Result<PathBuf> {
    if let Some(folder) = bundled(home) {
        return Ok(folder);
    }
    let all = home.join(FOLDER);
    let cannot_write = || format!("could not write in {}", all.display());
    let work = fs::create_dir_all(&all)
        .and_then(|()| fs::set_permissions(&all, Permissions::from_mode(0o755)))
        .and_then(|()| tempfile::tempdir_in(&all))
        .with_context(cannot_write)?;
    let source = work.path().join("viewer");
    write_source(&source).with_context(cannot_write)?;

    let packages = images
        .install_packages(&source, progress)
        .map_err(|problem| {
            let help = "the first timeline needs the npm registry: check the network and ~/.npmrc";
            problem.within("could not make the timeline").help(help)
        })?
        .ok_or_else(|| Problem::new("the timeline's package.json lists no dependencies"))?;
    symlink(&packages, source.join("node_modules")).with_context(cannot_write)?;

    progress("Bundling the timeline's viewer");
    let mut bun = toolbox.command("bun");
    let built = bun.env_clear().args(BUILD).current_dir(&source).output();
    let built = built.context("could not run the toolbox's Bun")?;
    if !built.status.success() {
        return Err(Problem::new(format!("could not bundle the timeline ({})", built.status))
            .detail(String::from_utf8_lossy(&built.stderr))
            .help("run `forkspec cache clean`, and try again"));
    }

    let made = source.join("made");
    licences::gather(&packages)
        .and_then(|notices| fs::write(made.join(LICENCES), notices))
        .and_then(|()| open_to_all(&made))
        .with_context(cannot_write)?;
    // If another forkspec was quicker, its bundle is as good.
    let folder = all.join(key());
    match fs::rename(&made, &folder) {
        Err(error) if bundled(home).is_none() => Err(error).with_context(cannot_write),
        _ => Ok(folder),
    }
}

fn write_source(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder.join("src"))?;
    SOURCE.extract(folder.join("src"))?;
    let manifest: Value = serde_json::from_str(MANIFEST)?;
    let for_users = json!({ "dependencies": manifest["dependencies"] });
    fs::write(folder.join("package.json"), for_users.to_string())?;
    fs::write(folder.join("tsconfig.json"), TSCONFIG)
}

fn open_to_all(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        fs::set_permissions(entry?.path(), Permissions::from_mode(0o644))?;
    }
    fs::set_permissions(folder, Permissions::from_mode(0o755))
}

fn key() -> String {
    fn add(folder: &Dir, hash: &mut Sha256) {
        for file in folder.files() {
            hash.update(Sha256::digest(file.path().as_os_str().as_encoded_bytes()));
            hash.update(Sha256::digest(file.contents()));
        }
        folder.dirs().for_each(|inner| add(inner, hash));
    }
    let mut hash = Sha256::new();
    for part in [FORMAT, MANIFEST, TSCONFIG].iter().chain(&BUILD) {
        hash.update(Sha256::digest(part));
    }
    add(&SOURCE, &mut hash);
    format!("{:x}", hash.finalize())[..16].to_owned()
}
