//! Selection by what services look at, look for and list.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::editing::each;
use crate::project::Project;

/// Each test is a command in a restored fork. `app` is in the image, and `data` is a volume.
const SUITE: &str = r#"
    const content = `FROM forkspec/debian\nCOPY app /app\nRUN ln -s app/views /views`;
    const app = {
      image: { type: "dockerfile", content },
      command: "test -e /data/flag; ls /data/plugins; touch /tmp/up; exec sleep infinity",
      readyCheck: { type: "exec", command: "test -e /tmp/up" },
      volumes: [{ source: "data", target: "/data" }, { name: "seeded", target: "/app/seeds" }],
    };
    const other = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity", volumes: [{ name: "seeded", target: "/in" }] };
    export const env = defineEnvironment({ name: "lookups", services: { app, other } });
    const runs = (name, command, service = "app", options = {}) =>
      env.test(name, options, async (ctx) => expect((await ctx.exec(service, command)).exitCode).toBe(0));
    runs("opens", "cat /app/views/a/show.html");
    runs("stats", "cd /views/b && stat ../a/show.html");
    runs("stats-a-namesake", "stat /app/views/b/show.html");
    runs("only-finds", "test -r /app/views/a/show.html");
    runs("renames-and-writes", "mv /data/one /data/new && echo >> /data/new");
    runs("links-and-writes", "ln /app/two /app/new && echo >> /app/new");
    runs("own-namespace", "unshare -Urm cat /data/three");
    runs("own-mount", "unshare -Urm sh -c 'mount --bind /data/bound /mnt && cat /mnt/four'");
    runs("passing-link", "ln -s /data/linked /tmp/link && stat /tmp/link/five && rm /tmp/link");
    runs("long-path", "stat /data/$(printf './%.0s' $(seq 2000))six");
    runs("through-a-volume", "stat /in/seven", "other");
    runs("misses", "! test -e /views/b/edit.html");
    runs("misses-a-folder", "! cat /data/themes/dark/main.css");
    runs("misses-a-program", "! /app/hook");
    runs("lists", "ls /data/fixtures");
    runs("finds", "find /app/mails -name none");
    runs("loses", "test -r /data/old");
    runs("may-run", "test -x /app/tool || true");
    const holds = runs("holds-a-folder", `perl -e 'opendir D, "/data/inbox"; fork and exit; close STDOUT; close STDERR;
      select undef, undef, undef, 0.01 until -e "/tmp/go"; readdir D; mkdir "/tmp/done"'`);
    runs("lists-what-is-held", "touch /tmp/go; until test -e /tmp/done; do sleep 0.01; done", "app", { dependsOn: holds });
    env.test("sibling", { dependsOn: holds }, () => {});"#;

const EDITED: &str = "app/views/a/show.html data/one app/two data/three data/bound/four \
    data/linked/five data/six app/seeds/seven app/unused data/unused";
const OTHERS: &str = "app/views/b/show.html data/plugins/a data/fixtures/a app/mails/deep/a \
    app/mails/deep/b data/old app/tool data/inbox/a data/spare";
const ADDED: &str = "app/views/b/edit.html data/themes/light.css app/hook data/fixtures/b \
    data/inbox/b app/views/a/edit.html data/drafts/a";

