//! Playwright Test's specs, unedited.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::background::{Background, wait_for};
use crate::project::{Project, Run};
use crate::{COMMANDS, command, link_packages, list, run};

const IMPORTS: &str = r#"const { test, expect } = require("@playwright/test"); const { ask } = require("./list.cjs");"#;

fn project(tool: &str, config: &str) -> Project {
    let project = list().file("list.cjs", include_str!("playwright/list.cjs"));
    link_packages(&project, "", tool);
    let reporter = r#"reporter: [["list"], ["json", { outputFile: "report.json" }]]"#;
    project.file("playwright.config.js", &format!("module.exports = {{ {reporter}, {config} }};"))
}

fn spec(project: &Project, name: &str, tests: &str) {
    project.write(name, &format!("{IMPORTS}\n{tests}"));
}

/// Each test's last result, by its title.
fn results(project: &Project) -> BTreeMap<String, Value> {
    let report = std::fs::read(project.path().join("report.json")).unwrap();
    let (mut found, mut suites) =
        (BTreeMap::new(), vec![serde_json::from_slice::<Value>(&report).unwrap()]);
    while let Some(suite) = suites.pop() {
        suites.extend(suite["suites"].as_array().into_iter().flatten().cloned());
        for spec in suite["specs"].as_array().into_iter().flatten() {
            let last = spec["tests"][0]["results"].as_array().unwrap().last().cloned();
            found.insert(spec["title"].as_str().unwrap().into(), last.unwrap_or_default());
        }
    }
    found
}

fn passed(project: &Project) -> Vec<String> {
    results(project).into_iter().filter(|(_, it)| it["status"] == "passed").map(|it| it.0).collect()
}

