//! The first answer that `--watch` gives to an edit.

use std::fs;

use serde_json::Value;

use crate::project::Project;
use crate::window::Window;

const WATCHING: &str = "Watching for changes.";

/// Answers with how often it has been started, and with its folder's words: as they were at its
/// start or, with an argument, as they are.
const SERVER: &str = r#"const fs = require("fs");
const read = () => fs.readdirSync("/words").map((name) => fs.readFileSync(`/words/${name}`)).join("+");
fs.appendFileSync("/starts", "x");
const [first, starts] = [read(), fs.statSync("/starts").size];
require("http").createServer((_, response) => response.end(`${process.argv[2] ? read() : first}/${starts}`)).listen(80);"#;

const COMPOSE: &str = r#"x-server: &server { command: node /server.js, expose: [80] }
services:
  built:
    <<: *server
    build: { dockerfile_inline: "FROM forkspec/node\nCOPY server.js /\nCOPY built /words" }
  synced:
    <<: *server
    command: node /server.js live
    build: { dockerfile_inline: "FROM forkspec/node\nCOPY server.js /\nCOPY synced /words\nRUN true" }
    develop: { watch: [{ action: sync, path: ./synced, target: /words }] }
  mounted:
    <<: *server
    image: forkspec/node
    volumes: ["./server.js:/server.js", "./mounted:/words:ro"]
"#;

const SUITE: &str = r#"import { fromCompose } from "forkspec/components";
export const env = defineEnvironment({ name: "edited", services: fromCompose("compose.yaml") });
const ask = async (name) => (await fetch(`http://${name}`)).text();
const root = env.test("root", async () => expectRaw("the words", await ask("built")).not.toContain("fatal"));
env.test("leaf", { dependsOn: root }, async () => {
  const seen = (await Promise.all(["built", "synced", "mounted"].map(ask))).join(" ");
  if (seen.includes("bad")) throw new Error(`saw ${seen}`);
});"#;

#[test]
fn an_edit_gets_a_provisional_answer_and_then_the_exact_one() {
    let project = Project::suite(SUITE).file("compose.yaml", COMPOSE).file("server.js", SERVER);
    ["built/a", "synced/a", "mounted/a"].into_iter().for_each(|path| project.write(path, "a"));
    let flags = [
        "test",
        "--watch",
        "--first-answer",
        "--no-check",
        "--filter",
        "leaf",
        "--json",
        "out/run.json",
    ];
    let mut window = Window::open(&project, &flags);
    assert!(!window.until(WATCHING).contains("PROVISIONAL"));
    let record = || -> Value {
        serde_json::from_slice(&fs::read(project.path().join("out/run.json")).unwrap()).unwrap()
    };

    let mut round = |heading: &str, first: &str| {
        let text = window.until("The exact run follows.");
        assert!(text.contains(heading) && text.contains(first), "{text}");
        window.until(WATCHING);
        record()
    };
    let message = |record: &Value| record["tests"][1]["error"]["message"].clone();
    let edits = [
        ("built/a", "built restarted", "saw bad/2 a/1 a/1", "saw bad/1 a/1 a/1"),
        ("synced/b", "synced synced", "saw bad/1 a+bad/1 a/1", "saw bad/1 a+bad/1 a/1"),
        ("mounted/a", "mounted restarted", "saw bad/1 a+bad/1 bad/2", "saw bad/1 a+bad/1 bad/1"),
    ];
    for (path, how, first, exact) in edits {
        project.write(path, "bad");
        let message = message(&round(how, first));
        assert!(message.as_str().unwrap().ends_with(exact), "{message}");
    }

    // Only the exact run has the parent meet this edit.
    fs::remove_file(project.path().join("synced/b")).unwrap();
    project.write("mounted/a", "a");
    project.write("built/a", "fatal");
    let exact =
        round("PROVISIONAL passed  leaf", "built restarted, synced synced, mounted restarted");
    window.press("\x03");
    assert_eq!(window.exit_code(), Some(130));
    let uncached = project.test(&["--no-cache", "--filter", "leaf"]).exits(1);
    assert_eq!(uncached.statuses(), [("root", "failed"), ("leaf", "blocked")]);
    for (index, test) in uncached.tests().iter().enumerate() {
        assert_eq!(exact["tests"][index]["status"], test["status"]);
    }
}

/// Gives what the round after `edit` printed for its first answer.
fn first_answer(window: &mut Window, edit: impl FnOnce()) -> String {
    edit();
    let text = window.until(WATCHING);
    text.split_once("The exact run follows.").unwrap_or_else(|| panic!("{text}")).0.into()
}

/// Its page reloads a while after it has lost its stream, as that of a development server does.
const RELOADING: &str = r#"const word = require("fs").readFileSync("/word", "utf8");
const page = (open) => `<p>${word}</p><script>
  const stream = ${open};
  stream.onopen = () => (document.title = "connected");
  stream.onclose = stream.onerror = () => (stream.close(), setTimeout(() => location.reload(), 2000));
</script>`;
const pages = { "/socket": page('new WebSocket("ws://web")'), "/events": page('new EventSource("/")') };
require("http")
  .createServer(({ url }, response) => {
    response.setHeader("content-type", pages[url] ? "text/html" : "text/event-stream");
    if (url === "/") response.write(":\n\n");
    else response.end(pages[url]);
  })
  .on("upgrade", ({ headers }, socket) => {
    const key = `${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
    const accept = require("crypto").createHash("sha1").update(key).digest("base64");
    socket.on("error", () => {});
    socket.write(`HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
  })
  .listen(80);"#;

