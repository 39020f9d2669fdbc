//! Which selected test runs first.

use crate::project::{Project, Run};

const SERVER: &str = r#"const prices = require("./prices.js");
require("node:http").createServer((request, response) => {
  response.end(request.url === "/price" ? String(prices.total()) : "ok");
}).listen(3000);
"#;

fn first(run: &Run) -> &str {
    let first = run.tests().iter().min_by_key(|test| test["startedAt"].as_u64());
    first.unwrap()["name"].as_str().unwrap()
}

#[test]
fn the_test_that_is_nearest_to_the_change_starts_first() {
    let project = Project::suite(
        r#"import { node } from "forkspec/coverage";
        const content = `FROM forkspec/node\nCOPY app /app\nCMD ["node", "/app/server.js"]`;
        const app = { image: { type: "dockerfile", content }, ports: [3000], coverage: node() };
        export const env = defineEnvironment({ name: "order", services: { app } });
        const gets = (path) => async (ctx) => void (await ctx.fetch(`http://app:3000${path}`));
        env.test("child", { dependsOn: env.test("long path", gets("/")) }, gets("/"));
        env.test("price", gets("/price"));"#,
    )
    .file("app/server.js", SERVER)
    .file("app/prices.js", "let RATE = 2;\nexports.total = function total() { return RATE; };\n");
    assert_eq!(first(&project.test(&["--affected", "-j", "2"]).passes(3)), "long path");
    project.edit("app/prices.js", "= 2", "= 3");
    assert_eq!(first(&project.test(&["--affected", "-j", "2"]).passes(3)), "price");
}