fn isolates_and_inherits(tool: &str) {
    let project = project(
        tool,
        r#"globalSetup: "./global.js", retries: 1,
        webServer: { command: "exit 9", url: "http://localhost:3000" },
        projects: [
          { name: "first", testMatch: "first.js" }, { name: "second", testMatch: "second.js", dependencies: ["first"] },
          { name: "after", testMatch: "*.spec.js", dependencies: ["second"] }, { name: "apart", testMatch: "apart.js" },
        ]"#,
    );
    project.write(
        "global.js",
        r#"module.exports = async () => void (await require("./list.cjs").ask("add/global"));"#,
    );
    spec(
        &project,
        "first.js",
        r#"test("first", async ({}, { retry }) => { await ask("add/first"); expect(retry).toBe(1); });"#,
    );
    spec(&project, "second.js", r#"test("second", () => ask("add/second"));"#);
    spec(
        &project,
        "apart.js",
        r#"test("apart", async () => expect(await ask("list")).toBe("global"));"#,
    );
    let in_order = r#"test("adds", () => ask("add/file")); test("finds", async () => expect(await ask("list")).toMatch(/(second|account),file$/));"#;
    spec(&project, "order.spec.js", in_order);
    project.write("isolation.spec.js", include_str!("playwright/isolation.spec.js"));
    run(&project, tool, "-- playwright test --workers 2")
        .exits(0)
        .says("2 flaky")
        .says("18 passed");
}

#[test]
fn each_unit_has_a_fork_with_what_its_setups_did() {
    isolates_and_inherits("playwright");
}

#[test]
fn stress_so_it_has_in_the_oldest_playwright() {
    isolates_and_inherits("playwright-oldest");
}

#[test]
fn pages_and_the_fixture_reach_the_fork_and_not_the_hosts_own_server() {
    let (project, hosts) =
        (project("playwright", "workers: 1"), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = hosts.local_addr().unwrap().port();
    project.write("fixture.spec.js", include_str!("playwright/fixture.spec.js"));
    let closed =
        format!(r#"test("closed", () => expect(ask("", "http://web:{port}")).rejects.toThrow());"#);
    spec(&project, "closed.spec.js", &closed);
    run(&project, "playwright", "--isolate test --env WITH_DATABASE=1 -- playwright test")
        .exits(0)
        .says("6 passed");
    hosts.set_nonblocking(true).unwrap();
    assert!(hosts.accept().is_err());
}

#[test]
fn the_manuals_declaration_types_the_fixture() {
    let (project, manual) = (project("playwright", ""), include_str!("../../../../docs/run.md"));
    let declaration = manual.split("```typescript\n").nth(1).unwrap().split("```").next().unwrap();
    project.write("forkspec.d.ts", declaration);
    project.write(
        "a.spec.ts",
        r#"import { test } from "@playwright/test";
        test("a", async ({ forkspec }) => {
          const [row] = await forkspec.sql<{ id: number }>`select ${1}`;
          await forkspec.clock.set(await forkspec.clock.now());
          // @ts-expect-error
          await forkspec.logs(row.id);
        });"#,
    );
    project.run(&["init", "--types"]).exits(0);
    let mut tsc = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../node_modules/.bin/tsc"));
    tsc.args("--strict --noEmit --skipLibCheck --module preserve --target esnext forkspec.d.ts a.spec.ts".split(' '));
    Run::from(tsc.current_dir(project.path()).output().unwrap()).exits(0);
}

#[test]
fn a_death_fails_its_test_and_a_failure_has_its_logs_and_its_state() {
    let project = project("playwright", "fullyParallel: true, workers: 1");
    spec(
        &project,
        "a.spec.js",
        r#"test("late", () => ask("crash/50"));
        test("expected", async () => { test.fail(); await ask("crash/0"); expect(1).toBe(2); });
        test("wrong", async () => expect(await ask("add/sk_live_9f8e7d6c5b4a39281706f5e4,mine")).toBe(""));
        test("killed", async () => { await ask("add/lost"); process.kill(process.pid, "SIGKILL"); });
        test("fine", async () => expect(await ask("list")).toBe(""));"#,
    );
    let ran = run(&project, "playwright", "-- playwright test")
        .exits(1)
        .says("4 failed")
        .says("1 passed");
    let results = results(&project);
    assert_eq!(results["late"]["error"]["message"], "Error: service \"web\" exited with code 3");
    let attached = results["wrong"]["attachments"].as_array().unwrap();
    assert!(attached.iter().any(|it| it["name"] == "web.log"));
    let ran = ran.says("asked for add/").says("Look around where it ended: forkspec shell ");
    assert!(
        !ran.output().contains("preload.cjs")
            && !ran.output().contains("asked for add/sk_live_9f8e"),
        "{}",
        ran.output()
    );

    let look = "fetch('http://localhost:3000/list').then((it) => it.text()).then(console.log)";
    project.run(&["shell", "wrong", "web", "--", "node", "-e", look]).exits(0).says(",mine\n");
    project.run(&["shell", "fine"]).exits(2).says("no failure of \"fine\" is stored");
}

#[test]
fn a_web_server_on_the_host_follows_the_running_test() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let project = project(
        "playwright",
        &format!(
            r#"fullyParallel: true, workers: 2, webServer: {{ command: "node front.js", port: {port} }}"#
        ),
    );
    let front = r#"const { ask } = require("./list.cjs"); ask("add/start").then(() =>
        require("node:http").createServer(async (it, answer) => answer.end(await ask(it.url.slice(1)))).listen(PORT, "127.0.0.1"));"#;
    project.write("front.js", &front.replace("PORT", &port.to_string()));
    let tests = r#"for (const n of "abc") test(n, async () => expect(await ask(`add/${n}`, "http://127.0.0.1:PORT")).toBe(`start,${n}`));"#;
    spec(&project, "a.spec.js", &tests.replace("PORT", &port.to_string()));
    run(&project, "playwright", "-- playwright test")
        .exits(0)
        .says("tests run one at a time")
        .says("3 passed");
}

#[test]
fn affected_follows_modules_data_variables_and_the_services_functions() {
    let project = project("playwright", "workers: 1");
    project.write("word.js", "exports.word = 'one';");
    spec(
        &project,
        "a.spec.js",
        r#"const { word } = require("./word"); test("a", () => ask(`add/${word}`));"#,
    );
    spec(&project, "b.spec.js", r#"test("b", () => ask(`count/${process.env.FLAVOUR}`));"#);
    spec(
        &project,
        "c.spec.js",
        r#"const fs = require("fs"); test("c", () => fs.existsSync("extra") || fs.readFileSync("data"));"#,
    );
    project.write("data", "1");
    let affected = |flavour: &str| {
        let mut command = command(&project, "playwright", "--affected -- playwright test");
        eprint!("{}", Run::from(command.env("FLAVOUR", flavour).output().unwrap()).exits(0).stderr);
        passed(&project)
    };
    run(&project, "playwright", "-- playwright test").exits(0);
    assert_eq!(affected("set"), ["b"]);
    project.write("word.js", "exports.word = 'two';");
    project.write("data", "2");
    assert_eq!(affected("set"), ["a", "c"]);
    project.write("app/commands.cjs", &COMMANDS.replace("list.length", "list.length + 0"));
    project.write("extra", "");
    assert_eq!(affected("set"), ["b", "c"]);
    project.write("README.md", "");
    assert_eq!(affected("set"), [""; 0]);
}

#[test]
fn a_workers_teardown_that_fails_is_not_forgotten_by_affected() {
    let project = project("playwright", "workers: 1");
    let audited = r#"test.extend({ audit: [async ({}, use) => { await use(); throw new Error("the audit failed"); }, { scope: "worker" }] })("a", ({ audit }) => {});"#;
    spec(&project, "a.spec.js", audited);
    spec(&project, "b.spec.js", r#"test("b", () => expect(1).toBe(2));"#);
    for _ in 0..2 {
        run(&project, "playwright", "--affected -- playwright test")
            .exits(1)
            .says("Error: the audit failed");
    }
}

#[test]
fn a_playwright_without_the_hook_is_refused() {
    let (old, cleared) = (project("playwright-too-old", ""), project("playwright", ""));
    for project in [&old, &cleared] {
        spec(
            project,
            "a.spec.js",
            r#"test("a", async () => require("fs").writeFileSync("ran", await ask("list")));"#,
        );
    }
    let supported = "forkspec supports Playwright Test 1.44 or newer";
    run(&old, "playwright-too-old", "-- playwright test")
        .exits(2)
        .says("Playwright 1.43.1 is too old")
        .says(supported);
    cleared.write("tests.sh", "NODE_OPTIONS=--no-warnings playwright test; exit 0");
    run(&cleared, "playwright", "-- sh tests.sh").exits(2).says(supported);
    assert!(!old.path().join("ran").exists() && !cleared.path().join("ran").exists());
}

#[test]
fn ctrl_c_leaves_nothing_behind() {
    let project = project("playwright", "");
    let stays = r#"test("a", async () => { await ask("add/a"); require("fs").writeFileSync("began", ""); await new Promise(() => {}); });"#;
    spec(&project, "a.spec.js", stays);
    let mut running = Background::start(command(&project, "playwright", "-- playwright test"));
    wait_for("the test to begin", || {
        running.assert_running();
        project.path().join("began").exists().then_some(())
    });
    let held = running.footprint();
    running.signal(Signal::INT);
    running.finish().exits(130).says("1 interrupted");
    held.assert_gone();
}
