//! Selection by the files that services open, in a project with no coverage.

use crate::editing::each;
use crate::project::{Project, Run};

const DOCKERFILE: &str = r#"FROM forkspec/debian AS base
RUN apt-get update && apt-get install -y --no-install-recommends supervisor php-fpm nginx
FROM base AS builder
COPY motto.src /
RUN rev /motto.src > /motto
FROM base
COPY . /app
COPY --from=builder /motto /built/motto
RUN rm /app/motto.src && ln /app/hard /built/hard && ln -s /app/soft /built/soft
"#;

/// Only one worker, which keeps what it has opened.
const NGINX: &str = r#"daemon off; user root; events {}
http {
    open_file_cache max=100 inactive=1h;
    server {
        root /app;
        location ~ \.php$ { include /etc/nginx/fastcgi.conf; fastcgi_pass 127.0.0.1:9000; }
    }
}"#;

const FPM: &str = "[www]\nuser = root\nlisten = 127.0.0.1:9000\npm = static\npm.max_children = 2\n";

/// It answers only if opcache holds the file.
const INDEX: &str = r#"<?php
$file = "/app/$_GET[page].php";
$text = require $file;
echo opcache_is_script_cached($file) ? $text : "not cached";"#;

const SUITE: &str = r#"
    const image = { type: "registry", reference: "forkspec/debian" };
    const idle = { image, command: "sleep infinity" };
    const seeded = (target) => ({ name: "seeded", target });
    export const env = defineEnvironment({
      name: "opens",
      services: {
        web: {
          image: { type: "dockerfile", path: "Dockerfile", context: "app" },
          command: "cp /app/copied /tmp/copy && /usr/sbin/php-fpm* -DR -y /app/fpm.conf -d opcache.file_update_protection=0 && exec nginx -c /app/nginx.conf",
          volumes: [seeded("/app/seeds")],
          dependsOn: ["store"],
          readyCheck: { type: "http", port: 80, path: "/index.php?page=health" },
        },
        tools: {
          ...idle,
          volumes: [seeded("/shared"), { source: "data", target: "/data" }, { source: "single", target: "/etc/other-name" }],
          stopSignal: "SIGKILL",
          command: "test -e /tmp/started && cp /data/restarted /tmp/read; touch /tmp/started; exec sleep infinity",
          readyCheck: { type: "exec", command: "test -e /tmp/started" },
        },
        store: {
          image,
          volumes: [{ source: "store", target: "/store" }],
          // One that starts at once is not worth keeping.
          command: "sleep 0.1; read -r word < /store/early; echo $word > /tmp/word; exec sleep infinity",
          readyCheck: { type: "exec", command: "test -s /tmp/word" },
        },
      },
    });
    const gets = (path) => async (ctx) => {
      expect(await (await ctx.fetch(`http://web/${path}`)).text()).toContain("one");
    };
    const runs = (service, command) => async (ctx) => {
      expect((await ctx.exec(service, command)).stdout).toContain("one");
    };
    // These parents pass either way, and their children get the file from a cache.
    const warms = (path) => async (ctx) => void (await ctx.fetch(`http://web/${path}`));
    const compiles = env.test("compiles", warms("index.php?page=cart"));
    env.test("opcache", { dependsOn: compiles }, gets("index.php?page=cart"));
    env.test("php", gets("index.php?page=cart"));
    env.test("other-page", gets("index.php?page=other"));
    const serves = env.test("serves", warms("style.css"));
    env.test("file-cache", { dependsOn: serves }, gets("style.css"));

    env.test("built", runs("web", "rev /built/motto"));
    env.test("hard", runs("web", "cat /built/hard"));
    env.test("soft", runs("web", "cat /built/soft"));
    env.test("moved", runs("web", "mv /app/moved /app/other.php && cat /app/other.php"));
    env.test("seeded", runs("tools", "cat /shared/seed"));
    env.test("reads", runs("tools", "cat /data/log /etc/other-name"));
    env.test("appends", runs("tools", "echo more >> /data/log && cat /data/log"));
    env.test("single", runs("tools", "echo more >> /etc/other-name && cat /etc/other-name"));
    env.test("restarts", async (ctx) => {
      await ctx.restartService("tools");
      await runs("tools", "cat /tmp/read")(ctx);
    });
    env.test("starts", async (ctx) => {
      await ctx.startService("late", { image, command: "cp /in/for-late /tmp/read; exec sleep infinity", volumes: [seeded("/in")], readyCheck: { type: "exec", command: "test -s /tmp/read" } });
      await runs("late", "cat /tmp/read")(ctx);
    });
    env.test("store", runs("store", "cat /store/late"));"#;

