use std::fs::File;

use crate::project::Project;
use crate::stack::stack;
use crate::window::Window;

fn project() -> Project {
    stack(
        r#"export const env = defineEnvironment({ name: "shell", services: {
          db: idle,
          app: { ...idle, dependsOn: ["db"], user: "nobody", workdir: "/tmp", env: { OWN: "its own" } },
        } });
        env.test("breaks", async (ctx) => {
          await sh(ctx, "app", "cat /proc/sys/kernel/random/uuid | tee mark").then((mark) => assert.fail(`${mark}`));
        });
        env.test("strips", (ctx) => sh(ctx, "db", "rm /bin/bash"));
        env.test("strips all", (ctx) => sh(ctx, "db", "rm /bin/bash /bin/sh"));"#,
    )
}

#[test]
fn a_shell_lands_where_the_test_failed() {
    let project = project();
    let run = project.test(&[]).exits(1);
    let (id, error) = (run.test("breaks")["id"].as_str().unwrap(), &run.test("breaks")["error"]);
    assert!(run.stdout.contains(&format!("forkspec shell {id}\n")), "{}", run.stdout);

    let mut window = Window::open(&project, &["shell", id]);
    window.until("In app, in a throwaway fork after \"breaks\". Other services: db.");
    window.until("nobody@app:/tmp$ ");
    window.press("cat mark; stty size; sh -c 'echo $OWN; exec sleep 1000'\r");
    window.until(error["message"].as_str().unwrap().trim());
    window.until("30 100\r\nits own");
    window.press("\x03");
    window.until("$ ");
    window.resize(70, 20);
    window.press("until [ \"$(stty size)\" = '20 70' ]; do sleep 0.05; done; exit 7\r");
    assert_eq!(window.exit_code(), Some(7));

    // More than any pipe holds, and not text.
    let bytes: Vec<_> = (0..3_000_000_u32).map(|n| (n ^ n >> 9) as u8).collect();
    std::fs::write(project.path().join(".forkspec/input"), &bytes).unwrap();
    let script = "cat /dev/stdin; echo to-errors >/dev/stderr; sleep 1000 & exit 42";
    let mut command = project.command(&["shell", "breaks", "--", "sh", "-c", script]);
    let input = File::open(project.path().join(".forkspec/input")).unwrap();
    let output = command.stdin(input).output().unwrap();
    assert_eq!(output.status.code(), Some(42));
    assert!(output.stdout == bytes && output.stderr.ends_with(b"to-errors\n"));

    project.write(".forkspec/input", "echo $0 $(hostname); kill $$");
    let input = File::open(project.path().join(".forkspec/input")).unwrap();
    let output = project.command(&["shell", "strips", "db"]).stdin(input).output().unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(143), &b"sh db\n"[..]));

    let refusal = |args: &[&str]| {
        let errors = project.run(&[&["shell"], args].concat()).exits(2).stderr;
        errors[errors.find("x ").unwrap()..].to_owned()
    };
    let mistakes: [&[_]; 4] =
        [&["strips all", "db"], &["breaks", "ap"], &["break"], &["breaks", "--", "ls -l"]];
    insta::assert_snapshot!(mistakes.map(refusal).concat());
}

#[test]
fn the_key_of_replicas_leads_to_the_first() {
    let project = stack(
        r#"export const env = defineEnvironment({ name: "shell", services: { web: { ...idle, replicas: 2 } } });
        env.test("passes", () => {});"#,
    );
    for (service, wanted) in [("web", "web-1\n"), ("web-2", "web-2\n")] {
        let run = project.run(&["shell", "passes", service, "--", "hostname"]).exits(0);
        assert_eq!(run.stdout, wanted);
    }
}
