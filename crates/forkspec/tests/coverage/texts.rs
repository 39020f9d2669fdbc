//! Covered files that are also used as text, or run where no hook is.

use crate::{selected_by, suite};

const SCRIPT: &str = "// a remark\nexports.idle = () => \"in idle\";\n";

/// The server loads each of these. All but the first are used once more, in the way of their name.
const SCRIPTS: [&str; 10] =
    ["plain", "boot", "copied", "read", "streamed", "cat", "shown", "exec", "bare", "linked"];

const SERVER: &str = r#"import fs, { readFileSync } from "node:fs";
import { execSync } from "node:child_process";
import { createServer } from "node:http";
import { createRequire } from "node:module";
const require = createRequire(import.meta.url);
for (const name of fs.readdirSync("/app/lib")) await import(`./lib/${name}`);
const kept = readFileSync("/app/lib/boot.js");
const routes = {
  "/read": () => fs.promises.readFile("/app/lib/read.js"),
  "/streamed": async () => Buffer.concat(await fs.createReadStream("/app/lib/streamed.js").toArray()),
  "/cat": () => execSync("cat /app/lib/cat.js"),
  "/shown": () => `${require("./lib/shown.js").idle}`,
  "/lazy": () => typeof require("./lazy.js"),
  "/both": () => typeof require("./both.js") + readFileSync("/app/both.js"),
};
createServer(async ({ url }, response) => response.end(await routes[url]?.())).listen(80);
"#;

#[test]
fn node_s_files_count_whole_for_the_tests_that_use_their_text() {
    let mut project = suite(
        r#"const image = { type: "registry", reference: "forkspec/node" };
        export const env = defineEnvironment({ name: "node texts", services: {
            app: {
                image, volumes: [{ source: "app", target: "/app" }],
                command: "cp /app/lib/copied.js /tmp; exec node /app/server.mjs", readyCheck: { type: "http", port: 80 }, coverage: node(),
            },
            worker: {
                image, volumes: [{ source: "jobs", target: "/jobs" }], readyCheck: { type: "exec", command: "true" },
                command: ["node", "-e", "setInterval(Date, 999)"], coverage: node(),
            },
        } });
        for (const name of ["read", "streamed", "cat", "shown", "lazy", "both"]) env.test(name, get(`http://app/${name}`));
        const run = (command) => async (ctx) => { expect((await ctx.exec("app", command)).exitCode).toBe(0); };
        env.test("exec", run("grep -c remark /app/lib/exec.js"));
        env.test("bare", run("env -u NODE_OPTIONS node /app/lib/bare.js"));
        env.test("linked", run("ln -s /app/lib/linked.js /tmp/link.txt && wc /tmp/link.txt"));"#,
    )
    .file("app/server.mjs", SERVER)
    .file("jobs/job.js", "exports.run = () => {};\n");
    let named = |name: &str| format!("{SCRIPT}exports.name = \"{name}\";\n");
    for name in SCRIPTS {
        project = project.file(&format!("app/lib/{name}.js"), &named(name));
    }
    let project = project.file("app/lazy.js", &named("lazy")).file("app/both.js", &named("both"));
    // The worker has loaded none of its jobs yet, which is no fault.
    assert_eq!(project.test(&[]).passes(9).record["warnings"], serde_json::json!([]));

    let all = "bare both cat exec lazy linked read shown streamed";
    let edit = |names: &[&str], from: &str| {
        for name in names {
            project.write(&format!("app/{name}.js"), &{
                let text = named(name.trim_start_matches("lib/"));
                text.replace(from, &format!("{from} edited"))
            });
        }
    };
    // No test may be selected by another's file.
    let some = ["lib/plain", "lazy", "lib/read", "lib/cat", "lib/bare"];
    edit(&some, "a remark");
    assert_eq!(selected_by(&project, "app/both.js", "a remark"), "bare both cat read");
    edit(&some, "nothing");
    let others = ["lib/streamed", "lib/exec", "lib/linked"];
    edit(&others, "in idle");
    assert_eq!(selected_by(&project, "app/lib/shown.js", "in idle"), "exec linked shown streamed");
    edit(&others, "nothing");
    assert_eq!(selected_by(&project, "app/lib/boot.js", "a remark"), all);
    assert_eq!(selected_by(&project, "app/lib/copied.js", "in idle"), all);

    edit(&["lib/read"], "in idle");
    let run = project.test(&["--affected"]).exits(0);
    let reason = "app/lib/read.js changed (it counts whole: its text is used)";
    assert_eq!(run.test("read")["because"], reason);
    assert_eq!(run.test("cat")["status"], "unaffected");
}