/// Each of these holds the word that the tests expect.
const EDITED: &str = "app/cart.php app/style.css app/motto.src app/hard app/soft app/moved \
    app/seeds/seed app/seeds/for-late data/log data/restarted single";
const OTHERS: &str = "app/health.php app/other.php app/copied app/unused store/early store/late";

fn project() -> Project {
    let project = Project::suite(SUITE)
        .file("Dockerfile", DOCKERFILE)
        .file("app/nginx.conf", NGINX)
        .file("app/fpm.conf", FPM)
        .file("app/index.php", INDEX);
    for path in EDITED.split(' ').chain(OTHERS.split(' ')) {
        let code = path.ends_with(".php").then(|| format!("<?php return 'one {path}';"));
        project.write(path, &code.unwrap_or(format!("one {path}\n")));
    }
    project
}

fn failures(run: &Run) -> Vec<&str> {
    let statuses = run.statuses().into_iter();
    statuses.filter(|(_, status)| *status == "failed").map(|(name, _)| name).collect()
}

fn selects_those_that_opened(engine: &str) {
    let project = project();
    let test = |flags: &[&str]| project.test(&[&["--engine", engine], flags].concat());
    let first = test(&[]).passes(17);
    let all = Vec::from_iter(first.statuses().into_iter().map(|(name, _)| name)).join(" ");
    let selects_all = |path: &str, why: &str| {
        assert_eq!(project.trying(path, "one", "two"), each(&all, &format!("{path} changed{why}")));
    };
    selects_all("app/copied", ", and the boot opened that");
    assert_eq!(project.trying("app/unused", "one", "two"), "");
    let emptied = project.trying("store/late", "one store/late\n", "");
    assert_eq!(emptied, "store: store/late changed, and it opened that");

    EDITED.split(' ').for_each(|path| project.edit(path, "one", "two"));
    let affected = test(&["--affected"]).exits(1);
    let selected = affected.selected();
    insta::allow_duplicates!(insta::assert_snapshot!(selected, @r#"
    compiles: app/cart.php changed, and it opened that
    opcache: app/cart.php changed, and it opened that
    php: app/cart.php changed, and it opened that
    serves: app/style.css changed, and it opened that
    file-cache: app/style.css changed, and it opened that
    built: the build of service "web" changed /built/motto, and it opened that
    hard: app/hard changed, and it opened that
    soft: app/soft changed, and it opened that
    moved: app/moved changed, and it opened that
    seeded: app/seeds/seed changed, and it opened that
    reads: data/log changed, and it opened that
    appends: data/log changed, and it opened that
    single: single changed, and it opened that
    restarts: data/restarted changed, and it opened that
    starts: app/seeds/for-late changed, and it opened that
    "#));
    // The passes of this run rest on a service whose start an earlier run saw.
    assert_eq!(affected.output().contains("kept from an earlier boot: store"), engine == "criu");
    let early = project.trying("store/early", "one", "two");
    assert!(early.contains("compiles: store/early changed, and the boot opened that"), "{early}");

    let full = test(&["--no-cache=snapshots", "--index", ".forkspec/other.sqlite"]).exits(1);
    assert_eq!(failures(&affected), failures(&full));
    assert_eq!(failures(&full).len(), 13);
}

#[test]
fn an_edit_selects_the_tests_that_opened_the_file_by_any_way() {
    selects_those_that_opened("criu");
}

#[test]
fn stress_opens_are_seen_when_ancestors_are_replayed() {
    selects_those_that_opened("replay");
}

/// `test -nt` stands for any cache that only compares the times of files.
#[test]
fn a_cache_that_goes_by_a_files_time_hides_no_failure() {
    let project = Project::suite(
        r#"const app = {
          image: { type: "registry", reference: "forkspec/debian" },
          command: "cd /app; test source -nt made && cp source made; touch /tmp/up; exec sleep infinity",
          readyCheck: { type: "exec", command: "test -e /tmp/up" },
          volumes: [{ source: "app", target: "/app" }],
        };
        export const env = defineEnvironment({ name: "cached", services: { app } });
        const runs = (command) => async (ctx) => expect((await ctx.exec("app", command)).stdout).toContain("one");
        env.test("renders", runs("cd /app; test view -nt cache && cp view cache; cat cache"));
        env.test("source", runs("cat /app/source"));
        env.test("made", runs("cat /app/made"));"#,
    );
    for name in ["view", "source", "cache", "made"] {
        project.write(&format!("app/{name}"), &format!("one {name}"));
    }
    project.test(&[]).passes(3);
    let looked = "renders: app/view changed, and it looked at that";
    let before = std::fs::metadata(project.path().join("app/view")).unwrap().modified().unwrap();
    assert_eq!(project.trying("app/view", "one", "two"), looked);
    std::fs::File::open(project.path().join("app/view")).unwrap().set_modified(before).unwrap();

    // A run that stops short must not hide that the boot goes by it.
    project.edit("app/source", "one", "two");
    let run = project.test(&["--affected", "--filter", "made"]).exits(1);
    let why = "app/source changed, and the boot looked at that";
    assert_eq!(run.selected(), each("made", why));
    assert!(project.listed(&["--affected"]).contains(&each("renders", why)));
}

#[test]
fn stress_a_flood_of_opens_makes_a_test_run_with_the_reason() {
    let project = Project::suite(
        r#"const app = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity", volumes: [{ source: "app", target: "/app" }] };
        export const env = defineEnvironment({ name: "flood", services: { app } });
        const runs = (command) => async (ctx) => void (await ctx.exec("app", command));
        env.test("idles", () => {});
        env.test("reads", runs("cat /app/data"));
        env.test("floods", runs("mkdir /tmp/many && cd /tmp/many && seq 100001 | xargs touch"));"#,
    )
    .file("app/data", "one");
    let why = "used are not known: more than 100000 were opened";
    let output = project.test(&[]).passes(3).output();
    assert!(output.contains(why), "{output}");
    let flood = format!("floods: app/data changed, and the files that it {why}");
    let reads = "reads: app/data changed, and it opened that";
    assert_eq!(project.trying("app/data", "one", "two"), format!("{reads}\n{flood}"));
}

#[test]
fn another_runners_tests_are_selected_by_what_their_forks_opened() {
    let project = Project::suite(
        r#"const serve = `require("http").createServer((q, a) => a.end(require("fs").readFileSync("/app" + q.url))).listen(3000)`;
        const web = { image: { type: "registry", reference: "forkspec/node" }, command: ["node", "-e", serve], ports: [3000], volumes: [{ source: "app", target: "/app" }] };
        export const env = defineEnvironment({ name: "on-host", services: { web } });"#,
    );
    for name in ["a", "b"] {
        project.write(&format!("app/{name}"), &format!("one {name}"));
        project.write(&format!("e2e/{name}.sh"), &format!("curl -sS web:3000/{name} | grep one"));
    }
    let run = || project.run(&["run", "--each", "e2e/*.sh", "--affected", "--", "sh", "{}"]);
    run().exits(0);
    project.edit("app/b", "one", "two");
    let output = run().exits(1).output();
    assert!(output.contains("1 failed") && output.contains("1 unaffected"), "{output}");
}

#[test]
fn a_head_request_counts_for_a_file_that_the_server_only_looks_at() {
    let server = r#"const fs = require("node:fs");
        require("node:http").createServer((request, response) => {
          const file = "/app" + decodeURI(request.url);
          response.setHeader("content-length", fs.statSync(file).size);
          response.end(request.method === "HEAD" ? "" : fs.readFileSync(file));
        }).listen(3000);"#;
    let project = Project::suite(
        r#"const content = `FROM forkspec/node\nCOPY app /app\nCMD ["node", "/app/server.js"]`;
        const app = { image: { type: "dockerfile", content }, ports: [3000] };
        export const env = defineEnvironment({ name: "heads", services: { app } });
        for (const method of ["GET", "HEAD"])
          env.test(method, async (ctx) => void (await ctx.fetch("http://app:3000/a b.txt", { method })));
        env.test("neither", () => {});"#,
    );
    let project = project.file("app/server.js", server).file("app/a b.txt", "one");
    project.test(&[]).passes(3);
    let expected = "GET: app/a b.txt changed, and it opened that\n\
        HEAD: app/a b.txt changed, and it looked at that";
    assert_eq!(project.trying("app/a b.txt", "one", "three"), expected);
}

/// It stands for a compiler: each source becomes a script with a map.
const COMPILE: &str = r#"const fs = require("node:fs");
fs.mkdirSync("/out");
for (const name of fs.readdirSync("/app/src")) {
  const text = fs.readFileSync(`/app/src/${name}`, "utf8");
  const mappings = text.split("\n").map((_, line) => (line ? "AACA" : "AAAA")).join(";");
  fs.writeFileSync(`/out/${name}`, `"use strict";\n${text}`);
  fs.writeFileSync(`/out/${name}.map`, JSON.stringify({ sources: [`/app/src/${name}`], sourcesContent: [text], mappings: `;${mappings}` }));
}"#;

#[test]
fn a_service_that_only_holds_a_covered_file_counts_by_its_own_uses() {
    let server = r#"function one() {
      return "one";
    }
    function two() {
      return "two";
    }
    require("node:http").createServer((q, a) => a.end(q.url === "/one" ? one() : two())).listen(3000);"#;
    let project = Project::suite(
        r#"import { node } from "forkspec/coverage";
        const image = { type: "dockerfile", content: `FROM forkspec/node\nCOPY app /app\nRUN node /app/compile.js` };
        const app = { image, command: "node /out/server.js", ports: [3000], coverage: node() };
        const twin = { image, command: "sleep infinity" };
        const mounts = { image: { type: "registry", reference: "forkspec/node" }, command: "sleep infinity", volumes: [{ source: "app/src", target: "/srv" }] };
        export const env = defineEnvironment({ name: "holders", services: { app, twin, mounts } });
        for (const name of ["one", "two"]) env.test(name, async (ctx) => void (await ctx.fetch(`http://app:3000/${name}`)));
        const runs = (name, service, command) => env.test(name, async (ctx) => expect((await ctx.exec(service, command)).exitCode).toBe(0));
        runs("source", "twin", "cat /app/src/server.js");
        runs("output", "twin", "cat /out/server.js");
        runs("volume", "mounts", "stat /srv/server.js");
        runs("own-namespace", "app", "unshare -Urm cat /app/src/server.js");
        runs("misses", "app", "test -e /out/plugin.js; true");"#,
    );
    let project = project.file("app/src/server.js", server).file("app/compile.js", COMPILE);
    project.test(&[]).passes(7);
    project.edit("app/src/server.js", r#"return "one""#, r#"return "uno""#);
    project.write("app/src/plugin.js", "exports.plugin = true;");
    project.write("app/src/unused.js", "exports.unused = true;");
    insta::assert_snapshot!(project.test(&["--affected"]).exits(0).selected(), @r#"
    one: app/src/server.js: one() changed
    source: app/src/server.js changed, and it opened that in service "twin"
    output: the build of service "twin" changed /out/server.js, and it opened that
    volume: app/src/server.js changed, and it looked at that in service "mounts"
    own-namespace: app/src/server.js changed, and it moved, linked or mounted that in service "app"
    misses: the build of service "app" added /out/plugin.js, and it looked for that
    "#);
}
