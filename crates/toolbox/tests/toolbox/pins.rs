//! Pinned packages, from stand-ins for a mirror and for Debian's snapshot archive.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use forkspec_toolbox::Toolbox;

use crate::support::*;

const NAME: &str = "pins::criu_comes_from_either_source_and_a_failed_download_is_tried_again";

/// The usual toolbox's folder, with CRIU's in it.
fn usual_criu() -> PathBuf {
    let argv = toolbox().criu(&|_| ()).unwrap();
    Path::new(argv.last().unwrap()).ancestors().nth(3).unwrap().into()
}

/// Serves CRIU's packages, each at the path that `place` gives for its file.
fn source(place: impl Fn(&Path) -> Option<String>) -> (String, Arc<Mutex<Vec<String>>>) {
    let debs = usual_criu().join("debs");
    let files = names(&debs).into_iter().map(|name| debs.join(name));
    let files: Vec<_> = files.filter_map(|file| Some((place(&file)?, file))).collect();
    serve(move |head| {
        let asked = head.split(' ').nth(1)?.replace("%2b", "+");
        files
            .iter()
            .find(|(path, _)| asked.ends_with(path))
            .map(|(_, file)| fs::read(file).unwrap())
    })
}

#[test]
fn criu_comes_from_either_source_and_a_failed_download_is_tried_again() {
    if is_child() {
        let toolbox = Toolbox::ensure(env::var("OWN_HOME").unwrap().as_ref(), &|_| ()).unwrap();
        return match toolbox.criu(&|_| ()) {
            Ok(argv) => print!("{}", stdout(Command::new(&argv[0]).args(&argv[1..]).arg("-V"))),
            Err(problem) => println!("{problem}"),
        };
    }
    let (home, criu) = (tempfile::tempdir().unwrap(), usual_criu());
    let usual = criu.parent().unwrap();
    let own = home.path().join("toolbox").join(usual.file_name().unwrap());
    fs::create_dir_all(&own).unwrap();
    for entry in ["id", "root", "debian"] {
        std::os::unix::fs::symlink(usual.join(entry), own.join(entry)).unwrap();
    }
    let run = |mirror: &str, snapshot: &str| {
        let mut child = child(NAME);
        child.env("OWN_HOME", home.path()).env("no_proxy", "127.0.0.1");
        child.env("FORKSPEC_DEBIAN_MIRROR", mirror.replace("//", "//me:secret@"));
        stdout(child.env("FORKSPEC_DEBIAN_SNAPSHOT", snapshot))
    };
    let (mirror, _) = source(|file| {
        let name = file.file_name()?.to_str()?;
        (!name.starts_with("libcompel")).then(|| format!("/{name}"))
    });

    let (forger, _) = serve(|_| Some(b"another file".into()));
    let said = run(&mirror, &forger);
    for words in ["can't download libcompel1_", "404  Not Found", "Hash Sum mismatch", "run again"]
    {
        assert!(said.contains(words) && !said.contains("secret"), "{words}\n{said}");
    }
    assert!(!names(&own).iter().any(|name| name.starts_with("criu") && !name.ends_with(".lock")));

    let (snapshot, asked) =
        source(|file| Some(format!("/file/{}", &stdout(Command::new("sha1sum").arg(file))[..40])));
    assert!(run(&mirror, &snapshot).contains("Version: 4.2.1"));
    assert!(run(&forger, &forger).contains("Version: 4.2.1"));
    assert_eq!(asked.lock().unwrap().len(), 1);
}
