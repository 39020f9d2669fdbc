//! Which files and settings count, in a project with no coverage.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::editing::each;
use crate::project::Project;

const ALL: &str = "reads child starts plain";

fn project() -> Project {
    let project = Project::suite(
        r#"
        export const idle = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity" };
        const volumes = ["data/.", "api/../sql", "current"].map((source, at) => ({ source, target: `/v${at}` }));
        const image = { type: "dockerfile", path: "api/Dockerfile", context: "api", exclude: ["*.log"] };
        export const env = defineEnvironment({
          name: "reach",
          services: { app: { ...idle, volumes, env: { MODE: "a" } }, built: { image, command: "sleep infinity" } },
        });"#,
    )
    .file(
        "forkspec/tests/reads.ts",
        r#"import { readdirSync, readFileSync } from "node:fs";
        import { env } from "../index";
        import { name } from "../helper";
        const parent = env.test("reads", () => { readFileSync(name); readdirSync("fixtures"); });
        env.test("child", { dependsOn: parent }, () => {});"#,
    )
    .file(
        "forkspec/tests/rest.ts",
        r#"import { env, idle } from "../index";
        env.test("starts", async (ctx) => {
          await ctx.startService("late", { ...idle, volumes: [{ source: "late", target: "/late" }] });
        });
        env.test("plain", async (ctx) => {
          await ctx.exec("app", "stat /v0/a.json /v1/1.sql /v1/2.sql /v2/a");
          await ctx.exec("built", "stat /app/app.rb");
        });"#,
    )
    .file("forkspec/helper.ts", r#"export const name = "fixtures/é 名\n.txt";"#)
    .file("fixtures/é 名\n.txt", "secret source text")
    .file("api/Dockerfile", "FROM forkspec/debian\nCOPY . /app\n")
    .file("api/.dockerignore", "Dockerfile\n.dockerignore\nnotes.md\n");
    let files =
        "README.md api/notes.md api/a.log api/app.rb data/a.json sql/1.sql v1/a v2/a late/a";
    files.split(' ').for_each(|path| project.write(path, "one"));
    symlink("v1", project.path().join("current")).unwrap();
    project
}

#[test]
fn a_change_selects_by_the_way_in_which_it_reaches_a_test() {
    let project = project();
    let at = |path: &str| project.path().join(path);
    let first = project.test(&["--affected"]).passes(4);
    assert_eq!(first.selected(), each(ALL, "there is no index at .forkspec/index.sqlite yet"));
    insta::assert_snapshot!(first.record["reach"]["paths"], @r#"["api/.dockerignore","api/Dockerfile","api/app.rb","current","data/a.json","fixtures/é 名\n.txt","forkspec/helper.ts","forkspec/index.ts","forkspec/tests/reads.ts","forkspec/tests/rest.ts","late/a","sql/1.sql","v1/a"]"#);
    let reads = fs::read_to_string(at(".forkspec/runs/1/reads.lcov")).unwrap();
    assert!(reads.contains("TN:__environment__\nSF:forkspec/helper.ts\nDA:1,1\n"), "{reads}");

    for outside in ["README.md", "api/notes.md", "api/a.log", "v2/a", "forkspec/notes.md"] {
        project.write(outside, "two");
    }
    let run = project.test(&["--affected"]).exits(0);
    assert!(run.statuses().iter().all(|(_, status)| *status == "unaffected"), "{}", run.output());
    assert!(!run.has_booted());

    for path in ["api/app.rb", "data/a.json", "sql/1.sql", "v1/a"] {
        let reason = format!("{path} changed, and it looked at that");
        assert_eq!(project.trying(path, "one", "two"), each("plain", &reason));
    }
    let cases = [
        ("api/Dockerfile", "/app", "/srv", ALL, "api/Dockerfile changed"),
        ("api/.dockerignore", "notes", "# why\nnotes", ALL, "api/.dockerignore changed"),
        ("forkspec/index.ts", "\"a\"", "\"b\"", ALL, "the definition of service \"app\" changed"),
        ("forkspec/helper.ts", ";", ";;", "reads child", "forkspec/helper.ts changed"),
        ("fixtures/é 名\n.txt", "text", "", "reads child", "fixtures/é 名\\n.txt changed"),
        ("late/a", "one", "two", "starts", "late/a changed, and it starts service \"late\""),
    ];
    for (path, from, to, tests, reason) in cases {
        assert_eq!(project.trying(path, from, to), each(tests, reason));
    }
    let listed = || project.listed(&["--affected"]);
    let adding = |path: &str, expected: String| {
        project.write(path, "");
        assert_eq!(listed(), expected);
        fs::remove_file(at(path)).unwrap();
    };
    adding("sql/2.sql", each("plain", "sql/2.sql was added, and it looked for that"));
    adding("fixtures/b", each("reads child", "the list of files in fixtures/ changed"));
    adding("api/Dockerfile.dockerignore", each(ALL, "api/.dockerignore was removed"));
    fs::rename(at("api/app.rb"), at("api/main.rb")).unwrap();
    assert_eq!(listed(), each(ALL, "api/main.rb was added"));
    fs::rename(at("api/main.rb"), at("api/app.rb")).unwrap();
    assert_eq!(
        project.listed(&["--affected", "--env", "A=1"]),
        each(ALL, "a variable that --env gives changed")
    );

    // The index serves another checkout, in which the symlink leads elsewhere at first.
    let other = Project::empty();
    let mut copy = Command::new("cp");
    assert!(copy.arg("-r").arg(at(".")).arg(other.path()).status().unwrap().success());
    assert_eq!(other.listed(&["--affected"]), "");
    fs::remove_file(other.path().join("current")).unwrap();
    symlink("v2", other.path().join("current")).unwrap();
    assert_eq!(other.listed(&["--affected"]), each(ALL, "current changed"));

    project.test(&["--filter", "plain", "--env", "TOKEN=hunter2-hunter2"]).exits(0);
    let index =
        String::from_utf8_lossy(&fs::read(at(".forkspec/index.sqlite")).unwrap()).into_owned();
    assert!(index.contains("sql/1.sql"));
    for private in ["hunter2", "secret source", "/var/cache", project.path().to_str().unwrap()] {
        assert!(!index.contains(private), "{private}");
    }
}

#[test]
fn no_filter_failure_or_kill_hides_a_change() {
    let project = Project::suite(
        r#"import { readFileSync } from "node:fs";
        const volumes = [{ source: "./", target: "/all" }];
        const app = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity", volumes };
        export const env = defineEnvironment({ name: "partial", services: { app } });
        const mode = () => readFileSync("mode", "utf8");
        const first = env.test("first", () => assert(mode() !== "fail"));
        const second = env.test("second", { dependsOn: first }, () => {});
        env.test("third", { dependsOn: second }, () => mode() === "hang" ? Bun.sleep(50_000) : undefined);
        env.test("other", { always: true }, () => {});"#,
    )
    .file("mode", "pass");
    let always = "other: it is marked `always`";
    project.test(&[]).passes(4);
    assert_eq!(project.listed(&["--affected"]), always);

    project.write("mode", "new");
    project.test(&["--affected", "--filter", "first"]).exits(0);
    let rest = each("second third", "mode changed");
    assert_eq!(
        project.listed(&["--affected"]),
        format!("first: a descendant needs it\n{rest}\n{always}")
    );

    let run = project.test(&["--affected", "--filter", "third"]).exits(0);
    assert!(run.output().contains("2 more tests are needed as ancestors"), "{}", run.output());

    project.write("mode", "fail");
    let notes = project.test(&["--affected"]).exits(1).record["notes"].to_string();
    assert!(!notes.contains("ancestor"), "{notes}");
    project.write("mode", "new");
    let blocked = each("second third", "an ancestor's failure blocked it");
    assert_eq!(
        project.listed(&["--affected"]),
        format!("first: it failed when it last ran\n{blocked}\n{always}")
    );

    project.write("mode", "hang");
    let mut command = project.command(&["test", "--no-check", "--affected"]);
    let mut child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
    assert!(
        lines
            .any(|line| line.is_ok_and(|line| line.starts_with("PASS") && line.contains("second")))
    );
    child.kill().unwrap();
    child.wait().unwrap();
    let needed = each("first second", "a descendant needs it");
    let third = "third: an ancestor's failure blocked it";
    assert_eq!(project.listed(&["--affected"]), format!("{needed}\n{third}\n{always}"));
}
