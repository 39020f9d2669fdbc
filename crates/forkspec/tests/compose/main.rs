//! `fromCompose` and `forkspec init`, through the real command.

#[path = "../project/mod.rs"]
mod project;
mod starting;

use std::fs;
use std::process::Command;

use project::{Project, Run};

const SERVER: &str = r#"const { readFileSync: read } = require("fs");
const files = ["/data/seed", "/run/secrets/token", "/app/sent", "/srv/note", "/srv/kept/own"];
const answer = () => [process.env.GREETING, process.env.SIZE, ...files.map((file) => read(file, "utf8"))];
require("http").createServer((_, response) => response.end(answer().join("|"))).listen(3000);"#;

const COMPOSE: &str = r#"x-node: &node
  image: forkspec/node
services:
  proxy:
    <<: *node
    command: sleep infinity
    environment: [NODE_EXTRA_CA_CERTS, SSL_CERT_FILE]
    depends_on: [web]
    volumes: [assets:/public]
  seed:
    <<: *node
    command: sh -c "sleep 0.2; printf seeded > /data/seed"
    volumes: [data:/data]
  web:
    build: "my app"
    restart: always
    env_file: web.env
    environment: [GREETING]
    ports: ["8080:3000"]
    healthcheck: { test: test -e /data/seed }
    depends_on: { seed: { condition: service_completed_successfully }, db: {} }
    networks: { default: { aliases: [shop.test] } }
    volumes: [/srv/kept, data:/data, ./site:/srv, assets:/app]
    secrets: [token]
  db:
    image: postgres:17
volumes: { data: {}, assets: {} }
secrets: { token: { file: ./token.txt } }
"#;

const SUITE: &str = r#"import { defineEnvironment, expect } from "forkspec";
import { fromCompose, postgres } from "forkspec/components";
const { image, command } = postgres();
const services = fromCompose("compose.yaml", { overrides: { db: { image, command } } });
export const env = defineEnvironment({ name: "shop", services });
env.test("answers", async (ctx) => {
  const answer = await (await ctx.fetch("http://shop.test:3000/")).text();
  expect(answer).toBe("grüß dich|2|seeded|s3|sent.txt\n|note|own");
  expect((await ctx.svc.db.sql`select 1 + 1 as sum`)[0].sum).toBe(2);
  expect((await ctx.exec("proxy", "cat /public/sent")).stdout).toBe("sent.txt\n");
});
export default env.project();"#;

const DOCKERFILE: &str = "FROM forkspec/node
COPY . /app
RUN cd /app && ls *.txt > sent && mkdir -p /srv/kept && printf own > /srv/kept/own
CMD [\"node\", \"/app/server.js\"]
";

fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn a_compose_file_from_windows_runs_and_its_files_are_inputs() {
    const ROOT: &str = "Café shop";
    let project = Project::empty();
    let write = |path: &str, text: &str| project.write(&format!("{ROOT}/{path}"), text);
    for (path, text) in [
        ("compose.yaml", COMPOSE),
        (".env", "export GREETING=\"grüß dich\"\n"),
        ("web.env", "SIZE='2' # small\n"),
        ("my app/Dockerfile", DOCKERFILE),
        ("my app/.dockerignore", "ignored.txt\n"),
    ] {
        write(path, &as_on_windows(text));
    }
    for (path, text) in [
        ("forkspec/index.ts", SUITE),
        ("my app/server.js", SERVER),
        ("my app/sent.txt", ""),
        ("my app/ignored.txt", ""),
        ("site/note", "note"),
        ("token.txt", "s3"),
    ] {
        write(path, text);
    }
    let test = || project.test(&["--project", ROOT, "--affected"]);
    test().passes(1);
    assert_eq!(test().exits(0).statuses(), [("answers", "unaffected")]);

    write("web.env", "SIZE=3");
    let output = test().exits(1).output();
    assert!(output.contains("dich|3|seeded"), "{output}");
}

#[test]
fn init_writes_a_typed_test_that_can_fail_and_overwrites_nothing() {
    let serve = "require('http').createServer((_, r) => r.writeHead(200).end()).listen(3000)";
    let dockerfile =
        format!("FROM forkspec/node\nEXPOSE 3000\nCMD [\"node\", \"-e\", \"{serve}\"]\n");
    let project = Project::empty();
    let refusal = |args: &[&str]| project.run(args).exits(2).stderr;
    assert!(refusal(&["init"]).contains("there is no compose file or Dockerfile"));
    assert!(refusal(&["init", "--from", "../x.yaml"]).contains("the project has no such file"));

    project.write("Dockerfile", &dockerfile);
    let run = project.run(&["init"]).exits(0);
    assert_eq!(run.stderr, "");
    assert!(run.stdout.contains(r#"coverage for service "app": node()"#), "{}", run.stdout);
    project.test(&[]).passes(1);

    let index = project.path().join("forkspec/index.ts");
    fs::rename(&index, project.path().join("forkspec/first.ts")).unwrap();
    assert!(refusal(&["init"]).contains("forkspec/tests/services.ts is there already"));
    fs::remove_dir_all(project.path().join("forkspec/tests")).unwrap();
    project.write("compose.yaml", "services: { web: { build: ., ports: ['80:3000'] } }");
    let worker = "services: { worker: { image: forkspec/node, command: [sh, -c, 'sleep 0.8; exit 1'], depends_on: [web] } }";
    project.write("compose.override.yaml", worker);
    project.run(&["init"]).exits(0);
    let written = fs::read(&index).unwrap();
    assert!(String::from_utf8_lossy(&written).contains(r#""web": { coverage: node() }"#));
    assert!(refusal(&["init"]).contains("there is a suite already"));
    assert_eq!(fs::read(&index).unwrap(), written);
    let run = project.test(&["--engine", "replay"]);
    let output = run.output();
    assert!(run.code != Some(0) && output.contains(r#"service "worker" exited"#), "{output}");

    // Each expected error shows that a type is really there, and is not `any`.
    let typed = r#"import { env } from "./index";
        env.test("typed", async (ctx) => {
          // @ts-expect-error
          (await ctx.svc.db.sql<{ id: number }>`select 1`)[0].name;
          // @ts-expect-error
          await (await ctx.browser()).getByRole("no such role").click();
        });"#;
    project.write("forkspec/typed.ts", typed);
    let tsc = concat!(env!("CARGO_MANIFEST_DIR"), "/../../node_modules/.bin/tsc");
    let checked = Command::new(tsc).args(["-p", "forkspec"]).current_dir(project.path()).output();
    Run::from(checked.expect("scripts/setup installs tsc")).exits(0);
}

#[test]
fn a_build_s_secret_is_kept_from_others_while_its_service_is_off() {
    let compose = r#"services:
  web: { build: ., command: sleep infinity, secrets: [shared] }
  tool: { profiles: [tools], build: { context: ., secrets: [token, shared] } }
secrets: { token: { file: token.txt }, shared: { file: ./shared.txt } }"#;
    let suite = r#"import { defineEnvironment, expect } from "forkspec";
import { fromCompose } from "forkspec/components";
export const env = defineEnvironment({ name: "off", services: fromCompose("compose.yaml") });
env.test("looks", async (ctx) => {
  expect((await ctx.exec("web", "cat /app/*.txt /run/secrets/*")).stdout).toBe("sharedshared");
});
export default env.project();"#;
    let project = Project::empty()
        .file("compose.yaml", compose)
        .file("Dockerfile", "FROM forkspec/debian\nCOPY . /app")
        .file("forkspec/index.ts", suite)
        .file("token.txt", "token")
        .file("shared.txt", "shared");
    project.test(&[]).passes(1);
}
