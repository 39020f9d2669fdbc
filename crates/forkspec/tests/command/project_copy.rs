//! The cache gets only the project's files that something reads, and `.forkspec/` is private.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

use forkspec_host::Home;
use rustix::process::Signal;

use crate::background::{Background, HOLD};
use crate::project::Project;
use crate::stack::stack;

/// The project's files that have content in the cache. `marker` is a file that only it has.
fn copied(marker: &str, files: &[&'static str]) -> Vec<&'static str> {
    let folders = fs::read_dir(Home::location().join("disk/projects")).unwrap().flatten();
    let mut copies = folders.map(|folder| folder.path().join("files"));
    let copy = copies.find(|copy| copy.join(marker).exists()).unwrap();
    let has_content = |file: &&str| {
        let mut start = [0];
        File::open(copy.join(file)).is_ok_and(|file| file.read_at(&mut start, 0).is_ok())
            && start != [0]
    };
    files.iter().copied().filter(has_content).collect()
}

fn large(project: &Project, name: &str, size: u64) {
    project.write(name, "large");
    File::options().write(true).open(project.path().join(name)).unwrap().set_len(size).unwrap();
}

#[test]
fn only_what_is_read_is_copied_and_an_edit_gives_no_result() {
    let project = stack(&format!(
        r#"import {{ readFileSync }} from "node:fs";
        import {{ imported }} from "../lib/imported";
        export const env = defineEnvironment({{ name: "copies", services: {{
          app: {{ ...idle, volumes: [{{ source: "mounted", target: "/mounted" }}] }},
        }} }});
        env.test("reads", {{ timeout: 600000 }}, async (ctx) => {{
          if (process.env.HOLD) await ctx.exec("app", {HOLD});
          expect(await sh(ctx, "app", "cat /mounted")).toBe("mounted");
          if (process.env.HOLD === "large") return Bun.file("late.bin").slice(0, 5).text().catch(() => {{}});
          const child = Bun.spawnSync(["cat", "child"]).stdout.toString();
          expectRaw("the files", [imported, readFileSync("plain", "utf8"), child]).toEqual([1, "plain", "child"]);
        }});"#
    ))
    .file("lib/imported.ts", "export const imported = 1;");
    let marker = project.path().file_name().unwrap().to_str().unwrap();
    let small = ["mounted", "plain", "child", ".env", "node_modules/a/index.js"];
    small.iter().chain([&marker]).for_each(|file| project.write(file, file));
    large(&project, "unread.bin", 20 << 20);
    large(&project, "late.bin", 5 << 20);
    let all = [&small[..], &["unread.bin", "late.bin"]].concat();
    let edit_while_held = |hold: &str, file: &str| {
        let flag = format!("HOLD={hold}");
        let mut running =
            Background::start(project.command(&["test", "--no-check", "--env", &flag]));
        let held = running.held(1).remove(0);
        assert!(!copied(marker, &all).contains(&".env"));
        project.write(file, "edited");
        held.end(Signal::TERM);
        running.finish()
    };

    edit_while_held("small", "plain").exits(0);
    assert_eq!(copied(marker, &all), ["mounted", "plain", "child"]);
    for (path, mode) in [(".forkspec", 0o700), (".forkspec/index.sqlite", 0o600)] {
        assert_eq!(project.path().join(path).metadata().unwrap().mode() & 0o777, mode);
    }

    // The test swallows its error, and still has no result.
    let output = edit_while_held("large", "late.bin").exits(2).output();
    assert!(output.contains("late.bin changed during the run, before it was read"), "{output}");
    assert_eq!(copied(marker, &all), ["mounted"]);
}
