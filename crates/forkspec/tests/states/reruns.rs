//! Running a test again from its parent's state, and looking at where it failed.

use std::fs::File;
use std::time::UNIX_EPOCH;

use crate::project::Project;

const REUSE: [&str; 3] = ["--reuse", "--filter", "leaf"];

const INDEX: &str = r#"
    import { defineEnvironment } from "forkspec";
    const app = { image: { type: "registry", reference: "forkspec/debian" }, command: ["sleep", "infinity"] };
    export const env = defineEnvironment({ name: "reruns", services: { app } });
    export default env.project();
"#;

/// Each run of `upper` leaves a number of its own.
const PATH: &str = r#"
    import { env } from "../index";
    const upper = env.test("upper", async (ctx) => void (await ctx.exec("app", `echo ${Math.random()} > /mark`)));
    export const lower = env.test("lower", { dependsOn: upper }, () => {});
    env.test("beside", { dependsOn: upper }, () => {});
"#;

fn leaf(body: &str) -> String {
    format!(
        r#"import {{ assert }} from "forkspec";
        import {{ env }} from "../index";
        import {{ lower }} from "./path";
        env.test("leaf", {{ dependsOn: lower }}, async (ctx) => {{ {body} }});"#
    )
}

fn project(body: &str) -> Project {
    Project::empty()
        .file("forkspec/index.ts", INDEX)
        .file("forkspec/tests/path.ts", PATH)
        .file("forkspec/tests/leaf.ts", &leaf(body))
}

