//! Each repeat and retry has a chance of its own, although a fork copies its services' generators.

use std::collections::HashSet;

use crate::project::Project;
use crate::stack::stack;

/// The app has drawn once, so its generator is seeded before any snapshot. That includes the one
/// that it gets by itself, since another service waits for it.
fn lottery(tests: &str) -> Project {
    stack(&format!(
        r#"export const env = defineEnvironment({{ name: "lottery", services: {{ front: {{ ...idle, dependsOn: ["app"] }}, app: {{ ports: [80], ...node(`Math.random();
          require("http").createServer((_, response) => response.end(String(Math.random()))).listen(80)`) }} }} }});
        const draw = async () => (await fetch("http://app/")).text();
        const parent = env.test("parent", () => {{}});
        {tests}"#
    ))
}

#[test]
fn a_retry_draws_other_numbers() {
    let project = lottery(
        "env.test('beside', { dependsOn: parent }, () => {});
        env.test('draws', { dependsOn: parent }, async () => { throw new Error(await draw()); });",
    );
    let run = project.test(&["--retries", "2"]).exits(1);
    let errors = run.test("draws")["earlierErrors"].as_array().unwrap().iter();
    let errors = errors.chain([&run.test("draws")["error"]]);
    let draws: HashSet<_> = errors.map(|error| error["message"].to_string()).collect();
    assert_eq!(draws.len(), 3, "{draws:?}");
}

#[test]
fn repeats_find_a_failure_that_the_stored_boot_never_draws() {
    let project = lottery(
        "env.test('steady', { dependsOn: parent }, draw);
        env.test('broken', { dependsOn: parent }, async (ctx) => {
          const drawn = await draw();
          console.log(drawn);
          assert.equal(drawn, await Bun.file('lucky').text().catch(() => drawn));
        });",
    );
    let lucky = project.test(&[]).passes(3).test("broken")["lines"][0]["text"].clone();
    project.write("lucky", lucky.as_str().unwrap());
    let run = project.test(&["--repeat", "3"]).exits(1);
    assert_eq!(run.statuses(), [("parent", "passed"), ("steady", "passed"), ("broken", "failed")]);
    assert!(run.message("broken").ends_with("this was run 2 of 3"), "{}", run.output());
    assert_eq!(run.test("steady")["reason"], "ran 3 times");
    // The tests of one round share its boot.
    assert_eq!((run.count("boot"), run.count("replay")), (2, 0));
}
