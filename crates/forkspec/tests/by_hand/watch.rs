use std::fs;

use crate::stack::bare;
use crate::window::Window;

const WATCHING: &str = "Watching for changes.";

fn module(body: &str) -> String {
    format!(
        r#"import {{ expect }} from "forkspec"; import {{ env }} from "../../index"; import {{ root }} from "../root";
        env.test("leaf", {{ dependsOn: root }}, async (ctx) => {{ {body} }});"#
    )
}

#[track_caller]
fn has(text: String, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in\n{text}");
}

#[test]
fn each_change_gets_a_round() {
    let root = r#"import { env } from "../index";
        export const root = env.test("root", () => {});
        env.test("sibling", { dependsOn: root }, () => {});
        env.test("unwanted", () => { throw new Error(); });"#;
    let project = bare("").file("forkspec/tests/root.ts", root);
    let save = |body: &str| {
        let file = |name| project.path().join("forkspec/tests/new").join(name);
        project.write("forkspec/tests/new/leaf.tmp", &module(body));
        fs::rename(file("leaf.tmp"), file("leaf.ts")).unwrap();
    };
    let flags = ["--no-check", "--filter", "sibling|leaf", "--json", "out/run.json"];
    let mut window = Window::open(&project, &[&["test", "--watch"], &flags[..]].concat());
    has(window.until(WATCHING), &["Tests    2 passed, 1 not selected"]);

    save("oops(");
    has(window.until(WATCHING), &["forkspec/tests/new/leaf.", "syntax error"]);

    // The round has its copy of the project by the time that it knows the plan.
    save("await new Promise((done) => setTimeout(done, 500)); throw new Error('too early');");
    window.until("Running 2 tests");
    save("");
    has(window.until("changed ━"), &["too early", "1 failed, 1 reused, 1 unaffected"]);
    has(window.until(WATCHING), &["1 passed, 1 reused, 1 unaffected, 1 not selected"]);
    assert_eq!(window.children(), "");
    has(fs::read_to_string(project.path().join("out/run.json")).unwrap(), &["\"exitCode\": 0"]);

    window.press("\x03");
    assert_eq!(window.exit_code(), Some(130));
    assert_eq!(fs::read_dir(project.path().join(".forkspec/runs")).unwrap().count(), 4);
}

#[test]
fn a_misuse_is_reported_after_the_result() {
    let project = bare(
        "env.test('forgets', async (ctx) => {}); env.test('unwanted', async (ctx) => { ctx.exec('app', 'true'); });",
    );
    let mut window = Window::open(&project, &["test", "--watch", "--filter", "forgets"]);
    let round = window.until(WATCHING);
    assert!(round.contains("1 passed") && !round.contains("await"), "{round}");
    window.until("await");
    window.press("\x03");
    assert_eq!(window.exit_code(), Some(130));
}
