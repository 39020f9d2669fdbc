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
    let flags = ["test", "--watch", "--no-check", "--filter", "leaf", "--json", "out/run.json"];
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