#[test]
fn a_change_selects_the_tests_that_looked_at_the_file_or_for_it() {
    let project = Project::suite(SUITE);
    let at = |path: &str| project.path().join(path);
    EDITED.split(' ').chain(OTHERS.split(' ')).for_each(|it| project.write(it, &format!("1 {it}")));
    let first = project.test(&[]).passes(21);
    let all = Vec::from_iter(first.statuses().into_iter().map(|(name, _)| name)).join(" ");
    for (path, why) in [("data/flag", "looked for that"), ("data/plugins/b", "listed its folder")] {
        project.write(path, "");
        let why = format!("{path} was added, and the boot {why}");
        assert_eq!(project.listed(&["--affected"]), each(&all, &why));
        fs::remove_file(at(path)).unwrap();
    }

    EDITED.split(' ').chain(ADDED.split(' ')).for_each(|it| project.write(it, &format!("2 {it}")));
    fs::rename(at("data/old"), at("data/renamed")).unwrap();
    ["app/mails/deep/b", "data/spare"].iter().for_each(|path| fs::remove_file(at(path)).unwrap());
    fs::set_permissions(at("app/tool"), fs::Permissions::from_mode(0o755)).unwrap();
    insta::assert_snapshot!(project.test(&["--affected"]).exits(1).selected(), @r"
    opens: app/views/a/show.html changed, and it opened that
    stats: app/views/a/show.html changed, and it looked at that
    renames-and-writes: data/one changed, and it moved, linked or mounted that
    links-and-writes: app/two changed, and it moved, linked or mounted that
    own-namespace: data/three changed, and it opened that
    own-mount: data/bound/four changed, and it moved, linked or mounted that
    passing-link: data/linked/five changed, and it moved, linked or mounted that
    long-path: data/six changed, and it looked at that
    through-a-volume: app/seeds/seven changed, and it looked at that
    misses: app/views/b/edit.html was added, and it looked for that
    misses-a-folder: data/themes/ was added, and it looked for that
    misses-a-program: app/hook was added, and it looked for that
    lists: data/fixtures/b was added, and it listed its folder
    finds: app/mails/deep/b was removed, and it listed its folder
    loses: data/old was removed, and it looked for that
    may-run: app/tool changed, and it looked for that
    holds-a-folder: a descendant needs it
    lists-what-is-held: data/inbox/b was added, and it listed its folder
    ");
}

const IDLE: &str = r#"
    const app = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity", volumes: [{ source: "app", target: "/app" }] };
    export const env = defineEnvironment({ name: "unknown", services: { app } });
    const runs = (name, command) =>
      env.test(name, async (ctx) => expect((await ctx.exec("app", command)).exitCode).toBe(0));
    env.test("idles", () => {});"#;

#[test]
fn stress_a_test_whose_lookups_are_not_known_runs_with_the_reason() {
    let tests = r#"
        runs("floods", `perl -e '-e "/tmp/$_", $_ % 1000 or select undef, undef, undef, 0.02 for 0..500000'`);
        runs("descends", "cd /tmp; for level in $(seq 70); do mkdir d; cd d; done; ls");"#;
    let project = Project::suite(&format!("{IDLE}{tests}")).file("app/data", "one");
    let output = project.test(&[]).passes(3).output();
    assert!(output.contains("used are not known: more than 500000 were looked up"), "{output}");
    let why = "app/data changed, and the files that it used are not known";
    let expected = format!(
        "floods: {why}: more than 500000 were looked up\ndescends: {why}: the kernel lost some look-ups"
    );
    assert_eq!(project.trying("app/data", "one", "two"), expected);

    let mut unwatched = project.command(&["test", "--filter", "idles"]);
    assert!(unwatched.env("FORKSPEC_NO_WATCHING", "1").output().unwrap().status.success());
    let listed = project.trying("app/data", "one", "two");
    assert!(listed.contains("idles: app/data changed"), "{listed}");
    assert!(listed.contains("FORKSPEC_NO_WATCHING is set"), "{listed}");
}

#[test]
fn stress_a_run_works_on_a_kernel_that_wont_tell_of_lookups() {
    const HIDING: &str = r#"mount -t tmpfs none /sys/kernel/btf && exec "$@""#;
    let project = Project::suite(IDLE).file("app/data", "one");
    let why = "the kernel won't tell of look-ups: can't read /sys/kernel/btf/vmlinux";
    for args in [&["doctor"][..], &["test", "--no-check"]] {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", HIDING, "sh", env!("CARGO_BIN_EXE_forkspec")]);
        let output = command.args(args).current_dir(project.path()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && said.contains(why), "{output:?}");
    }
    let listed = project.trying("app/data", "one", "two");
    assert!(listed.starts_with("idles: app/data changed") && listed.contains(why), "{listed}");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn stress_a_32_bit_program_makes_a_test_run() {
    // An ELF header, one segment, and code that calls `exit(0)`.
    let test = r#"runs("old", `perl -e 'print pack "a16 v2 V5 v6 V8 H*", "\\x7fELF\\1\\1\\1", 2, 3, 1, 0x8048054, 52, 0, 0,
        52, 32, 1, 0, 0, 0, 1, 0, 0x8048000, 0, 100, 100, 5, 4096, "b814000000cd8031dbb801000000cd80"' > /tmp/old; chmod +x /tmp/old; /tmp/old`);"#;
    let project = Project::suite(&format!("{IDLE}{test}")).file("app/data", "one");
    project.test(&[]).passes(2);
    let why = "app/data changed, and the files that it used are not known: a 32-bit program ran";
    assert_eq!(project.trying("app/data", "one", "two"), each("old", why));
}
