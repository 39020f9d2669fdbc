use crate::on_own_host;
use crate::project::Project;

fn forking() -> Project {
    let project = Project::suite(
        r#"export const env = defineEnvironment({ name: "host", services: {} });
        const sees = () => expectRaw("links", require("node:fs").readdirSync("/sys/class/net").sort()).toEqual(["eth0", "lo"]);
        env.test("live", sees);
        env.test("restored", sees);"#,
    );
    // It makes all that a run needs of the usual cache's toolbox.
    project.run(&["list"]).exits(0);
    project
}

const BORROW_TOOLBOX: &str = r#"mkdir -m 700 "$FORKSPEC_HOME/toolbox"
    mount --bind "$USUAL/toolbox" "$FORKSPEC_HOME/toolbox""#;

#[test]
fn it_forks_with_a_noatime_masked_sys_and_a_dev_without_loop_devices() {
    let script = format!(
        r#"{BORROW_TOOLBOX}
        mount -o remount,bind,noatime,nodev,nosuid "$FORKSPEC_HOME/toolbox"
        # As on WSL2.
        mount -o remount,bind,noatime /sys
        mount -o remount,bind,noatime /proc
        # As in a container.
        mount -t tmpfs none /sys/kernel/mm
        mkdir dev && mount -t tmpfs none dev
        cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
        mkdir dev/pts && mount -t devpts none dev/pts
        mount --move dev /dev
        "$FORKSPEC" test --no-check --engine criu --jobs 1"#
    );
    let run = on_own_host(&forking(), &script).exits(0);
    assert!(run.stdout.contains("2 passed") && run.stdout.contains("restore"), "{}", run.output());
}

#[test]
fn a_machine_that_lacks_something_is_refused_before_a_toolbox_is_made() {
    let project = forking();
    let cases = [
        (
            r#"mount -t tmpfs -o noexec none "$FORKSPEC_HOME""#,
            "can't be the cache: it is mounted noexec\n  help: set FORKSPEC_HOME",
        ),
        (
            "mount -t tmpfs none /sys/fs/cgroup",
            "no version 2 cgroup is mounted at /sys/fs/cgroup or its folder unified\n  help: mount one",
        ),
        (
            "findmnt -n -t cgroup2 -o TARGET | xargs -n 1 mount -o remount,bind,ro",
            "Read-only file system (os error 30)\n  help: mount /sys/fs/cgroup writable",
        ),
    ];
    for (change, message) in cases {
        for command in ["test", "doctor"] {
            let run = on_own_host(&project, &format!("{change}\n\"$FORKSPEC\" {command}")).exits(2);
            assert!(run.stderr.contains(message), "{}", run.output());
            assert!(!run.output().contains("make the toolbox"), "{}", run.output());
        }
    }
}

#[test]
fn a_build_trusts_the_certificates_of_a_host_that_keeps_them_as_fedora_does() {
    let project = Project::suite(
        r#"const image = { type: "dockerfile", content: "FROM forkspec/debian\nRUN grep RmVkb3Jh $SSL_CERT_FILE" };
        const app = { image, command: ["sleep", "infinity"] };
        export const env = defineEnvironment({ name: "trust", services: { app } });
        env.test("builds", () => {});"#,
    );
    // This mounts the usual cache's disk where every namespace sees it.
    project.run(&["list"]).exits(0);
    let script = r#"mkdir -p etc/pki/ca-trust/extracted/pem
        printf -- '-----%s CERTIFICATE-----\nRmVkb3Jh\n' BEGIN END > etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
        mount -t overlay -o lowerdir=etc:/etc overlay /etc
        FORKSPEC_HOME=$USUAL "$FORKSPEC" test --no-check --no-cache --engine replay"#;
    assert!(on_own_host(&project, script).exits(0).stdout.contains("1 passed"));
}
