use crate::{hits, selected_by, suite};

const LIBRARY: &str = r#"const SIGN = "😀😀😀 é";
let cached;
function slow() {
  return "in slow" + SIGN;
}
exports.cached = () => { return cached ??= slow(); };
exports.threaded = () => {
  return "in threaded";
};
exports.brief = () => {
  return "in brief";
};
exports.idle = () => {
  return "in idle";
};
"#;

const SERVER: &str = r#"const cluster = require("cluster"), children = require("child_process");
const { Worker } = require("worker_threads"), { once } = require("events");
const library = require("./my library.js");
const routes = {
  "/cached": () => library.cached(),
  async "/worker"() {
    const worker = new Worker("/app/busy.js");
    await once(worker, "message");
    await worker.terminate();
  },
  "/child": () => children.execFileSync(process.execPath, ["/app/brief.js"], { env: {} }),
  async "/kill"() {
    const child = children.spawn(process.execPath, ["-e", "console.log(); setInterval(Date, 999)"]);
    await once(child.stdout, "data");
    child.kill("SIGKILL");
    await once(child, "exit");
  },
};
if (cluster.isPrimary) cluster.fork();
else require("http").createServer(async (request, response) => {
  await routes[request.url]?.();
  response.end();
}).listen(80);
"#;

#[test]
fn every_process_and_thread_reports_or_the_take_is_unknown() {
    let project = suite(
        r#"export const env = defineEnvironment({ name: "node", services: { app: {
            image: { type: "registry", reference: "forkspec/node" }, volumes: [{ source: "app", target: "/app" }],
            command: ["node", "/app/server.js"], readyCheck: { type: "http", port: 80 }, coverage: node(),
        } } });
        const parent = env.test("cache", get("http://app/cached"));
        env.test("cached", { dependsOn: parent }, get("http://app/cached"));
        env.test("worker", get("http://app/worker"));
        env.test("child", get("http://app/child"));
        env.test("exec", async (ctx) => { expect((await ctx.exec("app", "node /app/brief.js")).exitCode).toBe(0); });
        env.test("killed", get("http://app/kill"));
        env.test("plain", get("http://app/"));"#,
    )
    .file("app/my library.js", LIBRARY)
    .file("app/server.js", SERVER)
    .file("app/brief.js", r#"process.on("exit", require("./my library.js").brief); process.exit();"#)
    .file(
        "app/busy.js",
        r#"require("worker_threads").parentPort.postMessage(require("./my library.js").threaded()); for (;;);"#,
    );
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(7);
    assert_eq!(run.record["warnings"], serde_json::json!([]));

    let file = "app/my library.js";
    assert_eq!(selected_by(&project, file, "in idle"), "killed");
    assert_eq!(selected_by(&project, file, "in slow"), "cache cached killed");
    assert_eq!(selected_by(&project, file, "in threaded"), "killed worker");
    assert_eq!(selected_by(&project, file, "in brief"), "child exec killed");
    assert_eq!(["in brief", "in idle"].map(|line| hits(&project, file, line)), [Some(2), Some(0)]);
}

#[test]
fn a_script_is_not_covered_where_another_runtime_may_run_it() {
    let project = suite(
        r#"export const env = defineEnvironment({ name: "runtimes", services: { app: {
            image: { type: "registry", reference: "forkspec/node" }, volumes: [{ source: "app", target: "/app" }],
            command: "cp /bin/sleep /tmp/bun; /tmp/bun 1000 & node /app/library.js; touch /tmp/ready; wait",
            readyCheck: { type: "exec", command: "test -e /tmp/ready" }, coverage: node(),
        } } });
        env.test("any", () => {});"#,
    )
    .file("app/library.js", LIBRARY);
    assert_eq!(project.test(&[]).passes(1).record["warnings"], serde_json::json!([]));
    assert_eq!(selected_by(&project, "app/library.js", "in idle"), "any");
}

#[test]
fn a_restart_hides_no_loss_behind_the_same_process_id_and_the_root_may_be_read_only() {
    let project = suite(
        r#"export const env = defineEnvironment({ name: "restarts", services: { app: {
            image: { type: "registry", reference: "forkspec/node" }, volumes: [{ source: "app", target: "/app" }],
            command: ["node", "/app/server.js"], ports: [80], coverage: node(), readOnly: true,
        } } });
        env.test("plain", get("http://app/"));
        env.test("restarts", async (ctx) => {
            await get("http://app/brief")(ctx);
            await ctx.restartService("app");
        });"#,
    )
    .file("app/library.js", LIBRARY)
    .file(
        "app/server.js",
        r#"const { brief } = require("./library.js");
        require("http").createServer(({ url }, response) => response.end(url == "/brief" ? brief() : "")).listen(80);"#,
    );
    assert_eq!(project.test(&[]).passes(2).record["warnings"], serde_json::json!([]));
    assert_eq!(selected_by(&project, "app/library.js", "in brief"), "restarts");
}
