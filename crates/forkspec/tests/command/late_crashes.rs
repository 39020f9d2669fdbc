//! A service that crashes just after its last answer to a test.

use crate::project::Project;
use crate::stack::stack;

/// `order(ms)` is answered, and the app throws so long afterwards.
fn shop(tests: &str) -> Project {
    stack(&format!(
        r#"export const env = defineEnvironment({{ name: "late", services: {{ app: {{ ports: [80], ...node(`
          require("http").createServer((request, response) => {{
            const ms = parseInt(request.url.slice(1));
            response.end();
            if (ms >= 0) setTimeout(() => {{ throw new Error("no mail for " + ms) }}, ms);
          }}).listen(80)`) }} }} }});
        const order = (ms) => async (ctx) => expect((await ctx.fetch(`http://app/${{ms}}`)).status).toBe(200);
        const browse = order(-1);
        {tests}"#
    ))
}

#[test]
fn the_test_that_caused_it_fails_and_not_its_children() {
    let project = shop(
        "for (const ms of [0, 5, 50]) env.test(`leaf ${ms}`, order(ms));
        const parent = env.test('parent', order(50));
        env.test('quick child', { dependsOn: parent }, () => {});
        env.test('slow child', { dependsOn: parent }, () => Bun.sleep(400));
        const first = env.test('first', browse);
        const second = env.test('second', { dependsOn: first }, order(100));
        env.test('third', { dependsOn: second }, () => {});
        const innocent = env.test('innocent', browse);
        env.test('guilty child', { dependsOn: innocent }, order(20));
        env.test('its sibling', { dependsOn: innocent }, browse);",
    );
    let expected = [
        ("leaf 0", "failed"),
        ("leaf 5", "failed"),
        ("leaf 50", "failed"),
        ("parent", "failed"),
        ("quick child", "blocked"),
        ("slow child", "blocked"),
        ("first", "passed"),
        ("second", "failed"),
        ("third", "blocked"),
        ("innocent", "passed"),
        ("guilty child", "failed"),
        ("its sibling", "passed"),
    ];
    for engine in ["criu", "replay"] {
        let run = project.test(&["--engine", engine, "--jobs", "2"]).exits(1);
        assert_eq!(run.statuses(), expected, "{engine}\n{}", run.output());
        for (test, ms) in [("leaf 50", 50), ("parent", 50), ("second", 100)] {
            assert!(run.message(test).starts_with(r#"service "app" exited with code 1"#));
            let log = run.test(test)["logs"][0]["lines"].to_string();
            assert!(log.contains(&format!("no mail for {ms}")), "{log}");
        }
    }
}

#[test]
fn it_is_retried_like_any_failure() {
    let project = shop(
        "const parent = env.test('parent', order(100));
        env.test('child', { dependsOn: parent }, () => {});
        env.test('leaf', order(100));",
    );
    let run = project.test(&["--retries", "1"]).exits(1);
    assert_eq!(run.statuses(), [("parent", "failed"), ("child", "blocked"), ("leaf", "failed")]);
    for test in ["parent", "leaf"] {
        assert_eq!(run.test(test)["earlierErrors"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn the_next_test_starts_before_the_watch_is_over() {
    let project = shop(
        "const parent = env.test('parent', browse);
        env.test('child', { dependsOn: parent }, browse);
        env.test('next', browse);",
    );
    let log = project.test(&["--jobs", "1", "--verbose"]).passes(3).stderr;
    let at = |test: &str, what: &str| log.find(&format!("test {test:?}: {what}")).unwrap();
    assert!(at("child", "started") < at("parent", "passed"), "{log}");
    assert!(at("next", "started") < at("child", "passed"), "{log}");
}
