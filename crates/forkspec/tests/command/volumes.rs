//! Volumes and `files`, and that the user's own files stay as they are.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use crate::stack::stack;

/// A change of any kind to an entry moves its ctime.
fn survey(folder: &Path, found: &mut BTreeMap<PathBuf, (i64, i64)>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let meta = entry.metadata().unwrap();
        if entry.file_name() != ".forkspec" {
            found.insert(entry.path(), (meta.ctime(), meta.ctime_nsec()));
            if meta.is_dir() {
                survey(&entry.path(), found);
            }
        }
    }
}

#[test]
fn volumes_are_copies_that_the_service_s_user_may_change() {
    let project = stack(
        r##"
        import { writeFileSync } from "node:fs";
        export const env = defineEnvironment({ name: "volumes", services: {
          app: { ...idle, user: "nobody",
            volumes: [
              { source: "data", target: "/data" },
              { source: "./app.conf", target: "/etc/app/app.conf" },
              { source: ".", target: "/whole" },
              { target: "/data/scratch" },
              { name: "shared", target: "/out" },
            ],
            files: [
              { path: "/opt/tool/run", content: "#!/bin/sh\necho ran", mode: 0o700 },
              { path: "/data/added", content: "added" },
            ] },
          other: { ...idle, user: "1234", volumes: [{ name: "shared", target: "/in" }, { source: "data", target: "/data" }] },
        } });
        for (const name of ["in the booted fork", "in a restored fork"]) {
          env.test(name, async (ctx) => {
            expect(await sh(ctx, "app", "cat /data/deep/row /etc/app/app.conf /data/added; /opt/tool/run")).toBe("row\nconf\naddedran");
            expect(await sh(ctx, "app", "ls -A /whole")).toBe("app.conf\ndata");
            await sh(ctx, "app", "set -e; rm -r /data/deep /whole/data; echo x > /etc/app/app.conf; mkdir /data/scratch/new; echo app >> /out/app");
            expect(await sh(ctx, "other", "set -e; echo other >> /in/other; cat /in/app /data/deep/row")).toBe("app\nrow");
            expect(await sh(ctx, "app", "cat /out/other")).toBe("other");
            assert.throws(() => writeFileSync("app.conf", "changed"), { code: "EROFS" });
          });
        }
        "##,
    )
    .file("data/deep/row", "row\n")
    .file("app.conf", "conf\n");
    let (mut before, mut after) = Default::default();
    survey(project.path(), &mut before);

    // A strict umask must not keep a service's user from its files.
    let mut command = std::process::Command::new("sh");
    command.args(["-c", r#"umask 077; exec "$0" "$@""#, env!("CARGO_BIN_EXE_forkspec")]);
    command.args(["test", "--engine", "criu"]).current_dir(project.path());
    project.record(command).passes(2);

    survey(project.path(), &mut after);
    assert_eq!(before, after);
    assert_eq!(fs::read_to_string(project.path().join(".forkspec/.gitignore")).unwrap(), "*\n");
}

#[test]
fn a_source_must_be_in_the_project() {
    let outside = tempfile::tempdir().unwrap();
    let project = stack(
        r#"import source from "./source.json";
        export const env = defineEnvironment({ name: "volumes", services: {
          app: { ...idle, volumes: [{ source, target: "/data" }] },
        } });
        env.test("never runs", () => {});
        "#,
    )
    .file("data/row", "");
    symlink(outside.path(), project.path().join("link")).unwrap();
    let refusal = |source: &str| {
        project.write("forkspec/source.json", &format!("{source:?}"));
        project.test(&[]).refusal()
    };
    let sources = [outside.path().to_str().unwrap(), "data/../..", "link", "dta"];
    insta::assert_snapshot!(sources.map(refusal).join("\n"));
}
