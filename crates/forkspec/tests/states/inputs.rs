//! A stale state must never give a pass.

use std::collections::BTreeMap;

use crate::project::{Project, Run};

const INDEX: &str = r#"
    import { defineEnvironment } from "forkspec";
    import { postgres } from "forkspec/components";
    import { api } from "./fake-data";

    const image = { type: "dockerfile", path: "app/Dockerfile", context: "app" } as const;
    export const env = defineEnvironment({
      name: "inputs",
      services: {
        db: postgres({ migrations: "migrations" }),
        app: {
          image,
          command: ["sh", "-c", "echo up; exec sleep infinity"],
          readyCheck: { type: "log", pattern: "up" },
          env: { SETTING: "setting-old", OUTER: `outer-${process.env.OUTER}` },
          files: [{ path: "/file", content: "file-old" }],
          volumes: [{ source: "volume", target: "/volume" }],
        },
      },
      fakes: { api },
      async setup(ctx) {
        await ctx.exec("app", `printf setup-old > /setup; printf ${await ctx.readFile("seed.txt")} > /seed`);
      },
    });
    export default env.project();
"#;

const FAKE: &str = r#"
    import { defineFake } from "forkspec";
    export const api = defineFake({ name: "api", hostnames: ["api.test"], handler: () => new Response("fake-old") });
"#;

const PARENT: &str = r#"
    import { existsSync, readdirSync, readFileSync } from "node:fs";
    import { helper } from "../helper";
    import { env } from "../index";

    export const parent = env.test("parent", async (ctx) => {
      const shell = async (service, command) => (await ctx.exec(service, command)).stdout.unwrap();
      await ctx.startService("late", {
        image: { type: "registry", reference: "forkspec/debian" },
        command: ["sh", "-c", "echo up; exec sleep infinity"],
        readyCheck: { type: "log", pattern: "up" },
        volumes: [{ source: "late", target: "/late" }],
      });
      return [
        await shell("app", "for f in /context /layer /file /volume/a /setup /seed; do cat $f; echo; done; echo $SETTING $OUTER"),
        await shell("late", "cat /late/a"),
        (await ctx.svc.db.sql`select string_agg(word, ' ') as words from words`)[0].words.unwrap(),
        await (await fetch("https://api.test/")).text(),
        readFileSync("fixture.txt", "utf8"),
        readdirSync("listed").join(" "),
        existsSync("missing.txt") ? "missing-new" : "",
        helper,
        "parent-old",
      ].join(" ");
    });
"#;

const LEAF: &str = r#"
    import { env } from "../index";
    import { parent } from "./parent";

    env.test("leaf", { dependsOn: parent }, (ctx) => console.log(`${ctx.parent} leaf-old`.replace(/\s+/g, " ")));
"#;

const DOCKERFILE: &str = "FROM forkspec/debian\nCOPY context /\nRUN printf layer-old > /layer\n";
const MIGRATION: &str =
    "create table words (word text); insert into words values ('migration-old')";

/// What an edit makes a run do again.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Redone {
    Boot,
    Parent,
    Leaf,
}

fn seen(run: &Run) -> &str {
    let lines = run.test("leaf")["lines"].as_array().unwrap();
    lines.iter().find(|line| line["service"].is_null()).unwrap()["text"].as_str().unwrap()
}

fn redone(run: &Run) -> Redone {
    match (run.count("boot"), run.test("parent")["status"].as_str().unwrap()) {
        (1, "passed") => Redone::Boot,
        (0, "passed") => Redone::Parent,
        (0, "reused") => Redone::Leaf,
        other => panic!("{other:?}\n{}", run.output()),
    }
}

