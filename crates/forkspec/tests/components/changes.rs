//! `forkspec diff`, and the changes that a failure's record holds.

use regex::Regex;
use serde_json::{Value, json};

use crate::project::{Project, Run};

const KEY: &str = "KEY=given-to-the-run";

/// The parent leaves a random id, and has one child, so no snapshot.
const CHAIN: &str = r#"
const app = {
  image: { type: "registry", reference: "forkspec/debian" },
  command: "cut -d' ' -f22 /proc/1/stat >/tmp/start; exec sleep infinity",
  readyCheck: { type: "exec", command: "test -s /tmp/start" },
};
export const env = defineEnvironment({ name: "chain", services: { app } });
const parent = env.test("parent", (ctx) => ctx.exec("app", "cp /proc/sys/kernel/random/uuid /tmp/id"));
env.test("heir", { dependsOn: parent }, async (ctx) => {
  // Only in a restored fork has the service another start time.
  const { exitCode } = await ctx.exec("app", "echo own >/tmp/own; cut -d' ' -f22 /proc/1/stat | cmp /tmp/start");
  if (!process.env.ONCE || exitCode === 0) throw new Error("planted");
});"#;

fn diff_json(project: &Project, args: &[&str]) -> Value {
    serde_json::from_str(&project.run(&[&["diff", "--json"], args].concat()).exits(0).stdout)
        .unwrap()
}

#[test]
fn every_store_is_compared_or_said_to_be_unread() {
    let project = Project::empty().file("forkspec/index.ts", include_str!("suites/changes.ts"));
    let run = project.test(&["--env", KEY, "--changes-time", "300"]).exits(1);
    assert_eq!(run.test("changes all")["changes"]["basis"], "exact");
    assert!(run.test("changes nothing").get("changes").is_none());
    for secret in
        ["given-to-the-run", "my dog", "Zk3Jd82hs", "plum-42-tart", "k3y-of-the", "pear-17-cake"]
    {
        assert!(
            !run.record["tests"]
                .as_array()
                .unwrap()
                .iter()
                .any(|test| { test["changes"].to_string().contains(secret) })
        );
    }

    let failure = run.test("changes all");
    let own = failure["logs"].as_array().unwrap().iter().find(|log| log["service"].is_null());
    let read = |file: &Value| {
        std::fs::read_to_string(project.path().join(file["path"].as_str().unwrap())).unwrap()
    };
    for shown in
        [run.output(), failure.to_string(), read(own.unwrap()), read(&failure["attachments"][0])]
    {
        assert!(shown.contains("tells that [secret:") && !shown.contains("plum-42"), "{shown}");
    }

    let varying = Regex::new(r"(secret:)[0-9a-f]{10}|\d+ \w+ ago|(/usr/bin/yes ).*").unwrap();
    let shown = ["changes all", "hides all", "changes nothing"].map(|test| {
        let Run { stdout, .. } = project.run(&["diff", test, "--env", KEY]).exits(0);
        varying.replace_all(&stdout, "$1$2…").into_owned()
    });
    insta::assert_snapshot!(shown.join("\n\n"));
}

#[test]
fn a_parent_that_is_run_again_never_passes_for_the_real_one() {
    let project = Project::suite(CHAIN);
    let summary = |changes: &Value| {
        let files = changes["stores"][0]["files"].as_array().unwrap();
        json!([changes["basis"], Vec::from_iter(files.iter().map(|file| &file["path"]))])
    };
    let failure = |args: &[&str]| {
        let time =
            if args.contains(&"--changes-time") { &[][..] } else { &["--changes-time", "30"] };
        summary(&project.test(&[args, time].concat()).exits(1).test("heir")["changes"])
    };
    assert_eq!(failure(&["--env", "ONCE=1"]), json!(["remadeParent", ["/tmp/id", "/tmp/own"]]));
    // That record won't do, so the test runs.
    let diff = diff_json(&project, &["heir", "--engine", "replay"]);
    assert_eq!(summary(&diff["changes"]), json!(["exact", ["/tmp/own"]]));
    assert_eq!((&diff["test"]["status"], &diff["test"]["ageMs"]), (&json!("failed"), &Value::Null));

    assert_eq!(
        failure(&["--engine", "replay", "--retries", "1"]),
        json!(["secondRun", ["/tmp/own"]])
    );
    assert!(diff_json(&project, &["heir"])["test"]["ageMs"].is_u64());

    let refusal = project.run(&["diff", "hair", "--json"]).exits(2);
    assert!(refusal.stdout.contains(r#""ok": false"#) && refusal.stderr.contains("mean \"heir\"?"));
}