const BROWSING: &str = r#"const image = { type: "dockerfile", content: "FROM forkspec/node\nCOPY server.js word /" };
export const env = defineEnvironment({ name: "reloading", services: { web: { image, command: ["node", "/server.js"], ports: [80] } } });
const root = env.test("root", async (ctx) => {
  const page = await ctx.browser();
  await page.goto(`http://web/${process.env.STREAM}`);
  await expect(page).toHaveTitle("connected");
});
env.test("leaf", { dependsOn: root }, async (ctx) => {
  throw new Error(`the page has ${(await ctx.browser().locator("p").textContent()).unwrap()}.`);
});"#;

#[test]
fn stress_a_page_that_reloads_after_a_restart_has_done_so_before_the_test() {
    for stream in ["STREAM=socket", "STREAM=events"] {
        let project = Project::suite(BROWSING).file("server.js", RELOADING).file("word", "old");
        let flags = [
            "test",
            "--watch",
            "--first-answer",
            "--no-check",
            "--filter",
            "leaf",
            "--env",
            stream,
        ];
        let mut window = Window::open(&project, &flags);
        assert!(window.until(WATCHING).contains("the page has old."));
        let first = first_answer(&mut window, || project.write("word", "new"));
        assert!(first.contains("web restarted") && first.contains("the page has new."), "{first}");
    }
}

/// Answers with its own word as it first read it, the names that it found, and its starts.
const READER: &str = r#"const fs = require("fs");
fs.appendFileSync("/starts", "x");
const [path, names] = [process.argv[2], fs.readdirSync("/words").length];
const read = () => fs.readFileSync(path, "utf8");
let word = path.endsWith("late") ? undefined : read();
require("http").createServer((_, response) => response.end(`${(word ??= read())},${names},${fs.statSync("/starts").size}`)).listen(80);"#;

const READERS: &str = r#"const image = { type: "dockerfile", content: "FROM forkspec/node\nCOPY server.js /\nCOPY words /words\nCOPY link /link" };
const reader = (path) => ({ image, command: ["node", "/server.js", path], ports: [80] });
const volumes = [{ source: "words", target: "/words" }, { source: "server.js", target: "/server.js" }];
const mounted = { ...reader("/words/a"), image: { type: "registry", reference: "forkspec/node" }, volumes };
const services = { a: reader("/link/a"), late: reader("/words/late"), mounted };
export const env = defineEnvironment({ name: "readers", services });
const ask = async (name) => `${name}[${await (await fetch(`http://${name}`)).text()}]`;
const root = env.test("root", async () => void (await ask("late")));
env.test("leaf", { dependsOn: root }, async () => {
  throw new Error((await Promise.all(Object.keys(services).map(ask))).join(" "));
});"#;

#[test]
fn stress_only_a_service_that_may_hold_the_old_file_is_restarted() {
    let project = Project::suite(READERS).file("server.js", READER);
    ["words/a", "words/late"].into_iter().for_each(|path| project.write(path, "old"));
    fs::create_dir(project.path().join("link")).unwrap();
    std::os::unix::fs::symlink("../words/a", project.path().join("link/a")).unwrap();
    let mut window = Window::open(
        &project,
        &["test", "--watch", "--first-answer", "--no-check", "--filter", "leaf"],
    );
    window.resize(400, 50);
    window.until(WATCHING);
    let edits = [
        (
            "a",
            "a restarted, late synced, mounted restarted",
            "a[new,2,2] late[old,2,1] mounted[new,2,2]",
        ),
        (
            "late",
            "a synced, late restarted, mounted synced",
            "a[new,2,1] late[new,2,2] mounted[new,2,1]",
        ),
        (
            "added",
            "a restarted, late restarted, mounted restarted",
            "a[new,3,2] late[new,3,2] mounted[new,3,2]",
        ),
    ];
    for (name, how, seen) in edits {
        let first = first_answer(&mut window, || project.write(&format!("words/{name}"), "new"));
        assert!(first.contains(how) && first.contains(seen), "{first}");
    }
}

const SLOW: &str = r#"const image = { type: "dockerfile", content: "FROM forkspec/node\nCOPY server.js /\nCOPY words /words" };
const services = { web: { image, command: ["node", "/server.js"], ports: [80] } };
export const env = defineEnvironment({ name: "slow", services, setup: () => Bun.sleep(8000) });
env.test("asks", async () => {
  throw new Error(`saw ${await (await fetch("http://web")).text()}`);
});"#;

#[test]
fn stress_a_slow_suite_gets_a_first_answer_unasked_and_boots_meanwhile() {
    let project = Project::suite(SLOW).file("server.js", SERVER).file("words/a", "old");
    let mut window = Window::open(&project, &["test", "--watch", "--no-check"]);
    window.until(WATCHING);
    project.write("words/a", "new");
    let first = window.until("The exact run follows.");
    assert!(first.contains("booting again") && first.contains("saw new/2"), "{first}");
    let exact = window.until(WATCHING);
    assert!(exact.contains("saw new/1") && !exact.contains("booting again"), "{exact}");
}
