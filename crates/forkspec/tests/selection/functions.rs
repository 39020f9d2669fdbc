//! Edits in covered files, with real coverage of a real build.

use std::fs;
use std::process::Command;

use crate::editing::each;
use crate::project::Project;

const CART: &str = r#"// Größe: 🛒
const RATE = 2;
exports.total = function total() { return 10 * RATE; };
exports.atBoot = function atBoot() { return 20; };
exports.slow = function slow() { return 30; };
exports.inBuild = function inBuild() { return 40; };
exports.unused = function unused() { return 50; };
"#;

const SERVER: &str = r#"const fs = require("node:fs");
const cart = require("./cart.js");
const settings = cart.atBoot();
let cached;
const routes = {
  "/total": () => cart.total(),
  "/cached": () => (cached ??= cart.slow()),
  "/data": () => fs.readFileSync("/data.json"),
  "/form": () => '<form><button>Send</button></form><script src="/form.js"></script>',
  "/form.js": () => fs.readFileSync("/app/form.js"),
};
require("node:http").createServer((request, response) => {
  response.setHeader("content-type", request.url.endsWith(".js") ? "text/javascript" : "text/html");
  response.end(String(routes[request.url]?.() ?? settings));
}).listen(3000);
"#;

const FORM: &str = r#"document.querySelector("form").addEventListener("submit", function submit(event) {
  event.preventDefault();
  location.href = "/sent";
});
"#;

fn project() -> Project {
    Project::suite(
        r#"import { browser, node } from "forkspec/coverage";
        const content = `FROM forkspec/node
          COPY app /app
          RUN node -p "require('/app/cart.js').inBuild()" > /data.json
          CMD ["node", "/app/server.js"]`;
        const app = { image: { type: "dockerfile", content }, ports: [3000], coverage: [node(), browser()] };
        export const env = defineEnvironment({ name: "functions", services: { app } });
        const gets = (path, text) => async (ctx) => {
          const response = await ctx.fetch(`http://app:3000${path}`);
          expect(await response.text()).toContain(text);
        };
        env.test("total", gets("/total", "20"));
        const warms = env.test("warms", gets("/cached", "30"));
        env.test("warmed", { dependsOn: warms }, gets("/cached", "30"));
        env.test("data", gets("/data", "40"));
        env.test("form", async (ctx) => {
          const page = await ctx.browser();
          await page.goto("http://app:3000/form");
          await page.getByRole("button").click();
          await page.waitForURL("**/sent");
        });
        env.test("killed", async (ctx) => {
          await ctx.exec("app", `node -e "require('/app/cart.js').unused(); process.kill(process.pid, 9)"; true`);
        });"#,
    )
    .file("app/cart.js", CART)
    .file("app/server.js", SERVER)
    .file("app/form.js", FORM)
}

#[test]
fn an_edit_selects_the_tests_that_ran_the_code() {
    let project = project();
    let first = project.test(&["--coverage", "out"]).passes(6);
    let files = first.record["coverage"].as_array().unwrap();
    let cart = files.iter().find(|file| file["path"] == "app/cart.js").unwrap();
    assert_eq!(cart["functions"][0]["name"], "total");
    assert_eq!(cart["functions"][0]["tests"], serde_json::json!([first.test("total")["id"]]));
    let mut genhtml = Command::new("genhtml");
    genhtml.args(["--quiet", "--output-directory", "out/html", "out/lcov.info"]);
    let output =
        genhtml.current_dir(project.path()).output().expect("genhtml, of the lcov package");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(
        fs::read_to_string(project.path().join("out/html/index.html")).unwrap().contains("app")
    );

    let killed = "killed: its coverage of service \"app\" is incomplete";
    let cart = |from, to| project.trying("app/cart.js", from, to);
    let with_killed = |tests: &str, reason: &str| format!("{}\n{killed}", each(tests, reason));
    assert_eq!(cart("const RATE", "\n\n// The rate.\nconst RATE"), killed);
    assert_eq!(cart("10 *", "11 *"), with_killed("total", "app/cart.js: total() changed"));
    assert_eq!(cart("30", "31"), with_killed("warms warmed", "app/cart.js: slow() changed"));
    let at_boot = "app/cart.js: atBoot() changed, and the boot depends on it";
    assert_eq!(cart("20", "21"), with_killed("total warms warmed data form", at_boot));
    let outside = cart("= 2", "= rate()");
    assert_eq!(outside.matches("changed outside its functions' bodies").count(), 5, "{outside}");
    let before_leaving = with_killed("form", "app/form.js: submit() changed");
    assert_eq!(project.trying("app/form.js", "/sent", "/lost"), before_leaving);
    let broken = cart("return 50;", "return (");
    assert!(broken.starts_with("total: app/cart.js changed (it counts whole: it can't be parsed)"));

    // Only the build shows whether more has changed than a copy of the file.
    project.edit("app/cart.js", "50", "51");
    let run = project.test(&["--affected", "--filter", "total"]).exits(0);
    assert_eq!((run.selected().as_str(), run.has_booted()), ("", true), "{}", run.output());
    project.edit("app/cart.js", "40", "41");
    assert_eq!(project.listed(&["--affected"]), killed);
    let run = project.test(&["--affected"]).exits(1);
    let data = "data: the build of service \"app\" changed /data.json, and it opened that";
    assert_eq!(run.selected(), format!("{data}\n{killed}"));
    assert_eq!(run.test("data")["status"], "failed");
}
