use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use forkspec_image::Toolbox;

use crate::fixture::*;

fn run_in(root: &Path, script: &str) -> String {
    let mut command = Command::new("/usr/sbin/chroot");
    stdout(
        command
            .arg(root)
            .args(["sh", "-ec", script])
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin"),
    )
}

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
            child("built_in::a_criu_of_the_users_own_is_used_or_refused_but_never_passed_over");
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
        let mut child = child("built_in::a_mirror_that_fails_is_named_and_no_toolbox_is_left");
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

#[test]
fn the_harness_has_bun() {
    let fixture = Fixture::in_shared_home();
    let (image, usr) = fixture.images.harness(&|_| ()).unwrap();
    assert_eq!(run_in(usr.parent().unwrap(), "/usr/local/bin/bun --version"), "1.5.0\n");
    let root = fixture.unpack(&image);
    assert!(root.join("etc/passwd").exists() && !root.join("usr").exists());
}

#[test]
fn the_node_image_has_node_and_npm_and_nothing_of_the_host() {
    let fixture = Fixture::in_shared_home();
    let image = fixture.pull("forkspec/node").unwrap();
    assert_eq!(fixture.pull("forkspec/node:latest").unwrap(), image);
    let root = fixture.unpack(&image);
    assert_eq!(
        run_in(&root, "node -p 6*7; npm prefix --global; id -u node"),
        "42\n/usr/local\n1000\n"
    );

    assert_eq!(names(&root.join("etc/apt/apt.conf.d")), ["01autoremove", "70debconf", "forkspec"]);
    assert_eq!(names(&root.join("usr/local/share/ca-certificates")), [""; 0]);
    assert_eq!(fs::read_to_string(root.join("etc/resolv.conf")).unwrap(), "");
}

#[test]
fn unpacking_keeps_owners_modes_hard_links_and_capabilities() {
    let fixture = Fixture::in_shared_home();
    let dockerfile = "FROM forkspec/debian
        RUN apt-get update && apt-get install -y --no-install-recommends libcap2-bin
        RUN cp /bin/true /a && ln /a /b && chown 12:34 /a && chmod 4711 /a && setcap cap_net_bind_service=p /a
        RUN rm /etc/issue";
    let root = fixture.unpack(&fixture.build(dockerfile).unwrap());
    let [top, a, b] = ["", "a", "b"].map(|path| root.join(path).metadata().unwrap());
    assert_eq!((a.uid(), a.gid(), a.mode() & 0o7777, a.ino()), (12, 34, 0o4711, b.ino()));
    assert_eq!(run_in(&root, "/usr/sbin/getcap /a"), "/a cap_net_bind_service=p\n");
    assert_eq!(top.mode() & 0o777, 0o755);
    assert!(!root.join("etc/issue").exists());
}
