//! An edit to a function may take away an import's last use, and a compiler may then drop the import.

use crate::project::Project;

const MAIN: &str = r#"import { label } from "./plugin.js";
function greet() { console.log(label); }
function plugins() { console.log(globalThis.plugins); }
({ greet, plugins })[process.argv[2]]();
"#;

const PLUGIN: &str = "globalThis.plugins = 1;\nexport const label = 'hello';\n";

const LOADER: &str = r#"const { execFileSync } = require("node:child_process");
require.extensions[".ts"] = (module, path) => {
  const input = require("node:fs").readFileSync(path);
  const flags = ["--loader=ts", "--format=cjs", "--sourcemap=inline", `--sourcefile=${path}`];
  module._compile(`${execFileSync("/esbuild", flags, { input })}`, path);
};
"#;

const DOCKERFILE: &str = r#"FROM forkspec/node
COPY --chmod=755 esbuild /esbuild
COPY loader.cjs /node_modules/loader/index.js
COPY app /app
RUN cd /app && echo '{"type":"module"}' > written/package.json \
 && /esbuild dropped/main.ts kept/main.ts --outdir=. --outbase=. --format=cjs --sourcemap
"#;

#[test]
fn it_selects_all_that_load_the_file_unless_the_import_is_seen_to_stay() {
    let project = Project::suite(
        r#"import { node } from "forkspec/coverage";
        const app = { image: { type: "dockerfile", path: "Dockerfile" }, command: "sleep infinity", coverage: node() };
        export const env = defineEnvironment({ name: "imports", services: { app } });
        for (const way of ["written", "kept", "dropped", "loaded"]) {
          const main = way === "loaded" ? "-r loader main.ts" : "main.js";
          for (const [call, printed] of [["greet", "hello\n"], ["plugins", "1\n"]]) {
            env.test(`${way}-${call}`, async (ctx) => {
              expect((await ctx.exec("app", `cd /app/${way} && node ${main} ${call}`)).stdout).toBe(printed);
            });
          }
        }"#,
    )
    .file("Dockerfile", DOCKERFILE)
    .file("loader.cjs", LOADER)
    .file("app/kept/tsconfig.json", r#"{"compilerOptions":{"verbatimModuleSyntax":true}}"#);
    project.add_esbuild("esbuild");
    let mains = ["written/main.js", "kept/main.ts", "dropped/main.ts", "loaded/main.ts"];
    for main in mains {
        let (way, _) = main.split_once('/').unwrap();
        let export = if way == "written" { "export const label" } else { "exports.label" };
        // No two are alike, or a use of one would count for all.
        project.write(&format!("app/{main}"), &format!("{MAIN}// {way}\n"));
        let plugin = PLUGIN.replace("export const label", export);
        project.write(&format!("app/{way}/plugin.js"), &format!("{plugin}// {way}\n"));
    }
    project.test(&[]).passes(8);

    let after_edit = |main: &str| {
        let (path, (way, _)) = (format!("app/{main}"), main.split_once('/').unwrap());
        project.edit(&path, "log(label)", "log('hello')");
        let run = project.test(&["--affected", "--filter", way]);
        project.edit(&path, "log('hello')", "log(label)");
        let failed = run.statuses().into_iter().filter(|(_, status)| *status == "failed");
        format!("{}\nfailed: {:?}", run.selected(), Vec::from_iter(failed.map(|it| it.0)))
    };
    insta::assert_snapshot!(mains.map(after_edit).join("\n"), @r#"
    written-greet: app/written/main.js: greet() changed
    failed: []
    kept-greet: app/kept/main.ts: greet() changed
    failed: []
    dropped-greet: app/dropped/main.ts: greet() changed
    dropped-plugins: the build of service "app" changed /app/dropped/main.js beyond the edited code
    failed: ["dropped-plugins"]
    loaded-greet: app/loaded/main.ts uses other imports
    loaded-plugins: app/loaded/main.ts uses other imports
    failed: ["loaded-plugins"]
    "#);
}
