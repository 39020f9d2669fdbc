use crate::stack::{bare, stack};

#[test]
fn a_failure_is_run_again_until_it_passes() {
    let project = bare(
        "const root = env.test('root', () => {});
        const broken = env.test('broken', { dependsOn: root }, () => assert(process.env.FIXED));
        env.test('child', { dependsOn: broken }, () => {});
        env.test('other', () => {});",
    );
    insta::assert_snapshot!(project.test(&["--last-failed"]).exits(2).stderr, @r"
    x --last-failed: this project has no earlier run
      help: run `forkspec test` first
    ");
    project.test(&[]).exits(1);
    project.test(&["--filter", "other"]).exits(0);
    let hidden = project.test(&["--last-failed", "--filter", "other"]).exits(0);
    assert!(hidden.stdout.contains("a failure still stands"), "{}", hidden.stdout);

    let again = ["--last-failed", "--env", "FIXED=1"];
    let run = project.test(&again).exits(0);
    assert_eq!(
        run.statuses()[1..],
        [("broken", "passed"), ("child", "passed"), ("other", "skipped")]
    );
    assert_eq!(run.test("root")["prerequisite"], true);

    let run = project.test(&again).exits(0);
    assert!(run.stdout.contains("no test failed when it last ran"), "{}", run.stdout);
    assert!(run.tests().iter().all(|test| test["status"] == "skipped"));
}

#[test]
fn a_boot_that_failed_is_no_pass() {
    let project = stack(
        "const setup = () => assert(process.env.FIXED);
        export const env = defineEnvironment({ name: 'boot', services: { app: { ...idle, setup } } });
        env.test('only', () => {});",
    );
    project.test(&[]).exits(2);
    project.test(&["--last-failed"]).exits(2);
    let again = ["--last-failed", "--env", "FIXED=1"];
    let run = project.test(&again).passes(1);
    assert!(run.stdout.contains("the last run ended without a verdict"), "{}", run.stdout);
    assert_eq!(project.test(&again).exits(0).statuses(), [("only", "skipped")]);
}

#[test]
fn a_failure_that_was_renamed_is_no_pass() {
    let project = bare(
        "env.test(process.env.NAME ?? 'old', () => assert(process.env.FIXED));
        env.test('other', () => {});",
    );
    project.test(&[]).exits(1);
    project.test(&["--env", "NAME=new", "--filter", "other"]).exits(0);
    let again = ["--last-failed", "--env", "NAME=new"];
    let run = project.test(&again).exits(1);
    assert_eq!(run.statuses(), [("new", "failed"), ("other", "passed")]);
    assert!(run.stdout.contains("one that failed is renamed or gone"), "{}", run.stdout);
    let run = project.test(&[&again[..], &["--env", "FIXED=1"]].concat()).exits(0);
    assert_eq!(run.statuses(), [("new", "passed"), ("other", "skipped")]);
}
