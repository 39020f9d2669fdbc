//! The two engines side by side, a machine without CRIU, and `doctor`.

use insta::assert_snapshot;
use serde_json::Value;

use crate::project::{Project, Run};
use crate::stack::{bare, stack};

#[test]
fn both_give_the_same_results_for_a_suite_with_failures() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "mixed", services: { app: idle } });
        const root = env.test("root", (ctx) => sh(ctx, "app", "mkdir /made"));
        const broken = env.test("broken", { dependsOn: root }, (ctx) => sh(ctx, "app", "rmdir /made; exit 5"));
        const child = env.test("child", { dependsOn: broken }, () => {});
        env.test("grandchild", { dependsOn: child }, () => {});
        env.test("skipped child", { dependsOn: broken, skip: true }, () => {});
        env.test("sibling", { dependsOn: root }, (ctx) => sh(ctx, "app", "rmdir /made"));
        env.test("hopeless", { dependsOn: root, retries: 1 }, () => { throw new Error("no"); });
        const skipped = env.test("skipped", { skip: true }, () => assert.fail());
        env.test("below skipped", { dependsOn: skipped }, () => assert.fail());
        "#,
    );
    let [live, replayed] = ["criu", "replay"].map(|engine| {
        let run = project.test(&["--engine", engine, "--jobs", "2"]).exits(1);
        assert_eq!(run.record["engine"], engine);
        run
    });
    let expected = [
        ("root", "passed"),
        ("broken", "failed"),
        ("child", "blocked"),
        ("grandchild", "blocked"),
        ("skipped child", "skipped"),
        ("sibling", "passed"),
        ("hopeless", "failed"),
        ("skipped", "skipped"),
        ("below skipped", "skipped"),
    ];
    assert_eq!(live.statuses(), expected);
    for (live, replayed) in live.tests().iter().zip(replayed.tests()) {
        for field in ["id", "status", "reason", "error", "earlierErrors"] {
            assert_eq!(live[field], replayed[field], "{field} of {}", live["name"]);
        }
    }
}

fn without_criu(project: &Project, args: &[&str]) -> std::process::Command {
    let mut command = project.command(args);
    command.env("FORKSPEC_CRIU", "/bin/false");
    command
}

#[test]
fn without_criu_a_run_is_replayed_unless_criu_was_named() {
    let project = bare("env.test('one', () => {}); env.test('two', () => {});");
    let named = project.record(without_criu(&project, &["test", "--engine", "criu"]));
    assert_snapshot!("criu_was_named", named.refusal());

    let run = project.record(without_criu(&project, &["test", "--jobs", "1"])).passes(2);
    assert_eq!((&run.record["engine"], run.count("boot")), (&"replay".into(), 2));
    assert_snapshot!("criu_was_not_named", run.screen());

    let replayed = project.record(without_criu(&project, &["test", "--engine", "replay"]));
    assert_eq!(replayed.passes(2).stderr, "");
}

#[test]
fn doctor_forks_for_real_and_says_what_is_missing() {
    let project = Project::empty();
    let screen = |run: Run| {
        run.screen()
            .replace(forkspec_host::Home::location().to_str().unwrap(), "[cache]")
            .replace(", and AppArmor's profiles stay out of them", "")
    };
    assert_snapshot!("a_healthy_machine", screen(project.run(&["doctor"]).exits(0)));
    let sick = |args| Run::from(without_criu(&project, args).output().unwrap()).exits(2);
    assert_snapshot!("a_machine_without_criu", screen(sick(&["doctor"])));

    let report: Value = serde_json::from_str(&sick(&["doctor", "--json"]).stdout).unwrap();
    assert_eq!((&report["version"], &report["ok"]), (&1.into(), &false.into()));
    let (last, others) = report["checks"].as_array().unwrap().split_last().unwrap();
    assert!(others.iter().all(|check| check["ok"] == true));
    assert_eq!((&last["name"], &last["ok"]), (&"criu".into(), &false.into()));
    assert!(last["error"]["help"].as_str().unwrap().contains("FORKSPEC_CRIU"));
}
