//! Services that start as they do under Compose: jobs, restarts, hooks, and when each is ready.

use crate::project::Project;

const INDEX: &str = r#"import { fromCompose } from "forkspec/components";
export const env = defineEnvironment({ name: "starting", services: fromCompose("compose.yaml") });
const read = async (ctx, service, path) => (await ctx.exec(service, ["cat", path])).stdout;
"#;

fn project(compose: &str, tests: &str) -> Project {
    Project::suite(&format!("{INDEX}{tests}")).file("compose.yaml", compose)
}

/// As MySQL's image does, it answers its check from a temporary server before it opens its port.
const SLOW: &str = r#"FROM forkspec/node
EXPOSE 3306 33060
CMD touch /answers; sleep 3; exec node -e "require('http').createServer((_, s) => s.end('db')).listen(3306)"
"#;

#[test]
fn a_service_is_ready_by_its_ports_and_no_check_harms_it() {
    let compose = r#"x-node: &node { image: forkspec/node }
services:
  db: { build: slow }
  checked: { build: slow, healthcheck: { test: test -e /answers, interval: 100ms } }
  worker: { build: slow, command: sleep infinity }
  debugged:
    <<: *node
    ports: ["9229:9229", "8080:8080"]
    command: [node, -e, "require('net').createServer().listen(9229); setTimeout(() => require('http').createServer((_, s) => s.end('up')).listen(8080), 1500)"]
  once:
    <<: *node
    expose: [7000]
    command: [node, -e, "let n = 0; require('http').createServer((_, s) => s.end(`${n}`)).on('connection', () => n++).listen(7000)"]
  rabbit:
    <<: *node
    expose: [5672]
    command: [sh, -c, "sleep 1; mkdir /cookie && exec node -e \"require('net').createServer().listen(5672)\""]
    healthcheck: { test: mkdir -p /cookie }
  erlang:
    <<: *node
    command: [node, -e, "const listen = (port) => require('http').createServer((_, s) => s.end('late')).listen(port); listen(4369); setTimeout(() => { for (const end = Date.now() + 1500; Date.now() < end;); listen(5672); }, 50)"]
    healthcheck: { test: [CMD, "true"] }
    depends_on: [db, checked, worker, debugged]
  unlisted:
    <<: *node
    init: true
    command: [node, -e, "setTimeout(() => require('http').createServer((_, s) => s.end('again')).listen(80), 300)"]
"#
    .replace("${n}", "$${n}");
    let tests = r#"env.test("all answer at once", async (ctx) => {
      const get = async (url) => (await ctx.fetch(url)).text();
      for (const db of ["db", "checked"]) expect(await get(`http://${db}:3306`)).toBe("db");
      expect(await get("http://debugged:8080")).toBe("up");
      expect(await get("http://once:7000")).toBe("1");
      expect(await get("http://erlang:5672")).toBe("late");
      await ctx.restartService("unlisted");
      expect(await get("http://unlisted")).toBe("again");
    });"#;
    let run = project(&compose, tests).file("slow/Dockerfile", SLOW).test(&[]).passes(1);
    assert!(!run.output().contains("listens on none"), "{}", run.output());
}

#[test]
fn a_job_may_end_with_zero_but_a_server_may_not() {
    let compose = r#"x-sh: &sh { image: forkspec/debian, volumes: [data:/data] }
x-told: &told [sh, -c, "until test -e /end; do sleep 0.2; done; exit $$(cat /end)"]
services:
  seed: { <<: *sh, command: [sh, -c, "sleep 1; echo made > /data/seed"] }
  late: { <<: *sh, command: *told, depends_on: [seed] }
  kept: { <<: *sh, command: *told, restart: unless-stopped }
  server:
    image: forkspec/node
    command: [node, -e, "require('http').createServer((_, s) => s.end('', process.exit)).listen(80)"]
volumes: { data: }
"#;
    let tests = r#"const root = env.test("seeded", async (ctx) => expect(await read(ctx, "late", "/data/seed")).toBe("made\n"));
    const pause = () => new Promise((resolve) => setTimeout(resolve, 1500));
    const end = (name, service, code) => env.test(name, { dependsOn: root }, async (ctx) => {
      await ctx.exec(service, `echo ${code} > /code; mv /code /end`).catch(() => {});
      await pause();
    });
    end("finishes", "late", 0);
    end("fails", "late", 3);
    end("was to stay", "kept", 0);
    env.test("stops serving", { dependsOn: root }, (ctx) => ctx.fetch("http://server").catch(() => {}).then(pause));"#;
    let project = project(compose, tests);
    // The second run starts from the stored boot.
    for boots in [1, 0] {
        let run = project.test(&["--jobs", "4"]).exits(1);
        assert_eq!(run.count("boot"), boots);
        let failed = ["fails", "was to stay", "stops serving"].map(|name| (name, "failed"));
        assert_eq!(
            run.statuses(),
            [&[("seeded", "passed"), ("finishes", "passed")], &failed[..]].concat()
        );
    }
}

