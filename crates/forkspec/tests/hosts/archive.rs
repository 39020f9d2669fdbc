use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::on_own_host;
use crate::project::Project;

const SUITE: &str = r#"
    const command = ["node", "-e", `require("http").createServer((_, reply) => reply.end("hello")).listen(3000)`];
    const app = { image: { type: "registry", reference: "forkspec/node" }, command, ports: [3000] };
    export const env = defineEnvironment({ name: "offline", services: { app } });
    const opened = env.test("opens", (ctx) => ctx.browser({ timeout: 30_000 }).goto("http://app:3000/").then(() => {}));
    for (const name of ["live", "restored"]) {
      env.test(name, { dependsOn: opened }, (ctx) => expect(ctx.browser().locator("body")).toHaveText("hello"));
    }
    env.test("watches nothing in the cache, which may be on an overlay", { dependsOn: opened }, () => {
      const said = Bun.spawnSync(["sh", "-c", "grep -hs ^inotify /proc/[0-9]*/fdinfo/*"]).stdout.toString();
      const devices = [...said.matchAll(/^inotify.* sdev:(\w+)/gm)].map((match) => match[1]);
      expectRaw("watched devices", new Set(devices).size).toBe(1);
    });
    env.test("has a font cache that holds", () => {
      const said = Bun.spawnSync(["fc-cache", "--system-only", "--verbose", "/usr/share/fonts"]).stdout.toString();
      expectRaw("fc-cache", said).toContain("existing cache is valid");
      expectRaw("fc-cache", said).not.toContain("new cache contents");
    });"#;

/// Nothing is on the PATH, and there is no network.
const SCRIPT: &str = r#"
    forkspec() { PATH=/nonexistent "$FORKSPEC" "$@"; }
    state() { ls -Ai "$FORKSPEC_HOME/toolbox"; }
    forkspec test 2> without.txt && exit 1
    forkspec toolbox install "$(cat archives)/whole"
    before=$(state)
    for archive in cut flipped other-processor other-build text missing; do
        forkspec toolbox install "$(cat archives)/$archive" 2> "$archive.txt" || [ $? = 2 ]
    done
    [ "$(state)" = "$before" ]
    forkspec test --engine criu --jobs 1"#;

/// An archive that has only its first entry.
fn write_label(path: &Path, architecture: &str) {
    let label = format!(r#"{{"version":"9.9.9","architecture":"{architecture}","recipe":"0"}}"#);
    let mut tar = tar::Builder::new(
        zstd::Encoder::new(File::create(path).unwrap(), 1).unwrap().auto_finish(),
    );
    let mut header = tar::Header::new_gnu();
    header.set_size(label.len() as u64);
    tar.append_data(&mut header, "toolbox.json", label.as_bytes()).unwrap();
}

#[test]
fn stress_a_packed_toolbox_runs_a_browser_suite_offline_and_no_bad_archive_replaces_it() {
    let archives = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = |name: &str| archives.path().join(name);
    let project = Project::suite(SUITE).file("archives", archives.path().to_str().unwrap());
    let pack = || project.run(&["toolbox", "pack", path("whole").to_str().unwrap()]);
    pack().exits(0);
    assert!(pack().exits(2).stderr.contains("exists already"));

    fs::copy(path("whole"), path("flipped")).unwrap();
    // Only the checksum can tell.
    let flipped = File::options().read(true).write(true).open(path("flipped")).unwrap();
    let (mut byte, last) = ([0], flipped.metadata().unwrap().len() - 1);
    flipped.read_exact_at(&mut byte, last).unwrap();
    flipped.write_all_at(&[byte[0] ^ 1], last).unwrap();
    let mut start = vec![0; 1 << 20];
    flipped.read_exact_at(&mut start, 0).unwrap();
    fs::write(path("cut"), start).unwrap();
    write_label(&path("other-processor"), "riscv64");
    write_label(
        &path("other-build"),
        if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
    );
    fs::write(path("text"), "<html>Not found</html>").unwrap();

    let run = on_own_host(&project, SCRIPT).exits(0);
    assert!(run.stdout.contains("5 passed") && !run.output().contains("\n! "), "{}", run.output());
    let refusals = [
        ("without", "help: download a release's toolbox, and run `forkspec toolbox install FILE`"),
        ("cut", "/cut: it is damaged"),
        ("flipped", "/flipped: it is damaged"),
        ("other-processor", "it is for riscv64, and this machine is"),
        ("other-build", "it was made by another build of forkspec (9.9.9)"),
        ("text", "it is not a toolbox"),
        ("missing", "No such file or directory"),
    ];
    for (name, words) in refusals {
        let said = fs::read_to_string(project.path().join(name).with_extension("txt")).unwrap();
        assert!(said.contains(words) && said.contains("help: "), "{name}: {said}");
    }
}
