//! `forkspec docs` and `init --agents`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::project::Project;
use crate::stack::bare;

#[test]
fn the_manual_is_printed_without_a_project() {
    let project = Project::empty();
    let docs = |args: &[&str]| project.run(&[&["docs"], args].concat());
    assert!(docs(&[]).exits(0).stdout.contains(": browser, golden-files, terminal\n"));
    assert_eq!(docs(&["agents"]).exits(0).stdout, include_str!("../../../../docs/agents.md"));

    let found = docs(&["--search", "Rewind SNAPSHOT"]).exits(0).stdout;
    assert!(found.starts_with("by-hand#snapshot-and-rewind\n"), "{found}");
    let section = docs(&[found.lines().next().unwrap()]).exits(0).stdout;
    assert!(section.starts_with("### `snapshot` and `rewind`\n"), "{section}");

    assert!(docs(&["browsr"]).exits(2).stderr.contains("did you mean \"browser\"?"));
    assert!(docs(&["tests#pol"]).exits(2).stderr.contains(" poll,"));
    docs(&["--search", "rewind xyzzy"]).exits(2);
}

#[test]
fn the_index_for_agents_leaves_the_rest_of_its_file_alone() {
    let project = bare("");
    let (link, file) = (project.path().join("AGENTS.md"), project.path().join("RULES.md"));
    let own = b"# Rules\r\n\r\nSay caf\xe9.";
    fs::write(&file, own).unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    symlink("RULES.md", &link).unwrap();
    let init = || project.run(&["init", "--agents"]);

    assert_eq!(init().exits(0).stdout, "Added a section to AGENTS.md\n");
    let added = fs::read(&file).unwrap();
    let section = String::from_utf8(added.strip_prefix(own).unwrap().into()).unwrap();
    assert!(section.contains("`forkspec docs`") && !section.replace("\r\n", "").contains('\n'));
    assert_eq!(init().exits(0).stdout, "AGENTS.md is up to date\n");

    let with = |section: &str| [own, section.as_bytes(), b"More."].concat();
    fs::write(&file, with(&section.replace("manual", "book"))).unwrap();
    init().exits(0);
    assert_eq!(fs::read(&file).unwrap(), with(&section));
    assert!(link.is_symlink() && file.metadata().unwrap().permissions().mode() & 0o777 == 0o640);

    let unpaired = with(&section.replace("<!-- forkspec:end -->", ""));
    fs::write(&file, &unpaired).unwrap();
    assert!(init().exits(2).stderr.contains("not as one pair"));
    assert_eq!(fs::read(&file).unwrap(), unpaired);
}
