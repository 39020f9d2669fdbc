//! A source map excuses a change to its bundle only as far as it lists the edited files.

use crate::editing::each;
use crate::project::Project;

/// As esbuild and tsc do with an enum, it takes a value from a file that the map doesn't list.
const BUILD: &str = r#"const fs = require("node:fs");
const head = `const LIMIT = ${require("./shared.js").LIMIT}, SIGN = ${require("./shared.js").sign()};`;
fs.mkdirSync("/out");
fs.writeFileSync("/out/bundle.js", `${head}\n${fs.readFileSync("/app/main.js")}`);
fs.writeFileSync("/out/bundle.js.map", JSON.stringify({ sources: ["/app/main.js"], sourcesContent: [`${fs.readFileSync("/app/main.js")}`], mappings: ";AAAA" }));
"#;

#[test]
fn a_file_that_changes_a_bundle_without_being_in_its_map_selects_its_users() {
    let project = Project::suite(
        r#"import { node } from "forkspec/coverage";
        const content = "FROM forkspec/node\nCOPY app /app\nRUN node /app/build.js";
        const app = { image: { type: "dockerfile", content }, command: "sleep infinity", coverage: node(), volumes: [{ name: "out", target: "/out" }] };
        const web = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity", volumes: [{ name: "out", target: "/www" }] };
        export const env = defineEnvironment({ name: "bundles", services: { app, web } });
        for (const [name, script] of [["shared", "/app/shared.js"], ["bundle", "/out/bundle.js"]]) {
          env.test(name, async (ctx) => { expect((await ctx.exec("app", ["node", script])).exitCode).toBe(0); });
        }
        env.test("served", async (ctx) => { expect((await ctx.exec("web", "cat /www/bundle.js")).exitCode).toBe(0); });"#,
    )
    .file("app/build.js", BUILD)
    .file("app/main.js", "console.log(LIMIT, SIGN, 10);\n")
    .file("app/shared.js", "exports.LIMIT = 20;\nexports.sign = () => 30;\nexports.idle = () => 40;\n");
    project.test(&[]).passes(3);
    let selected = || project.test(&["--affected"]).exits(0).selected();
    let opened = "the build of service \"app\" changed /out/bundle.js, and it opened that";
    let users = each("bundle served", opened);

    project.edit("app/shared.js", "30", "31");
    let found = selected();
    assert!(found.contains(&users), "{found}");

    // An edit to a listed source doesn't hide one to a constant.
    project.edit("app/main.js", "\n", " // logs\n");
    project.edit("app/shared.js", "20", "21");
    let found = selected();
    assert!(found.contains(&each("bundle", opened)) && found.contains("served: "), "{found}");

    project.edit("app/main.js", "10", "11");
    project.edit("app/shared.js", "40", "41");
    insta::assert_snapshot!(selected(), @r"
    shared: app/shared.js changed, and must still load
    bundle: app/main.js changed outside its functions' bodies
    served: app/main.js changed (it counts whole: its text is used)
    ");

    // Nor does it hide one to a function that ran in the build.
    project.edit("app/main.js", " // logs", " // logs them");
    project.edit("app/shared.js", "31", "32");
    let reason = "the build of service \"app\" changed /out/bundle.js beyond the edited code";
    assert!(selected().contains(&format!("bundle: {reason}")));
}