#[test]
fn a_failure_is_kept_and_run_again_from_the_nearest_stored_state() {
    let start = r#"await ctx.exec("app", "sleep 4242 > /dev/null 2>&1 & echo $! > /pid");"#;
    let project = project(&format!("{start} assert.fail();"));
    let first = project.test(&[]).exits(1);
    assert!(first.test("leaf")["stateAgeMs"].is_null());

    // Not even an edit takes the failed processes away.
    project.write("forkspec/tests/leaf.ts", &leaf("assert.fail();"));
    let inside = ["shell", "leaf", "app", "--", "sh", "-c", "cat /proc/$(cat /pid)/cmdline /mark"];
    let shell = project.run(&inside).exits(0);
    let mark = shell.stdout.strip_prefix("sleep\x004242\0").expect("the process lives");
    assert!(shell.stderr.contains(r#"this is where "leaf" failed"#), "{}", shell.stderr);

    let second = project.test(&["--last-failed"]).exits(1);
    assert_eq!(
        second.statuses()[..3],
        [("upper", "reused"), ("lower", "passed"), ("leaf", "failed")]
    );
    assert!(second.test("leaf")["stateAgeMs"].as_u64().unwrap() > 0);

    project.write("forkspec/tests/leaf.ts", &leaf(""));
    let third = project.test(&["--last-failed"]).exits(0);
    assert_eq!(
        third.statuses()[..3],
        [("upper", "reused"), ("lower", "reused"), ("leaf", "passed")]
    );
    assert_eq!(["boot", "dump", "restore"].map(|step| third.count(step)), [0, 0, 1]);

    let after_pass = ["shell", "leaf", "app", "--", "sh", "-c", "test ! -e /pid && cat /mark"];
    assert_eq!(project.run(&after_pass).exits(0).stdout, mark);
    let read = "(await ctx.exec('app', 'cat /mark')).stdout";
    let eval = |flags: &[&str]| project.run(&[&["eval", "--after", "leaf", read], flags].concat());
    assert_eq!(eval(&[]).exits(0).stdout.trim(), mark.trim());

    // A plain run starts from the boot, but takes no test's word for it.
    assert_eq!(project.test(&[]).passes(4).count("boot"), 0);
}

#[test]
fn no_command_goes_back_to_what_no_cache_set_aside() {
    let project = project("");
    let commands: [&[&str]; 3] = [
        &["test", "--no-check", "--no-cache=snapshots"],
        &["eval", "--no-cache=snapshots", "--after", "leaf", "1"],
        &["shell", "--no-cache=snapshots", "leaf", "app", "--", "true"],
    ];
    project.test(&REUSE).exits(0);
    for command in commands {
        assert_eq!(project.test(&REUSE).exits(0).test("lower")["status"], "reused");
        project.run(command).exits(0);
        let next = project.test(&REUSE).exits(0);
        assert_eq!((next.count("boot"), next.statuses()[0]), (1, ("upper", "passed")));
    }
}

#[test]
fn no_state_stands_in_for_a_test_that_is_marked_always() {
    let path = PATH.replace(r#""lower", {"#, r#""lower", { always: true,"#);
    let project = project("").file("forkspec/tests/path.ts", &path);
    project.test(&REUSE).exits(0);
    assert_eq!(project.test(&REUSE).exits(0).test("lower")["status"], "passed");
}

#[test]
fn no_state_stands_in_for_a_namesake_in_another_module() {
    let project = project("").file("forkspec/tests/path.ts", "");
    let module = |folder: &str, path: &str| {
        let leaf = leaf("").replace("./path", &format!("../{folder}/path"));
        project.write(&format!("forkspec/{folder}/path.ts"), path);
        project.write("forkspec/tests/leaf.ts", &leaf);
    };
    module("one", PATH);
    project.test(&REUSE).exits(0);
    module("two", &PATH.replace("upper }, () => {}", "upper }, () => { throw 1; }"));
    assert_eq!(project.test(&REUSE).exits(1).test("lower")["status"], "failed");
}

#[test]
fn a_failure_drops_the_states_below_it() {
    // As with a failure by chance, nothing that a state depends on tells of it.
    let judged =
        r#"async () => { if (require("node:fs").statSync("mark").mtimeMs < 2000) throw 1; }"#;
    let start = PATH.find("async (ctx)").unwrap();
    let path = format!(
        "{}{judged}{}",
        &PATH[..start],
        &PATH[PATH
            .find(
                ");
    export"
            )
            .unwrap()..]
    );
    let project = project("").file("forkspec/tests/path.ts", &path).file("mark", "");
    project.test(&REUSE).exits(0);
    let mark = File::options().write(true).open(project.path().join("mark")).unwrap();
    mark.set_modified(UNIX_EPOCH).unwrap();
    assert_eq!(project.test(&[]).exits(1).test("upper")["status"], "failed");
    let again = project.test(&["--last-failed", "--filter", "leaf"]).exits(1);
    assert_eq!(again.test("upper")["status"], "failed");
}

#[test]
fn a_failure_s_state_goes_when_eval_runs_its_test() {
    let project = project("assert.fail();");
    project.test(&[]).exits(1);
    project.write("forkspec/tests/leaf.ts", &leaf("await ctx.exec('app', 'touch /fixed');"));
    project.run(&["eval", "--after", "leaf", "1"]).exits(0);
    project.run(&["shell", "leaf", "app", "--", "test", "-e", "/fixed"]).exits(0);
}

#[test]
fn a_test_that_never_yields_is_kept_without_its_harness() {
    let project = project("").file(
        "forkspec/tests/leaf.ts",
        r#"import { env } from "../index";
        env.test("spins", { timeout: 3000 }, async (ctx) => { await ctx.exec("app", "echo here > /x"); for (;;); });"#,
    );
    project.test(&["--filter", "spins"]).exits(1);
    let shell = project.run(&["shell", "spins", "app", "--", "cat", "/x"]).exits(0);
    assert_eq!(shell.stdout, "here\n");
    assert!(shell.stderr.contains("this is where"), "{}", shell.stderr);
}

#[test]
fn retries_and_repeats_start_afresh() {
    let clean =
        r#"assert.equal((await ctx.exec("app", "test ! -e /dirty && touch /dirty")).exitCode, 0);"#;
    let project = project(clean);
    let repeated = project.test(&["--filter", "leaf", "--repeat", "4"]).exits(0);
    assert_eq!(repeated.test("leaf")["reason"], "ran 4 times");
    assert_eq!(["boot", "replay"].map(|step| repeated.count(step)), [4, 0]);

    project.write("forkspec/tests/leaf.ts", &leaf(&format!("{clean} throw new Error('late');")));
    let retried = project.test(&["--filter", "leaf", "--retries", "2"]).exits(1);
    let errors = retried.test("leaf")["earlierErrors"].as_array().unwrap();
    assert_eq!(
        errors.iter().filter(|error| error["message"].to_string().contains("late")).count(),
        2
    );
    assert_eq!(retried.count("replay"), 4);

    let never = leaf("assert.fail();").replace("lower },", "lower, retries: 0 },");
    project.write("forkspec/tests/leaf.ts", &never);
    let once = project.test(&["--filter", "leaf", "--retries", "2"]).exits(1);
    assert_eq!(once.test("leaf")["earlierErrors"].as_array().unwrap().len(), 0);
}
