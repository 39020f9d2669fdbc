use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::Command;

use forkspec_context::{Project, Read};
use proptest::prelude::*;

const START: &str = "mkdir -p one/deep two; echo a >one/a; echo a >two/a; ln -s one link; \
    ln -s /project/two/a absolute; ln -s one/deep down; ln -s loop loop; ln -s /etc/passwd out";

fn reads() -> Vec<(&'static str, Read)> {
    vec![
        ("file", Read::File("one/a".into())),
        ("status", Read::Status("one/a".into())),
        ("listing", Read::Listing("one".into())),
        ("root", Read::Listing("".into())),
        ("missing", Read::File("one/b".into())),
        ("folder", Read::File("one".into())),
        ("linked", Read::File("link/a".into())),
        ("back", Read::File("down/../a".into())),
        ("absolute", Read::File("absolute".into())),
        ("loop", Read::File("loop".into())),
        ("out", Read::File("out".into())),
        ("all", Read::Everything),
    ]
}

fn digests(script: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root");
    fs::create_dir(&root).unwrap();
    let script = format!("{START}; {script}");
    assert!(
        Command::new("sh").args(["-ec", &script]).current_dir(&root).status().unwrap().success()
    );
    let project = Project::freeze(&root, "forkspec", &folder.path().join("frozen")).unwrap();
    reads().iter().map(|(_, read)| project.digest_of(read)).collect()
}

#[test]
fn a_digest_changes_when_what_was_learnt_does() {
    let before = digests("true");
    for (edit, expected) in [
        ("touch -d 2001-01-01 one/a one", ""),
        ("echo b >one/a", "file linked back all"),
        ("echo longer >one/a", "file status linked back all"),
        ("chmod +x one/a", "status all"),
        ("touch one/b", "listing missing all"),
        ("rm one/a; mkdir one/a", "file status listing linked back all"),
        ("touch README.md", "root all"),
        ("ln -sfn two link", "linked all"),
        ("echo b >two/a", "absolute all"),
        ("rm loop; touch loop", "root loop all"),
        ("mkdir one/.git; touch one/.git/HEAD", ""),
    ] {
        let after = digests(edit);
        let names = reads().into_iter().enumerate().filter(|(at, _)| before[*at] != after[*at]);
        assert_eq!(
            names.map(|(_, (name, _))| name).collect::<Vec<_>>().join(" "),
            expected,
            "{edit}"
        );
    }
}

#[test]
fn a_read_is_shown_on_one_line() {
    let reads = [Read::File("a\nb é".into()), Read::Listing("db".into()), Read::Listing("".into())];
    assert_eq!(
        reads.map(|read| read.to_string()),
        ["a\\nb é", "the list of files in db/", "the list of files in the root"]
    );
}

proptest! {
    #[test]
    fn any_name_survives_json(name: Vec<u8>) {
        let name = OsString::from_vec(name);
        let json = serde_json::to_string(&Read::File(name.clone().into())).unwrap();
        let read: Read = serde_json::from_str(&json).unwrap();
        prop_assert_eq!(read.path().map(Path::as_os_str), Some(name.as_os_str()));
    }
}
