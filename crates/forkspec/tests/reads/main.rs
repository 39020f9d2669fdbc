//! What a harness is seen to read, judged by which stored states an edit outdates.

#[path = "../project/mod.rs"]
mod project;

use project::{Project, Run};

const INDEX: &str = r#"
    import { defineEnvironment } from "forkspec";
    export const env = defineEnvironment({ name: "reads", services: {} });
    export default env.project();
"#;

/// A test's name, its body, and the file that only it depends on.
const READERS: &[(&str, &str, &str)] = &[
    ("named", r#"readFileSync("data/a b\né.txt")"#, "data/a b\né.txt"),
    ("listing", r#"readdirSync("listed")"#, "listed/new"),
    ("shadowed", r#"await import("../helper")"#, "forkspec/helper.ts"),
    ("settings", r#"await import("../../lib/code")"#, "lib/tsconfig.json"),
    ("times", r#"statSync("data/dated").mtimeMs"#, "data/dated"),
    ("native", r#"new Database().run("attach 'data/empty.db' as a")"#, "data/empty.db"),
    // Only the kernel sees this one.
    (
        "chromium",
        r#"const page = await ctx.browser();
        await page.goto("data:text/html,<input type=file>");
        await page.locator("input").setInputFiles("data/upload.txt");
        assert.equal(await page.evaluate(() => document.querySelector("input").files[0].text()), "")"#,
        "data/upload.txt",
    ),
    (
        "page",
        r#"await (await ctx.browser()).goto("file:///project/none.html").catch(() => {})"#,
        "none.html",
    ),
    ("child", r#"Bun.spawnSync(["true"])"#, "README.md"),
    ("idle", "", "unread.txt"),
];

fn module(name: &str, body: &str) -> String {
    format!(
        r#"import {{ Database }} from "bun:sqlite";
        import {{ readdirSync, readFileSync, statSync }} from "node:fs";
        import {{ assert }} from "forkspec";
        import {{ env }} from "../index";
        const parent = env.test("{name}", async (ctx) => {{ {body} }});
        env.test("leaf of {name}", {{ dependsOn: parent }}, () => {{}});"#
    )
}

fn ran(run: &Run) -> Vec<&'static str> {
    let names = READERS.iter().map(|(name, ..)| *name);
    names.filter(|name| run.test(name)["status"] != "reused").collect()
}

#[test]
fn a_state_is_outdated_by_what_its_own_harness_read_and_by_nothing_else() {
    let mut project = Project::empty().file("forkspec/index.ts", INDEX);
    for path in ["listed/old", "forkspec/helper/index.ts", "lib/code.ts"] {
        project.write(path, "");
    }
    for (name, body, file) in READERS {
        project = project.file(&format!("forkspec/tests/{name}.ts"), &module(name, body));
        if file.starts_with("data/") {
            project.write(file, "");
        }
    }
    let run = || project.test(&["--filter", "leaf of", "--reuse"]);
    assert_eq!(ran(&run().exits(0)).len(), READERS.len());

    for path in ["README.md", "forkspec/tests/new.ts", "forkspec/new.ts", "data/new", "lib/new.ts"]
    {
        project.write(path, "");
    }
    let unrelated = run().exits(0);
    assert_eq!(ran(&unrelated), ["child"], "{}", unrelated.output());

    for (_, _, file) in READERS {
        // Only the time of this one changes.
        project.write(file, if *file == "data/dated" { "" } else { "{}" });
    }
    let edited = run();
    let readers: Vec<_> = READERS.iter().map(|(name, ..)| *name).collect();
    assert_eq!(ran(&edited), readers[..readers.len() - 1], "{}", edited.output());
    assert_eq!((unrelated.count("boot"), edited.count("boot")), (0, 0));
}
