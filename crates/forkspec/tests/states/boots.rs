//! When a stored boot can't outlive an edit to the suite's modules.

use crate::project::Project;

/// With this, `data.ts` is a file that only a fake imports.
const FAKE: &str = r#"import { defineFake } from "forkspec";
    import * as data from "./data";
    export const api = defineFake({ name: "api", hostnames: ["api.test"], handler: () => new Response(), helpers: () => ({ ...data }) });"#;

#[test]
fn a_boot_that_left_something_in_the_harness_is_redone_with_it() {
    let boots =
        [("await fetch('https://api.test/');", "the fake"), ("remembered = answer;", "setup")];
    for (setup, why) in boots {
        let project = Project::suite(&format!(
            r#"
            import {{ defineFake }} from "forkspec";
            import {{ answer }} from "./data";
            let remembered;
            const api = defineFake({{
              name: "api",
              hostnames: ["api.test"],
              handler: () => new Response((remembered = answer)),
            }});
            export const env = defineEnvironment({{ name: "attached", services: {{}}, fakes: {{ api }}, async setup() {{ {setup} }} }});
            env.test("remembers", () => assert.equal(remembered, answer));
            "#
        ))
        .file("forkspec/data.ts", "export const answer = 'old';");
        assert_eq!(project.test(&[]).passes(1).count("boot"), 1);
        assert_eq!(project.test(&[]).passes(1).count("boot"), 0);
        project.write("forkspec/data.ts", "export const answer = 'new';");
        let run = project.test(&[]).passes(1);
        assert_eq!(run.count("boot"), 1);
        let note = run.record["notes"][0].as_str().unwrap();
        assert!(note.starts_with("booting again: forkspec/data.ts changed, and "), "{note}");
        assert!(note.contains(why), "{note}");
    }
}

#[test]
fn an_edit_that_changes_what_a_setup_s_names_mean_boots_again() {
    let project = Project::suite(
        r#"
        import { api } from "./fake";
        const app = { image: { type: "registry", reference: "forkspec/debian" }, command: ["sleep", "infinity"] };
        export const env = defineEnvironment({
          name: "rebound",
          services: { app },
          fakes: { api },
          async setup(ctx) { await ctx.exec("app", `printf ${process.env.SEED ?? "old"} > /seed`); },
        });
        env.test("is seeded", async (ctx) => expect((await ctx.exec("app", "cat /seed")).stdout).toBe(ctx.fakes.api.seed));
        "#,
    )
    .file("forkspec/fake.ts", FAKE)
    .file("forkspec/data.ts", "export const seed = 'old';");
    assert_eq!(project.test(&[]).passes(1).count("boot"), 1);
    project.write("forkspec/data.ts", "export const seed = (process.env.SEED = 'new');");
    let run = project.test(&[]).passes(1);
    assert_eq!(run.count("boot"), 1);
    let note = run.record["notes"][0].as_str().unwrap();
    assert!(note.starts_with("booting again: the environment's setup uses `process`"), "{note}");
}

#[test]
fn an_edit_to_a_fake_keeps_what_a_setup_left_in_the_harness() {
    let project = Project::suite(
        r#"
        import { api } from "./fake";
        let token;
        export const env = defineEnvironment({ name: "kept", services: {}, fakes: { api }, setup() { token = "made"; } });
        env.test("sees", async (ctx) => assert.equal(`${token} ${ctx.fakes.api.word}`, `made ${await ctx.readFile("word")}`));
        "#,
    )
    .file("forkspec/fake.ts", FAKE);
    for (word, boots) in [("first", 1), ("second", 0), ("second", 0), ("first", 0)] {
        project.write("forkspec/data.ts", &format!("export const word = '{word}';"));
        project.write("word", word);
        let run = project.test(&[]).passes(1);
        assert_eq!(run.count("boot"), boots, "{}", run.output());
    }
}