#[test]
fn an_edit_to_any_input_is_seen_and_redoes_no_more_than_it_must() {
    let mut files = BTreeMap::from(
        [
            ("forkspec/index.ts", INDEX),
            ("forkspec/fake-data.ts", FAKE),
            ("forkspec/helper.ts", "export const helper = 'helper-old';"),
            ("forkspec/tests/parent.ts", PARENT),
            ("forkspec/tests/leaf.ts", LEAF),
            ("app/Dockerfile", DOCKERFILE),
            ("app/context", "context-old"),
            ("migrations/1.sql", MIGRATION),
            ("volume/a", "volume-old"),
            ("late/a", "late-old"),
            ("seed.txt", "seed-old"),
            ("fixture.txt", "fixture-old"),
            ("listed/first", ""),
        ]
        .map(|(path, text)| (path, text.to_owned())),
    );
    // `--no-cache` drops a project's states, so it runs on a twin.
    let (project, twin) = (Project::empty(), Project::empty());
    let write = |path: &str, text: &str| [&project, &twin].map(|copy| copy.write(path, text));
    for (path, text) in &files {
        write(path, text);
    }
    let run = |copy: &Project, outer: &str, flag| {
        copy.test(&["--filter", "leaf", "--env", &format!("OUTER={outer}"), flag]).exits(0)
    };
    assert_eq!(redone(&run(&project, "old", "--reuse")), Redone::Boot);
    write("README.md", "Nothing reads this.");
    assert_eq!(redone(&run(&project, "old", "--reuse")), Redone::Leaf);

    let added = [
        ("added", "migrations/2.sql", "insert into words values ('added-new')"),
        ("listed", "listed/listed-new", ""),
        ("missing", "missing.txt", ""),
    ];
    let edits = [
        ("leaf", Redone::Leaf, ""),
        ("parent", Redone::Parent, "forkspec/tests/parent.ts changed"),
        ("helper", Redone::Parent, "forkspec/helper.ts changed"),
        ("fixture", Redone::Parent, "fixture.txt changed"),
        ("listed", Redone::Parent, "listed"),
        ("missing", Redone::Parent, "missing.txt"),
        ("late", Redone::Parent, r#"the volume "late" changed"#),
        ("fake", Redone::Parent, "forkspec/fake-data.ts changed"),
        ("seed", Redone::Boot, "booting again: seed.txt changed"),
        ("setup", Redone::Boot, "booting again: a `setup` or"),
        ("migration", Redone::Boot, "booting again: migrations/1.sql changed"),
        ("added", Redone::Boot, "the list of migrations changed"),
        ("volume", Redone::Boot, r#"booting again: the volume "volume" changed"#),
        ("file", Redone::Boot, r#"booting again: the definition of service "app" changed"#),
        ("setting", Redone::Boot, r#"booting again: the definition of service "app" changed"#),
        ("context", Redone::Boot, r#"booting again: the image of service "app" changed"#),
        ("layer", Redone::Boot, r#"booting again: the image of service "app" changed"#),
        ("outer", Redone::Boot, "a variable named with --env"),
    ];
    for (kind, expected, why) in edits {
        let (old, new) = (format!("{kind}-old"), format!("{kind}-new"));
        for (path, text) in files.iter_mut().filter(|(_, text)| text.contains(&old)) {
            *text = text.replace(&old, &new);
            write(path, text);
        }
        for (_, path, text) in added.iter().filter(|(name, ..)| *name == kind) {
            write(path, text);
        }
        let outer = if kind == "outer" { "new" } else { "old" };
        let cached = run(&project, outer, "--reuse");
        assert!(seen(&cached).contains(&new), "{kind}: {}", seen(&cached));
        assert_eq!(seen(&cached), seen(&run(&twin, outer, "--no-cache=snapshots")), "{kind}");
        assert_eq!(redone(&cached), expected, "{kind}\n{}", cached.output());
        assert!(cached.output().contains(why), "{kind}\n{}", cached.output());
    }
}

#[test]
fn a_note_names_what_was_edited_and_nothing_that_follows_from_it() {
    let index = |others: &str, word: &str| {
        let app = format!(
            r#"{{ image: {{ type: "dockerfile", path: "Dockerfile" }}, env: {{ OWN: "{word}" }},
            command: ["sh", "-c", "echo up; exec sleep infinity"], readyCheck: {{ type: "log", pattern: "up" }} }}"#
        );
        format!(
            r#"import {{ defineEnvironment }} from "forkspec";
            const app = {app};
            const env = defineEnvironment({{ name: "notes", services: {{ app, {others} }} }});
            env.test("passes", () => {{}});
            export default env.project();"#
        )
    };
    let project = Project::empty().file("Dockerfile", "FROM forkspec/debian\nENV WORD=old\n");
    project.write("forkspec/index.ts", &index("other: { ...app, setup() {} }", "old"));
    project.test(&[]).passes(1);
    let edits = [
        ("forkspec/index.ts", index("", "old"), "the list of services"),
        (
            "Dockerfile",
            "FROM forkspec/debian\nENV WORD=new\n".into(),
            r#"the image of service "app""#,
        ),
        ("forkspec/index.ts", index("", "new"), r#"the definition of service "app""#),
    ];
    for (path, text, what) in edits {
        project.write(path, &text);
        let output = project.test(&[]).passes(1).output();
        assert!(output.contains(&format!("booting again: {what} changed\n")), "{output}");
    }
}
