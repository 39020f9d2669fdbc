use std::process::Command;

use crate::stack::bare;

#[test]
fn only_the_merge_base_s_own_failures_are_ignored() {
    let project = bare(
        "const order = (total) => ({ note: 'x'.repeat(200), total });
        function check() {
          expectRaw('order', order(process.env.TOTAL ?? '41')).toEqual(order('42'));
        }
        env.test('old', async () => {
          Bun.serve({ hostname: '127.0.0.1', port: 80, fetch: () => new Response() });
          await fetch(`http://127.0.0.1/${process.env.PAGE ?? 'receipt'}/${crypto.randomUUID()}`);
          if (process.env.CALLER) check();
          if (process.env.WORDS) assert.fail(process.env.WORDS);
          check();
        });
        env.test('new', () => assert(!process.env.BREAK));",
    );
    let git = |args: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        let output = git.args(args.split(' ')).current_dir(project.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let test = |args: &[&str]| {
        let flags = ["test", "--no-check", "--ignore-preexisting-failures", "--junit", "out/j.xml"];
        let mut command = project.command(&[&flags[..], args].concat());
        command.env_remove("GITHUB_BASE_REF").env_remove("FORKSPEC_BASE");
        project.record(command)
    };
    for args in ["init --initial-branch=main", "add .", "commit --message=first"] {
        git(args);
    }
    let base = git("rev-parse HEAD").trim().to_owned();

    assert_eq!(test(&["--filter", "old"]).exits(1).record["full"], false);
    let run = test(&[]).exits(1);
    assert_eq!(run.record["git"], serde_json::json!({ "commit": base, "clean": true }));
    insta::assert_snapshot!(run.stderr.replace(&base[..12], "[base]"), @r"
    ! no failure will be ignored: there is no stored run of the merge base [base]
      help: run all tests on that commit with no uncommitted change, and keep .forkspec/bases/
    ");

    assert!(test(&[]).exits(1).stdout.contains("this is the base branch itself"));

    git("checkout -b topic");
    git("commit --allow-empty --message=second");
    let run = test(&[]).exits(0);
    assert_eq!(run.statuses(), [("old", "failed"), ("new", "passed")]);
    assert_eq!(run.record["preexisting"][0], run.test("old")["id"]);
    let run = test(&["--env", "BREAK=1"]).exits(1);
    assert!(run.stdout.contains("Ignored  1 of 2,") && run.stdout.contains("New      new\n"));
    test(&["--env", "WORDS=otherwise"]).exits(1);
    test(&["--env", "PAGE=login"]).exits(1);
    test(&["--env", "CALLER=1"]).exits(1);
    let other = test(&["--env", "TOTAL=40"]).exits(1);
    assert_eq!(other.test("old")["error"]["message"], run.test("old")["error"]["message"]);
}
