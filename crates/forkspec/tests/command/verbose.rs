//! `--verbose`

use regex::Regex;

use crate::stack::stack;

#[test]
fn it_logs_what_is_started_restored_and_reused_and_no_variable_s_value() {
    let project = stack(
        r#"export const env = defineEnvironment({
          name: "logged", services: { app: { ...idle, env: { TOKEN: process.env.TOKEN } } },
        });
        for (const name of ["one", "two"]) env.test(name, (ctx) => sh(ctx, "app", `test $TOKEN = ${process.env.TOKEN}`));"#,
    );
    let flags = ["--engine", "criu", "--jobs", "1", "--env", "TOKEN=canary-0123456789"];
    let run = |more: &[&str]| project.test(&[&flags, more].concat()).passes(2);
    let has = |log: &str, line: &str| {
        Regex::new(&format!(r"(?m)^\[ *\d+\.\d{{3}}\]  INFO {line}$")).unwrap().is_match(log)
    };
    let (first, second) = (run(&["--verbose"]), run(&["--verbose"]));
    for line in [
        r"make the toolbox: nothing to do, after \d+ ms",
        r"made a container for app in \d+ ms",
        r"start app: done, after \d+ ms",
        r"booted the environment in \d+ ms",
        r"took a snapshot in \d+ ms",
        r"stored the state \w+-boot in \d+ ms",
        r"restored a fork in \d+ ms",
        r#"test "two": passed, after \d+ ms"#,
    ] {
        assert!(has(&first.stderr, line), "{line}\n{}", first.stderr);
    }
    let reused = r"reused the stored state of the boot, \d+ s old, in \d+ ms";
    assert!(has(&second.stderr, reused) && !has(&first.stderr, reused), "{}", second.stderr);
    assert!(!first.stdout.contains("INFO") && !first.output().contains("canary"));
    assert_eq!(run(&[]).stderr, "");
}