const MODULE: &str = "# a remark\ndef idle():\n    return 'in idle'\n";
const MODULES: [&str; 8] = ["plain", "boot", "read", "sent", "source", "bare", "lazy", "optional"];

const APP: &str = r#"import inspect, os, pkgutil
import boot, plain, read, sent, source, bare
try:
    import optional
except SyntaxError:
    optional = None
KEPT = pkgutil.get_data("boot", "boot.py")
open("/tmp/ready", "w").close()

def app(environ, start):
    path = environ["PATH_INFO"]
    start("200 OK" if optional else "500 Without", [])
    if path == "/sent":
        return environ["wsgi.file_wrapper"](open(sent.__file__, "rb"))
    if path == "/read":
        return [os.read(os.open("read.py", os.O_RDONLY), 99)]
    if path == "/source":
        return [inspect.getsource(source.idle).encode()]
    if path == "/lazy":
        import lazy
    return [b""]
"#;

#[test]
fn python_s_files_count_whole_for_the_tests_that_use_their_text() {
    let mut project = suite(
        r#"export const env = defineEnvironment({ name: "python texts", services: { app: {
            image: { type: "dockerfile", content: "FROM forkspec/debian\nRUN apt-get update && apt-get install -y --no-install-recommends gunicorn\n" },
            volumes: [{ source: "app", target: "/app" }], workdir: "/app",
            command: "exec gunicorn -b :8000 app:app", ports: [8000],
            readyCheck: { type: "exec", command: "test -e /tmp/ready" },
            coverage: python(),
        } } });
        for (const name of ["read", "sent", "source", "lazy"]) env.test(name, get(`http://app:8000/${name}`));
        env.test("bare", async (ctx) => {
            expect((await ctx.exec("app", "env -u PYTHONPATH python3 -c 'import bare'")).exitCode).toBe(0);
        });"#,
    )
    .file("app/app.py", APP);
    let named = |name: &str| format!("{MODULE}NAME = '{name}'\n");
    for name in MODULES {
        project = project.file(&format!("app/{name}.py"), &named(name));
    }
    assert_eq!(project.test(&[]).passes(5).record["warnings"], serde_json::json!([]));

    let edit = |names: &[&str], from: &str, to: &str| {
        for name in names {
            project.write(&format!("app/{name}.py"), &named(name).replace(from, to));
        }
    };
    let some = ["plain", "lazy", "read", "bare"];
    edit(&some, "a remark", "another");
    assert_eq!(selected_by(&project, "app/sent.py", "in idle"), "bare read sent");
    edit(&some, "nothing", "");
    assert_eq!(selected_by(&project, "app/source.py", "in idle"), "source");
    assert_eq!(selected_by(&project, "app/boot.py", "a remark"), "bare lazy read sent source");

    // The parser takes this, and Python doesn't.
    edit(&["optional"], "return 'in idle'", "return 0777");
    let run = project.test(&["--affected", "--filter", "lazy"]).exits(1);
    let reason = "app/optional.py changed, and the boot no longer loads it";
    assert_eq!((&run.test("lazy")["because"], run.count("boot")), (&reason.into(), 1));
}
