//! Verifies stacks on real Alchemy, then deploys them to see who was right.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::command::{Run, tool};
use crate::project::{Deploy, Project, scenarios};
use crate::{ADOPT, kept_secrets};

const SETS: [&str; 2] = ["beta79", "beta87"];

fn verify(project: &Project, flags: &[&str]) -> Run {
    let mut adopt = project.command(ADOPT);
    project.untouched_by(|| kept_secrets(adopt.args(["--stage", "test"]).args(flags), b""))
}

/// A project whose one object is as its stack declares it, with more settings for the stack.
fn adopting(set: &str, mut stack: Value) -> Project {
    stack["things"] = json!({ "A": { "name": "a", "size": 1 } });
    Project::new(set, &json!({ "a": { "size": 1 } }), &stack)
}

fn edit_stack(project: &Project, old: &str, new: &str) {
    let source = fs::read_to_string(project.folder.join("alchemy.run.ts")).unwrap();
    assert!(source.contains(old));
    project.write("alchemy.run.ts", source.replace(old, new));
}

fn play(set: &str, file: &str) -> String {
    let mut reports = String::new();
    for scenario in scenarios(file) {
        let (name, project) = (&scenario.name, Project::playing(set, &scenario));
        let verified = verify(&project, &[]);
        let (deploy, log) = project.deploy();
        assert!(verified.exit != 0 || deploy != Deploy::Changes, "FALSE PASS: {name}");
        assert_eq!(verified.exit, scenario.exit, "{name}\n{}", verified.text());
        assert_eq!(deploy, scenario.deploy, "{name}\n{}", log.text());
        reports += &format!("=== {name}\n{}\n", verified.text());
    }
    reports
}

#[test]
fn stress_scenarios_on_beta_79() {
    assert_snapshot!("scenarios", play("beta79", "scenarios.json"));
}

#[test]
fn scenarios_on_beta_87() {
    assert_snapshot!("scenarios", play("beta87", "scenarios.json"));
}

#[test]
fn providers_of_other_shapes() {
    assert_snapshot!(play("beta87", "provider-scenarios.json"));
}

#[test]
fn json_stays_json_when_the_stack_logs() {
    for set in SETS {
        let things = json!({ "B": { "name": "b" }, "A": { "name": "a", "size": 1 } });
        let stack =
            json!({ "logs": true, "provider": { "unmanaged": ["size"] }, "things": things });
        let project = Project::new(set, &json!({ "a": { "size": 2 } }), &stack);
        let run = verify(&project, &["--json"]);
        assert_eq!(run.json().unwrap()["verdict"], "write");
        assert_snapshot!("json", run.text());
    }
}

#[test]
fn all_lists_the_no_ops_and_leaves_the_verdict_alone() {
    let project = adopting("beta87", json!({ "task": "Seed" }));
    assert_eq!(project.deploy().0, Deploy::Changes);
    assert_snapshot!(verify(&project, &[]).text() + &verify(&project, &["--all"]).text());
}

#[test]
fn every_write_of_a_provider_is_refused() {
    let attempts = [
        ("direct", json!({ "diffCalls": "reconcile", "alwaysWrites": true })),
        ("collection", json!({ "diffCalls": "delete" })),
        ("dual", json!({ "diffCalls": "precreate", "calledMode": "live" })),
        ("dual-in-collection", json!({ "diffCalls": "delete", "calledMode": "local" })),
        ("direct", json!({ "read": "writes-state" })),
    ];
    for set in SETS {
        for (registered, provider) in &attempts {
            let project = adopting(set, json!({ "registered": registered, "provider": provider }));
            assert_snapshot!("refused", verify(&project, &[]).text());
        }
    }
}

#[test]
fn the_stacks_own_writes_to_the_state_are_refused() {
    for set in SETS {
        let project = adopting(set, json!({}));
        assert_eq!(project.deploy().0, Deploy::Nothing);
        let writes = r#"
            const store = yield* yield* State;
            const row = { stack: "shop", stage: "test", fqn: "A", value: {} };
            for (const write of ["set", "setOutput", "delete"]) yield* Effect.exit(store[write](row));
            yield* store.deleteStack(row);
            const made"#;
        edit_stack(&project, "const made", writes);
        assert_snapshot!("refused_state", verify(&project, &[]).text());
    }
}

