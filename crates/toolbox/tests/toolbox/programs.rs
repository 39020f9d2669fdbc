use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use forkspec_toolbox::Toolbox;

use crate::support::*;

#[test]
fn the_toolboxs_programs_run_on_the_host() {
    let toolbox = toolbox();
    assert!(Toolbox::is_made(&shared_home()));
    assert!(!Toolbox::is_made(tempfile::tempdir().unwrap().path()));
    for (program, version) in
        [("mkfs.btrfs", "btrfs-progs"), ("losetup", "util-linux"), ("bun", "1.5.0")]
    {
        assert!(stdout(toolbox.command(program).arg("--version")).contains(version), "{program}");
    }
    let criu = toolbox.criu(&|_| ()).unwrap();
    assert!(
        stdout(Command::new(&criu[0]).args(&criu[1..]).arg("--version")).starts_with("Version: ")
    );
}

#[test]
fn a_criu_of_the_users_own_is_used_or_refused_but_never_passed_over() {
    if !is_child() {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut child =
            child("programs::a_criu_of_the_users_own_is_used_or_refused_but_never_passed_over");
        return assert_passes(child.env("FORKSPEC_CRIU", folder.path().join("criu")));
    }
    let own = std::env::var("FORKSPEC_CRIU").unwrap();
    let refusal = || toolbox().criu(&|_| ()).unwrap_err().to_string().replace(&own, "/own/criu");
    let install = |version: &str| {
        write(own.as_ref(), format!("#!/bin/sh\necho Version: {version}\n"));
        fs::set_permissions(&own, fs::Permissions::from_mode(0o755)).unwrap();
    };
    let missing = refusal();
    install("4.2");
    insta::assert_snapshot!(format!("{missing}\n\n{}", refusal()));
    install("4.10");
    assert_eq!(toolbox().criu(&|_| ()).unwrap(), [&*own]);
}

#[test]
fn a_mirror_that_fails_is_named_and_no_toolbox_is_left() {
    if !is_child() {
        let (mirror, _) = serve(|_| None);
        let mut child = child("programs::a_mirror_that_fails_is_named_and_no_toolbox_is_left");
        child.env("no_proxy", "127.0.0.1");
        return assert_passes(
            child.env("FORKSPEC_DEBIAN_MIRROR", mirror.replace("//", "//me:secret@")),
        );
    }
    let home = tempfile::tempdir().unwrap();
    let message = Toolbox::ensure(home.path(), &|line| assert!(!line.contains("secret")))
        .unwrap_err()
        .to_string();
    let mirror = std::env::var("FORKSPEC_DEBIAN_MIRROR").unwrap().replace("me:secret@", "");
    insta::assert_snapshot!(message.replace(&mirror, "http://mirror"));
    assert_eq!(names(&home.path().join("toolbox")), ["lock"]);
}
