//! Bundles the viewer in `ui/` for the library to embed. It writes only under `OUT_DIR`.

#[path = "build/licences.rs"]
mod licences;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const UI: &str = "../../ui";
const LOCKFILE: &str = "package-lock.json";
const INPUTS: [&str; 5] = ["src", "package.json", LOCKFILE, ".npmrc", "tsconfig.json"];
const ENTRIES: [&str; 4] =
    ["src/main.tsx", "src/screens/replay.ts", "src/screens/cast.ts", "src/debug/debug.tsx"];

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

fn main() {
    for input in INPUTS {
        println!("cargo::rerun-if-changed={UI}/{input}");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets this for build scripts"));
    if let Err(error) = copy(&out).and_then(|()| install(&out)).and_then(|()| bundle(&out)) {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn copy(out: &Path) -> Result {
    // A source that was deleted must not live on in the copy.
    if out.join("src").exists() {
        fs::remove_dir_all(out.join("src"))?;
    }
    let mut copy = Command::new("cp");
    copy.arg("-RLf").args(INPUTS.map(|input| Path::new(UI).join(input))).arg(out);
    run(&mut copy, "could not copy the timeline's source: build in a whole checkout of forkspec")
}

fn install(out: &Path) -> Result {
    let (wanted, installed) = (fs::read(out.join(LOCKFILE))?, out.join("node_modules/.installed"));
    if fs::read(&installed).is_ok_and(|lockfile| lockfile == wanted) {
        return Ok(());
    }
    let mut npm = Command::new("npm");
    // esbuild's program is an optional package, which the user's settings may omit.
    npm.args(["ci", "--omit=dev", "--include=optional", "--ignore-scripts", "--prefer-offline"]);
    npm.args(["--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]);
    run(
        npm.current_dir(out),
        "npm could not install the timeline's libraries: check the network and ~/.npmrc",
    )?;
    Ok(fs::write(installed, wanted)?)
}

fn bundle(out: &Path) -> Result {
    let mut esbuild = Command::new("node");
    esbuild.arg("node_modules/esbuild/bin/esbuild").args(ENTRIES);
    esbuild.args(["--bundle", "--minify", "--format=iife", "--target=es2023"]);
    esbuild.args(["--outdir=viewer", "--entry-names=[name]", "--log-level=error"]);
    run(esbuild.current_dir(out), "esbuild could not bundle the timeline's source in ui/")?;
    Ok(fs::write(out.join("viewer/licences.txt"), licences::gather(&out.join("node_modules"))?)?)
}

fn run(command: &mut Command, failure: &str) -> Result {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| match (error.kind(), program.as_str()) {
        (ErrorKind::NotFound, "npm" | "node") => format!(
            "building forkspec needs npm and Node.js 18 or newer, and {program} is not on the \
             PATH: install them, as with `sudo apt-get install npm`"
        ),
        _ => format!("could not run {program}: {error}"),
    })?;
    match output.status.success() {
        true => Ok(()),
        false => Err(format!("{failure}\n{}", String::from_utf8_lossy(&output.stderr)).into()),
    }
}