#[test]
fn restarts_and_hooks_bring_a_stack_up_that_waits_for_nothing() {
    let compose = r#"x-sh: &sh { image: forkspec/debian, volumes: [data:/data] }
services:
  db: { <<: *sh, command: [sh, -c, "sleep 1; touch /data/db; exec sleep infinity"], healthcheck: { test: test -e /data/db, interval: 1s } }
  app:
    <<: *sh
    restart: on-failure
    command: [sh, -c, "test -e /data/db && echo yes > /data/app && exec sleep infinity"]
  proxy:
    <<: *sh
    command: sleep infinity
    stop_signal: SIGKILL
    healthcheck: { test: test -e /data/behind, interval: 1s }
    post_start: [{ command: [sh, -c, "echo $$WORD >> /hooks"], environment: [WORD=started] }]
    pre_stop: [{ command: [sh, -c, "id -un > /tmp/stopped"], user: nobody }]
  behind: { <<: *sh, command: touch /data/behind, depends_on: [proxy] }
volumes: { data: }
"#;
    let tests = r#"env.test("up", async (ctx) => {
      expect(await read(ctx, "db", "/data/app")).toBe("yes\n");
      await ctx.restartService("proxy");
      expect(await read(ctx, "proxy", "/hooks")).toBe("started\nstarted\n");
      expect(await read(ctx, "proxy", "/tmp/stopped")).toBe("nobody\n");
    });"#;
    let project = project(compose, tests);
    let output = project.test(&[]).passes(1).output();
    assert!(
        output.contains(r#""app" exited with code 1 during the boot, and is started again"#),
        "{output}"
    );

    let refusal = |fields: &str| {
        project.write(
            "compose.yaml",
            &format!("services: {{ app: {{ image: forkspec/debian, {fields} }} }}"),
        );
        project.test(&[]).exits(2).output()
    };
    let output = refusal(r#"restart: always, command: [sh, -c, "exit 4"]"#);
    assert!(output.contains("code 4") && output.contains("it was started 4 times"), "{output}");
    let output = refusal(r#"command: sleep infinity, post_start: [{ command: ls /none }]"#);
    assert!(
        output.contains("`ls /none`, a postStart hook") && output.contains("No such file"),
        "{output}"
    );
}

#[test]
fn a_log_check_passes_only_on_what_the_latest_start_wrote() {
    // Each first start logs the line and crashes: `early` before it is ready, since its port is
    // closed, and `late` after. Each second start listens at once, and logs the line much later.
    let project = Project::suite(
        r#"const image = { type: "registry", reference: "forkspec/node" };
        const listen = `node -e 'require("net").createServer().listen(80)'`;
        const crashing = (name, wait, ports) => ({
          image,
          command: `if mkdir /once; then echo up; ${wait}; exit 1; fi; ${listen} & sleep 1.5; touch /data/${name}; echo up; wait`,
          ports,
          volumes: [{ name: "data", target: "/data" }],
          readyCheck: { type: "log", pattern: "up" },
          lifecycle: { restart: "on-failure" },
        });
        const early = crashing("early", "sleep 0.3", [80]);
        const late = crashing("late", "until test -e /data/early; do sleep 0.02; done", []);
        const after = { image, command: "ls /data > /saw; exec sleep infinity", volumes: late.volumes, dependsOn: ["early"] };
        export const env = defineEnvironment({ name: "logs", services: { early, late, after } });
        env.test("both are up", async (ctx) => {
          expect((await ctx.exec("after", "cat /saw")).stdout).toContain("early");
          expect((await ctx.exec("after", "ls /data")).stdout).toContain("late");
        });"#,
    );
    project.test(&[]).passes(1);
}

#[test]
fn a_check_that_can_never_run_stops_only_those_that_await_it() {
    let compose = r#"x-idle: &idle { image: forkspec/debian, command: sleep infinity }
services:
  app: { <<: *idle, depends_on: { db: { condition: service_started } } }
  db: { <<: *idle, healthcheck: { test: [CMD, no-curl], interval: 0.2s, retries: 2 } }
"#;
    let project = project(compose, r#"env.test("runs", () => {});"#);
    let output = project.test(&[]).passes(1).output();
    assert!(output.contains(r#"the health check of service "db" is left out"#), "{output}");

    project.write("compose.yaml", &compose.replace("service_started", "service_healthy"));
    let output = project.test(&[]).exits(2).output();
    assert!(output.contains("after 0.4 s") && output.contains("`no-curl`"), "{output}");
}

#[test]
fn a_named_volume_gets_its_owner_from_an_image_or_is_root_s() {
    let compose = r#"x-idle: &idle { user: nobody, command: sleep infinity, volumes: [made:/made, bare:/bare] }
services:
  proxy: { <<: *idle, image: forkspec/debian }
  app: { <<: *idle, build: { dockerfile_inline: "FROM forkspec/debian\nRUN mkdir /made && chown nobody /made" } }
volumes: { made: {}, bare: {} }
"#;
    let tests = r#"env.test("writes", async (ctx) => {
      expect((await ctx.exec("proxy", "touch /made/a")).exitCode).toBe(0);
      expect((await ctx.exec("app", "touch /bare/a")).stderr).toContain("Permission denied");
    });"#;
    project(compose, tests).test(&[]).passes(1);
}
