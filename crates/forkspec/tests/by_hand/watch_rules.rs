//! What a service is given for the first answer of `--watch`, for each rule and each kind of edit.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::project::Project;
use crate::window::Window;

const WATCHING: &str = "Watching for changes.";
const EXACT: &str = "The exact run follows.";

/// Answers with all that is in its folder, its variable `WORD`, and how often it has been started.
const SERVER: &str = r#"const fs = require("fs");
const show = (name, path = `/words/${name}`, stat = fs.lstatSync(path)) =>
  stat.isFile() ? `${name}=${fs.readFileSync(path)}` : stat.isDirectory() ? `${name}/` : `${name}>${fs.readlinkSync(path)}`;
const names = () => fs.readdirSync("/words", { recursive: true }).filter((name) => !/docker|server/i.test(name));
fs.appendFileSync("/starts", "x");
const words = () => [...names().sort().map((name) => show(name)), process.env.WORD ?? []].flat();
require("http").createServer((_, response) => response.end(`${words()} ${fs.statSync("/starts").size}`)).listen(80);"#;

/// Its test fails, so that each answer shows what it saw.
const SUITE: &str = r#"import { fromCompose } from "forkspec/components";
const services = fromCompose("compose.yaml");
export const env = defineEnvironment({ name: "edited", services });
env.test("looks", async () => {
  const ask = async (name) => `${name}[${await (await fetch(`http://${name}`)).text()}]`;
  throw new Error((await Promise.all(Object.keys(services).map(ask))).join(" "));
});"#;

struct Watch {
    window: Window,
    project: Project,
}

impl Watch {
    fn start(project: Project) -> Self {
        let mut window =
            Window::open(&project, &["test", "--watch", "--first-answer", "--no-check"]);
        window.resize(400, 50);
        window.until(WATCHING);
        Self { window, project }
    }

    /// Gives what the round printed for its first answer, if it had one, and what came after that.
    fn round(&mut self) -> (String, String) {
        let text = self.window.until(WATCHING);
        let (first, exact) = text.rsplit_once(EXACT).unwrap_or(("", &text));
        (first.into(), exact.into())
    }

    #[track_caller]
    fn answers(&mut self, script: &str, first: &[&str], exact: &str) {
        let mut shell = Command::new("sh");
        let status = shell.args(["-ec", script]).current_dir(self.project.path()).status();
        assert!(status.unwrap().success(), "{script}");
        let texts = self.round();
        let is_as_expected = first.iter().all(|part| texts.0.contains(part))
            && texts.0.is_empty() == first.is_empty()
            && texts.1.contains(exact);
        assert!(is_as_expected, "after {script}:\n{}\n{EXACT}\n{}", texts.0, texts.1);
    }
}

const ACTIONS: &str = r#"x-server: &server { command: node /server.js, expose: [80] }
services:
  resynced:
    <<: *server
    build: { dockerfile_inline: "FROM forkspec/node\nCOPY server.js /\nCOPY resynced /words" }
    develop:
      watch: [{ action: sync+restart, path: resynced, target: /words, ignore: ["*.md"] }]
  hooked:
    <<: *server
    build: { dockerfile_inline: "FROM forkspec/node\nCOPY server.js /\nCOPY hooked /words" }
    develop:
      watch: [{ action: sync+exec, path: hooked, target: /new, exec: { command: cp /new/a /words/a } }]
  rebuilt:
    <<: *server
    build:
      dockerfile_inline: "FROM forkspec/node\nCOPY server.js rebuilt /\nRUN mkdir /words; cat /a /b >/words/a"
    volumes: ["./rebuilt/b:/mounted"]
    develop: { watch: [{ action: rebuild, path: rebuilt }] }
  restarted:
    <<: *server
    image: forkspec/node
    volumes: ["./server.js:/server.js", "./restarted:/words"]
    develop: { watch: [{ action: restart, path: restarted }] }
"#;

#[test]
fn stress_each_action_of_a_rule_is_followed() {
    let project = Project::suite(SUITE).file("compose.yaml", ACTIONS).file("server.js", SERVER);
    for path in ["resynced/a", "hooked/a", "rebuilt/a", "rebuilt/b", "restarted/a"] {
        project.write(path, "1");
    }
    let mut watch = Watch::start(project);
    let cases: [(_, &[_], _); 7] = [
        ("printf 2 >resynced/a", &["resynced restarted)", "resynced[a=2 2]"], "resynced[a=2 1]"),
        ("printf 2 >resynced/b.md", &[], "resynced[a=2,b.md=2 1]"),
        ("printf 2 >hooked/a", &["hooked synced)", "hooked[a=2 1]"], "hooked[a=2 1]"),
        ("mv hooked/a hooked/b", &["a watch hook", "exited with code 1"], "hooked[b=2 1]"),
        ("printf 2 >rebuilt/a", &["rebuilt restarted)", "rebuilt[a=21 2]"], "rebuilt[a=21 1]"),
        // That a volume has the file too doesn't spare the build.
        ("printf 3 >rebuilt/b", &["rebuilt[a=23 2]"], "rebuilt[a=23 1]"),
        ("printf 2 >restarted/a", &["restarted[a=2 2]"], "restarted[a=2 1]"),
    ];
    cases.into_iter().for_each(|(script, first, exact)| watch.answers(script, first, exact));
}

