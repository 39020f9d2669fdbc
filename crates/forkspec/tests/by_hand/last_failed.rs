use crate::stack::bare;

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
