//! A file that only tests load, in a program that goes on without it.

use crate::project::Project;

const MAIN: &str = r#"let plugin;
try { plugin = require("./plugin.js"); } catch {}
console.log(process.argv[2] === "greet" ? plugin?.greet() ?? "hello" : `loaded: ${!!plugin}`);
"#;

#[test]
fn tests_that_load_a_file_run_once_its_callers_have_passed_without_it() {
    let project = Project::suite(
        r#"import { node } from "forkspec/coverage";
        const image = { type: "registry", reference: "forkspec/node" };
        const app = { image, command: "sleep infinity", coverage: node(), volumes: [{ source: "app", target: "/app" }] };
        export const env = defineEnvironment({ name: "lazy", services: { app } });
        const prints = (word, text) => async (ctx) => {
          expect((await ctx.exec("app", ["node", "/app/main.js", word])).stdout).toContain(text);
        };
        const parent = env.test("parent", () => {});
        env.test("greets", { dependsOn: parent }, prints("greet", "hello"));
        env.test("loads", { dependsOn: parent }, prints("load", "loaded: true"));
        env.test("idles", () => {});"#,
    )
    .file("app/main.js", MAIN)
    .file("app/plugin.js", "exports.greet = () => { return 'hello, you'; };\n");
    project.test(&[]).passes(4);

    project.edit("app/plugin.js", "you", "all");
    let ordinary = project.test(&["--affected"]).exits(0);
    assert_eq!(ordinary.test("loads")["status"], "unaffected");

    // The parser takes this regular expression, and Node.js doesn't.
    project.edit("app/plugin.js", "'hello, all'", "/(/");
    let broken = project.test(&["--affected"]).exits(1);
    let statuses =
        [("parent", "passed"), ("greets", "passed"), ("loads", "failed"), ("idles", "unaffected")];
    assert_eq!(broken.statuses(), statuses);
    let why = "app/plugin.js changed, and a test no longer loads it";
    assert_eq!(broken.test("loads")["because"], why);
}