const SYNCED: &str = r#"services:
  web:
    build: web
    command: node /words/server.js
    expose: [80]
    volumes: ["./migrations:/docker-entrypoint-initdb.d", "locked:/locked:ro"]
    develop:
      watch:
        - { action: sync, path: web, target: /words }
        - { action: sync, path: web/locked, target: /locked/file }
volumes: { locked: }
"#;

fn synced_project() -> Project {
    let dockerfile =
        "FROM forkspec/node\nRUN mkdir /words; printf built >/words/out\nCOPY . /words\n";
    (Project::suite(SUITE).file("compose.yaml", SYNCED).file("migrations/1.sql", "select 1;"))
        .file("web/Dockerfile", dockerfile)
        .file("web/server.js", SERVER)
        .file("web/.dockerignore", "out")
        .file("web/out", "the host's")
        .file("web/a", "1")
}

#[test]
fn a_sync_gives_the_files_that_a_build_would() {
    let mut watch = Watch::start(synced_project());
    let cases = [
        ("ln -s a web/link", "web[a=1,link>a,out=built 1]"),
        ("ln -sfn nowhere web/link", "web[a=1,link>nowhere,out=built 1]"),
        (
            "rm web/link web/a; mkdir -p web/a/b; printf 2 >web/a/b/c",
            "web[a/,a/b/,a/b/c=2,out=built 1]",
        ),
        ("rm -r web/a/b", "web[a/,out=built 1]"),
        ("rm web/out; printf 3 >web/b", "web[a/,b=3,out=built 1]"),
    ];
    cases.into_iter().for_each(|(script, seen)| watch.answers(script, &[seen], seen));
    let why = "there is no provisional answer: could not copy web/locked";
    watch.answers("touch web/locked", &[], why);
}

#[test]
fn a_dockerfile_is_built_and_a_first_start_script_gets_no_first_answer() {
    let mut watch = Watch::start(synced_project());
    let first = ["web restarted)", "web[a=1,out=built,new 2]"];
    watch.answers("echo ENV WORD=new >>web/Dockerfile", &first, "web[a=1,out=built,new 1]");
    watch.answers("echo 'select 2;' >migrations/2.sql", &[], "the volume \"migrations\" changed");
}

const COVERED: &str = r#"import { node } from "forkspec/coverage";
const image = { type: "dockerfile", content: "FROM forkspec/node\nCOPY app /app" };
const watch = [{ action: "sync+restart", path: "app", target: "/app" }];
const app = { image, command: ["node", "/app/main.js"], ports: [80], coverage: node(), lifecycle: { watch } };
export const env = defineEnvironment({ name: "edited", services: { app } });
env.test("asks", async () => {
  const seen = await (await fetch("http://app")).text();
  if (seen !== "unused") throw new Error(`saw ${seen}.`);
});"#;

#[test]
fn an_edit_that_ran_no_test_is_part_of_the_next_first_answer() {
    let main = r#"const { word } = require("./word");
require("http").createServer((_, response) => { response.end("unused"); }).listen(80);"#;
    let project = Project::suite(COVERED).file("app/main.js", main);
    project.write("app/word.js", r#"exports.word = function word() { return "old"; };"#);
    let mut watch = Watch::start(project);
    watch.answers("sed -i s/old/new/ app/word.js", &[], "no test is selected");
    watch.answers(r#"sed -i 's/"unused"/word()/' app/main.js"#, &["saw new."], "saw new.");
}

const RELOADING: &str = r#"services:
  web:
    build: { dockerfile_inline: "FROM forkspec/node\nCOPY web /words" }
    command: node --watch /words/server.js
    ports: ["8000:80"]
    develop: { watch: [{ action: sync+restart, path: web, target: /words }] }
"#;

#[test]
fn stress_a_repair_does_not_wait_for_a_reloader_that_has_crashed() {
    let project = Project::suite(SUITE).file("compose.yaml", RELOADING);
    let mut watch = Watch::start(project.file("web/server.js", SERVER).file("web/a", "1"));
    watch.project.write("web/server.js", "oops(");
    let broken = watch.window.until("A save stops it.");
    assert!(broken.contains("SyntaxError") && !broken.contains("after 30 s"), "{broken}");
    watch.window.until("start web");
    // Not even a round that fails to stop holds the watch up.
    let round = Pid::from_raw(watch.window.children().trim().parse().unwrap()).unwrap();
    kill_process(round, Signal::STOP).unwrap();

    watch.project.write("web/server.js", &format!("process.env.WORD = 'new'; {SERVER}"));
    let (first, exact) = watch.round();
    assert!(!first.contains("none of its ports"), "{first}");
    assert!(first.contains("web[a=1,new 2]") && exact.contains("web[a=1,new 1]"), "{first}{exact}");
}
