//! Recording with `eval`, and replaying under `test`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::project::Run;
use crate::shop::{CASSETTE, ask, cassette, recording, shop};
use crate::upstream::{Upstream, path, reply};

const NOBODY: u32 = 65534;

const TESTS: &str = r#"
    const first = env.test("first", async (ctx) => { expect(await ask(ctx, "/job")).toBe("step 1"); });
    for (const name of ["left", "right"]) env.test(name, { dependsOn: first }, async (ctx) => {
      expect(await ask(ctx, "/job")).toBe("step 2");
      expect(await ask(ctx, "/job")).toBe("step 3");
    });
    env.test("unrecorded", async (ctx) => { await ask(ctx, "/jobs"); });"#;

#[test]
fn what_eval_records_is_replayed_in_order_in_every_fork() {
    let mut step = 0;
    let upstream = Upstream::start(move |request| match path(request) {
        "/login" => reply(200, &[], r#"{"access_token":"real-token"}"#),
        "/job" => {
            step += 1;
            reply(200, &[], format!("step {step}"))
        }
        _ => Vec::new(),
    });
    let project = shop("", TESTS);
    let eval = |args: &[&str]| {
        let mut command = recording(&project, &upstream, &[&["eval"], args].concat());
        command.env("SUDO_UID", NOBODY.to_string()).env("SUDO_GID", NOBODY.to_string());
        Run::from(command.output().unwrap())
    };
    let secret = "--secret-command=PAY_KEY=echo user-$(id -u)-$(id -G)";

    // Only a call needs the secret.
    let missing =
        eval(&[&format!("console.log('so far so good'); {}", ask("/job"))]).exits(1).output();
    assert!(
        missing.contains("so far so good") && missing.contains("it needs the secret PAY_KEY"),
        "{missing}"
    );
    assert!(upstream.received().is_empty() && !project.path().join(CASSETTE).exists());

    // The command runs as the caller, and the cassette is theirs.
    let run = eval(&[secret, &ask("/job")]).exits(0);
    assert!(run.stdout == "step 1\n" && run.stderr.contains(CASSETTE), "{}", run.output());
    assert!(upstream.received()[1].starts_with("GET /job?key=user-65534-65534 "));
    assert_eq!(fs::metadata(project.path().join(CASSETTE)).unwrap().uid(), NOBODY);

    // The test before the snippet is replayed, and its answer stays in front of the new ones.
    eval(&[secret, "--after=first", &format!("{0}; {0}", ask("/job"))]).exits(0);
    assert_eq!(upstream.received().len(), 4);
    let recorded = cassette(&project);

    let run = project.test(&[]).exits(1);
    let statuses =
        [("first", "passed"), ("left", "passed"), ("right", "passed"), ("unrecorded", "failed")];
    assert_eq!(run.statuses(), statuses, "{}", run.output());
    insta::assert_snapshot!(run.test("unrecorded")["error"]["message"].as_str().unwrap());
    assert_eq!(upstream.received().len(), 4);

    // A snippet that fails after a good call changes nothing.
    eval(&[secret, &format!("{}; throw new Error('no')", ask("/job"))]).exits(1);
    assert_eq!((upstream.received().len(), cassette(&project)), (6, recorded.clone()));

    project.write(CASSETTE, &recorded[..200]);
    let output = project.run(&["test"]).exits(2).output();
    assert!(
        output.contains("is cut short") && output.contains(&format!("{CASSETTE}:")),
        "{output}"
    );
}