#[test]
fn without_a_setup_of_its_own_a_suite_is_loaded_again_beside_its_services() {
    let project = Project::suite(
        r#"
        import { word } from "./data";
        const app = { image: { type: "registry", reference: "forkspec/debian" }, command: ["sleep", "infinity"] };
        export const env = defineEnvironment({ name: "plain", services: { app } });
        env.test("sees", async (ctx) => expect(await ctx.readFile("word")).toBe(word));
        "#,
    );
    for (word, boots) in [("first", 1), ("second", 0)] {
        project.write("forkspec/data.ts", &format!("export const word = '{word}';"));
        project.write("word", word);
        assert_eq!(project.test(&[]).passes(1).count("boot"), boots);
    }
}

/// The note with which a suite boots again once `data.ts` has gone from one text to the other.
fn note_after_edit(old: &str, new: &str, setup: &str, seen: &str) -> String {
    let project = Project::suite(&format!(
        r#"
        import {{ api }} from "./fake";
        const app = {{ image: {{ type: "registry", reference: "forkspec/debian" }}, command: ["sleep", "infinity"] }};
        export const env = defineEnvironment({{ name: "edited", services: {{ app }}, fakes: {{ api }}, async setup(ctx) {{ {setup} }} }});
        env.test("sees", async (ctx) => assert.equal({seen}, ctx.fakes.api.expected));
        "#
    ))
    .file("forkspec/fake.ts", FAKE)
    .file("forkspec/data.ts", old);
    assert_eq!(project.test(&[]).passes(1).count("boot"), 1);
    assert_eq!(project.test(&[]).passes(1).count("boot"), 0);
    project.write("forkspec/data.ts", new);
    let run = project.test(&[]).passes(1);
    assert_eq!(run.count("boot"), 1);
    run.record["notes"][0].as_str().unwrap().into()
}

const SEED: &str = r#"(await ctx.exec("app", "cat /seed")).stdout.unwrap()"#;

#[test]
fn a_file_that_a_module_wrote_does_not_outlive_the_module() {
    let old = r#"import { Database } from "bun:sqlite";
        new Database("/tmp/prices.db").run("create table prices (price)");
        export const expected = true;"#;
    let seen = r#"await Bun.file("/tmp/prices.db").exists()"#;
    let note = note_after_edit(old, "export const expected = false;", "", seen);
    assert!(note.ends_with("the suite wrote /tmp/prices.db during the boot"), "{note}");
}

#[test]
fn a_setup_finds_a_file_that_a_module_has_begun_to_write() {
    let new = r#"export const expected = "new"; await Bun.write("/tmp/seed", expected);"#;
    let setup = r#"await ctx.exec("app", `printf ${await Bun.file("/tmp/seed").text().catch(() => "old")} > /seed`);"#;
    let note = note_after_edit("export const expected = 'old';", new, setup, SEED);
    assert_eq!(note, "booting again: the suite wrote /tmp/seed during the boot");
}

#[test]
fn a_process_that_a_module_started_is_part_of_the_boot() {
    let module = |word| {
        format!(
            r#"export const expected = "{word}";
            const serve = `Bun.serve({{ port: 9100, fetch: () => new Response("${{expected}}") }}); console.log()`;
            const child = Bun.spawn(["bun", "-e", serve]);
            await child.stdout.getReader().read();"#
        )
    };
    let setup = r#"await ctx.exec("app", `printf ${await (await fetch("http://127.0.0.1:9100")).text()} > /seed`);"#;
    let note = note_after_edit(&module("old"), &module("new"), setup, SEED);
    assert!(note.ends_with("the suite started a process, a worker or native code"), "{note}");
}

#[test]
fn a_new_time_zone_boots_again() {
    let new = r#"process.env.TZ = "Asia/Tokyo"; export const expected = "9";"#;
    let setup = r#"await ctx.exec("app", `printf ${new Date(0).getHours()} > /seed`);"#;
    let note = note_after_edit("export const expected = '0';", new, setup, SEED);
    assert!(note.contains("`process.env.TZ`"), "{note}");
}