#[test]
fn a_state_store_is_never_bootstrapped() {
    let deploy = r#"Effect.sync(() => logWrite("bootstrap"))"#;
    let bootstraps = [
        (
            "beta87",
            r#"import { deployMissing } from "alchemy/State/Provisioning";"#,
            format!(r#"deployMissing({{ backend: "files", label: "The store" }}, {deploy})"#),
        ),
        (
            "beta79",
            r#"import { Interaction } from "alchemy/Interaction";"#,
            format!(
                r#"Interaction.use((it) => it.task({{ label: "Resuming Cloudflare State Store" }}, {deploy}))"#
            ),
        ),
    ];
    for (set, import, bootstrap) in bootstraps {
        let project = adopting(set, json!({}));
        edit_stack(&project, "const spec", &format!("{import}\nconst spec"));
        let store = format!("localState().pipe(Layer.provide(Layer.effectDiscard({bootstrap})))");
        edit_stack(&project, "localState()", &store);
        assert_snapshot!("bootstrap", verify(&project, &[]).text());
        assert_eq!(project.deploy().0, Deploy::Rewrites, "the deploy does bootstrap it");
    }
}

#[test]
fn the_flags_reach_alchemy() {
    for set in SETS {
        let thing = |note: &str| json!({ "name": note, "note": { "config": note } });
        let stack = json!({ "things": { "A": thing("NOTE"), "B": thing("ALCHEMY_PROFILE") } });
        let cloud = json!({ "NOTE": { "note": "CANARY" }, "ALCHEMY_PROFILE": { "note": "ops" } });
        let project = Project::new(set, &cloud, &stack);
        project.write("prod.env", "NOTE=CANARY\n");
        fs::rename(project.folder.join("alchemy.run.ts"), project.folder.join("shop.ts")).unwrap();
        assert_snapshot!("missing_setting", verify(&project, &["-c", "shop.ts"]).text());

        let mut adopt = project.command(ADOPT);
        adopt.current_dir("/").env("ALCHEMY_STAGE", "prod").arg("--project").arg(&project.folder);
        adopt.args(["-c", "shop.ts", "--env-file", "prod.env", "--profile", "ops", "--json"]);
        let report = kept_secrets(&mut adopt, b"").json().unwrap();
        let seen = ["stage", "verified", "verdict"].map(|field| report[field].clone());
        assert_eq!(seen, [json!("prod"), json!(2), json!("pass")], "{report:#}");
    }
}

#[test]
fn an_env_file_that_the_deploy_may_not_load_is_a_doubt() {
    let stack = json!({ "things": { "A": { "name": "a", "note": { "config": "NOTE" } } } });
    let project = Project::new("beta87", &json!({ "a": { "note": "live" } }), &stack);
    project.write(".env", "NOTE=other\n");
    project.write(".env.production", "NOTE=live\n");
    let run = verify(&project, &[]);
    assert_eq!(run.exit, 2, "{}", run.text());
    assert!(run.stdout.contains("loads .env.production depends on how"), "{}", run.text());

    fs::rename(project.folder.join(".env.production"), project.folder.join(".env")).unwrap();
    assert_eq!(verify(&project, &[]).exit, 0);
}

#[test]
fn a_broken_stack_is_never_0_or_1() {
    let edits = [
        ("const spec", "throw new Error('CANARY');\nconst spec"),
        ("const spec", "const CANARY = ;\nconst spec"),
        ("export default", "export const stack ="),
        ("const made", "yield* Effect.fail({ _tag: 'CANARY' });\nconst made"),
        ("const made", "process.exit(0);\nconst made"),
        ("const made", "process.exit(1);\nconst made"),
        ("const made", "process.kill(process.pid, 'SIGKILL');\nconst made"),
        (", state: localState()", ""),
    ];
    let mut messages = String::new();
    for (old, new) in edits {
        let project = adopting("beta87", json!({}));
        edit_stack(&project, old, new);
        let run = verify(&project, &[]);
        assert_eq!(run.exit, 2);
        messages += &(run.text() + "\n");
    }
    let stack = json!({ "things": { "A": { "name": "a", "adoptable": false } } });
    let foreign = Project::new("beta87", &json!({ "a": { "foreign": true } }), &stack);
    assert_snapshot!(messages + &verify(&foreign, &["--json"]).text());
}

#[test]
fn a_project_that_cant_be_hooked_says_why() {
    let project = adopting("beta87", json!({}));
    let mut messages = vec![verify(&project, &["-c", "other.ts"]).text()];
    messages.push(verify(&project, &["--env-file", "prod.env"]).text());
    messages.push(kept_secrets(&mut project.command(ADOPT), b"").text());
    let without_path = || {
        let mut adopt = Command::new(ADOPT);
        adopt.args(["--stage", "test"]).current_dir(&project.folder).env("PATH", "/nowhere");
        kept_secrets(&mut adopt, b"").text()
    };
    messages.push(without_path());

    fs::remove_file(project.folder.join("node_modules")).unwrap();
    messages.push(verify(&project, &[]).text());
    for version in ["0.94.0", "2.0.0-beta.88", "2.0.0-beta.87"] {
        project.write("node_modules/alchemy/package.json", json!({ "version": version }));
        messages.push(verify(&project, &[]).text());
    }
    fs::create_dir(project.folder.join("node_modules/.bin")).unwrap();
    symlink(tool("bin/bun"), project.folder.join("node_modules/.bin/bun")).unwrap();
    assert_eq!(Some(&without_path()), messages.last(), "the project's own Bun is found");
    assert_snapshot!(messages.join("\n"));
}
