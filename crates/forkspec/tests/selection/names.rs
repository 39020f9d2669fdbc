//! Constants and added functions, which select by the code that spells their names.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::editing::each;
use crate::project::Project;

const SERVER: &str = r#"import { createServer } from "node:http";
import { RATE, price } from "./prices.mjs";
import * as flags from "./flags.mjs";
import { SIZE } from "./pages.mjs";
import { mount } from "framework";
const routes = {
  "/price": () => price(),
  "/rate": () => RATE,
  "/flags": () => Object.values(flags).join(),
  "/size": () => SIZE,
  "/hook": await mount("/app/pages.mjs"),
};
createServer((request, response) => response.end(String(routes[request.url]?.()))).listen(3000);
"#;

const FRAMEWORK: &str = r#"exports.mount = async (path) => {
  const page = await import(path);
  return () => page.onRequest?.() ?? "no hook";
};
"#;

const PRICES: &str =
    "export const RATE = 2;\nconst BASE = 10;\nexport function price() { return BASE; }\n";

#[test]
fn a_constant_or_a_new_function_selects_its_users_unless_more_can_reach_it() {
    let project = Project::suite(
        r#"import { node } from "forkspec/coverage";
        const content = `FROM forkspec/node
          COPY vendor /opt/vendor
          RUN mkdir -p /node_modules/framework && base64 -d /opt/vendor/code > /node_modules/framework/index.js
          COPY app /app
          CMD ["node", "/app/server.mjs"]`;
        const app = { image: { type: "dockerfile", content }, ports: [3000], coverage: node() };
        export const env = defineEnvironment({ name: "names", services: { app } });
        for (const [name, text] of Object.entries({ price: "10", rate: "2", flags: "true", hook: "no hook" })) {
          env.test(name, async (ctx) => {
            expect(await (await ctx.fetch(`http://app:3000/${name}`)).text()).toBe(text);
          });
        }"#,
    )
    // Encoded, so that only the image has its words, as with a package that is downloaded.
    .file("vendor/code", &BASE64_STANDARD.encode(FRAMEWORK))
    .file("app/server.mjs", SERVER)
    .file("app/prices.mjs", PRICES)
    .file("app/flags.mjs", "export const NEW_CART = true;\n")
    .file("app/pages.mjs", "export const SIZE = 5;\n");
    project.test(&[]).passes(4);
    let all = |why| each("price rate flags hook", why);
    let plain = |reasons: String| reasons.replace(", and the boot depends on it", "");

    let prices = |from, to| project.trying("app/prices.mjs", from, to);
    assert_eq!(prices("10", "11"), "price: app/prices.mjs: BASE changed, and price() uses it");
    assert_eq!(prices("2", "3"), "rate: app/server.mjs: RATE changed, and \"/rate\"() uses it");
    assert_eq!(prices("const BASE", "export function unused() {}\nconst BASE"), "");
    let with_helper = "return twice(BASE); }\nfunction twice(it) { return it * 2; }";
    assert_eq!(prices("return BASE; }", with_helper), "price: app/prices.mjs: price() changed");
    assert_eq!(
        plain(prices("export const RATE", "const RATE")),
        all("app/prices.mjs: RATE was removed, and app/server.mjs imports it")
    );
    assert_eq!(
        plain(project.trying("app/flags.mjs", "true", "false")),
        all("app/flags.mjs: NEW_CART changed, and app/server.mjs may use all of app/flags.mjs")
    );

    project.edit("app/pages.mjs", "export", "export function onRequest() { return 1; }\nexport");
    let run = project.test(&["--affected"]).exits(1);
    let why = "app/pages.mjs: onRequest was added, and /node_modules/framework/index.js may use it";
    assert_eq!(plain(run.selected()), all(why));
    assert_eq!(run.test("hook")["status"], "failed");
}
