//! Secrets that a build gets, and nothing else does.

use forkspec_host::Home;
use insta::assert_snapshot;
use rustix::process::Signal;

use crate::background::{Background, HOLD, wait_for};
use crate::project::Project;
use crate::search::{Places, Search};
use crate::stack::stack;

/// New on each run, so that no earlier one can have left it anywhere.
fn canary(kind: &str) -> String {
    let random = std::fs::read_to_string("/proc/sys/kernel/random/uuid").unwrap();
    format!("canary{kind}{:.12}", random.replace('-', ""))
}

/// No layer of it is cached.
fn with_steps(project: Project, steps: &str) -> Project {
    let label = project.path().display().to_string();
    project.file("Dockerfile", &format!("FROM forkspec/debian\nLABEL at={label}\n{steps}"))
}

#[test]
fn a_secret_reaches_its_step_and_is_found_nowhere_else() {
    let search = Search::begin();
    let canaries = ["env", "file", "computed"].map(canary);
    let canaries = canaries.each_ref().map(String::as_str);
    let project = stack(&format!(
        r#"import {{ readFileSync }} from "node:fs";
        const sees = (file) => readFileSync(file, "utf8").includes("canary");
        if (sees("token.txt") || process.env.TOKEN) throw new Error("the first load sees a secret");
        const computed = {{ file: ["keys", "link"].join("/") }};
        const image = {{ type: "dockerfile", path: "Dockerfile", secrets: {{
          one: {{ env: "TOKEN" }}, two: {{ file: "token.txt" }}, three: computed, unused: {{ env: "NOT_SET" }},
        }} }};
        export const env = defineEnvironment({{ name: "secrets", services: {{
          app: {{ ...idle, image, volumes: [{{ source: ".", target: "/mounted" }}] }},
        }} }});
        env.test("looks", {{ timeout: 600000 }}, async (ctx) => {{
          expect(await sh(ctx, "app", "cat /lengths")).toBe("21\n23\n26\n21\n0");
          const files = await sh(ctx, "app", "find /app /mounted /run/secrets -type f -size +0 | sort");
          expect(files).toBe("/app/Dockerfile\n/mounted/Dockerfile");
          expectRaw("the suite sees one", sees("keys/key")).toBe(false);
          if (process.env.HOLD) await ctx.exec("app", {HOLD});
        }});"#
    ));
    let steps = "COPY . /app
        RUN --mount=type=secret,id=one --mount=type=secret,id=two,required \\
            --mount=type=secret,id=three,target=/three --mount=type=secret,id=optional \\
            --mount=type=cache,target=/cache \\
            for file in /run/secrets/one /run/secrets/two /three; do wc -c < $file; done > /lengths; \\
            sleep 86399; true
        RUN --mount=type=secret,id=one,env=ONE echo ${#ONE} >> /lengths
        RUN echo ${#ONE} >> /lengths";
    let project = with_steps(project, steps)
        .file("token.txt", &format!("{}\n", canaries[1]))
        .file("keys/key", canaries[2]);
    std::os::unix::fs::symlink("key", project.path().join("keys/link")).unwrap();
    let found = |places: &Places| {
        Vec::from_iter(search.find(&canaries, places).into_iter().map(|(_, path)| path))
    };
    let originals = ["keys/key", "token.txt"].map(|file| project.path().join(file));

    let reports = ["--json", ".forkspec/out.json", "--junit", ".forkspec/junit.xml"];
    let mut command =
        project.command(&[&["test", "--no-check", "--env", "HOLD"], &reports[..]].concat());
    command.env("TOKEN", canaries[0]).env("HOLD", "1");
    let mut running = Background::start(command);
    // What is on disk in the middle of a step is what a killed build would leave.
    let step = running.held(1).remove(0);
    let left = found(&search.project(&Home::location().join("images")));
    assert!(left.is_empty(), "{left:?}");
    step.end(Signal::TERM);
    let test = wait_for("the test", || running.held(1).into_iter().find(|held| *held != step));
    assert_eq!(found(&search.places(project.path(), running.id(), "")), originals);
    test.end(Signal::TERM);
    let output = running.finish().exits(0).output();
    let mut places = search.project(project.path());
    places.add("output", [search.file("output", output)]);
    assert_eq!(found(&places), originals);

    // A cached image needs none of its secrets.
    project.write("token.txt", "another");
    project.test(&[]).passes(1);
}

#[test]
fn mistakes_are_named_and_a_step_s_output_is_cleared_of_secrets() {
    let refusal = |secret: &str, flags: &[&str]| {
        let project = stack(&format!(
            r#"
            const image = {{ type: "dockerfile", path: "Dockerfile", secrets: {{ {secret} }} }};
            export const env = defineEnvironment({{ name: "secrets", services: {{ app: {{ ...idle, image }} }} }});
            env.test("never runs", () => {{}});"#
        ));
        let steps =
            "RUN --mount=type=secret,id=a,env=A,required echo is $A; echo $A | base64; false";
        let project = with_steps(project, steps);
        let mut command = project.command(&[&["test", "--no-check"], flags].concat());
        command.env("TOKEN", "hunter2hunter2");
        project.record(command).refusal()
    };
    let refusals = [
        refusal(r#"a: { env: "TOKEN" }"#, &[]),
        refusal(r#"a: { env: "TOKEN" }"#, &["--env", "TOKEN"]),
        refusal(r#"a: { env: "NOT_SET" }"#, &[]),
        refusal(r#"b: { env: "TOKEN" }"#, &[]),
        refusal(r#"a: { file: "missing.txt" }"#, &[]),
        refusal(r#"a: { file: "../outside.txt" }"#, &[]),
    ];
    assert_snapshot!(refusals.join("\n"));
}

#[test]
fn a_long_secret_is_hidden_where_its_encoding_wraps() {
    let project = stack(
        r#"const image = { type: "dockerfile", path: "Dockerfile", secrets: { a: { env: "TOKEN" } } };
        export const env = defineEnvironment({ name: "secrets", services: { app: { ...idle, image } } });
        env.test("never runs", () => {});"#,
    );
    let project = with_steps(project, "RUN --mount=type=secret,id=a base64 /run/secrets/a; false");
    let mut command = project.command(&["test", "--no-check"]);
    command.env("TOKEN", String::from_iter((100..131).map(|number| number.to_string())));
    let refusal = project.record(command).refusal();
    assert_eq!(refusal.matches("[secret]").count(), 2, "{refusal}");
}

#[test]
fn a_secret_that_no_load_has_named_is_not_left_in_the_cache() {
    let (search, canary) = (Search::begin(), canary("unnamed"));
    let project = stack(&format!(
        r#"
        await Bun.file("keys/key").text();
        if (process.env.BREAK) throw new Error("it does not load");
        if (process.env.HOLD) Bun.spawnSync({HOLD});
        const secrets = {{ key: {{ file: ["keys", "key"].join("/") }} }};
        const image = {{ type: "dockerfile", content: "FROM forkspec/debian", secrets }};
        export const env = defineEnvironment({{ name: "secrets", services: {{ app: {{ ...idle, image }} }} }});
        env.test("is listed", () => {{}});"#
    ))
    .file("keys/key", &canary);
    let copies = || {
        let places = search.project(&Home::location().join("disk/projects"));
        search.find(&[&canary], &places).len()
    };
    // The shorthands have no types.
    project.run(&["check"]).exits(1);
    assert_eq!(copies(), 0);
    project.run(&["list", "--env", "BREAK=1"]).exits(2);
    assert_eq!(copies(), 0);

    let mut running = Background::start(project.command(&["list", "--env", "HOLD=1"]));
    running.held(1);
    assert_eq!(copies(), 1);
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_eq!(copies(), 0);

    project.run(&["list"]).exits(0);
    assert_eq!(copies(), 0);
}
