use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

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
