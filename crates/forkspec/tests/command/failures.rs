//! What a failed test shows, and that the others go on.

use std::fs;

use insta::assert_snapshot;

use crate::stack::stack;

#[test]
fn a_failure_shows_its_line_diff_op_and_own_logs() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "shop", services: { quiet: idle, app: { ports: [80], ...node(`
          console.log("listening");
          require("http").createServer((request, response) => {
            console.log(request.method, request.url);
            response.end(JSON.stringify({ items: [{ name: "tea", count: 1 }] }));
          }).listen(80)`) } } });
        const parent = env.test("signs up", (ctx) => ctx.fetch("http://app/parent"));
        env.test("browses", { dependsOn: parent }, (ctx) => ctx.fetch("http://app/sibling"));
        const add = env.test("adds tea", { dependsOn: parent }, async (ctx) => {
          const cart = await (await ctx.fetch("http://app/cart", { method: "POST", body: "tea=2" })).json();
          console.log("got the cart");
          expect(cart.items[0]).toEqual({ name: "tea", count: 2 });
        });
        env.test("pays", { dependsOn: add }, () => {});
        "#,
    );
    let run = project.test(&["--engine", "criu", "--jobs", "1"]).exits(1);
    assert_snapshot!(run.screen());
    let path = run.test("adds tea")["logs"][0]["path"].as_str().unwrap();
    assert_eq!(fs::read_to_string(project.path().join(path)).unwrap(), "POST /cart\n");

    let replayed = project.test(&["--engine", "replay"]).exits(1);
    assert_eq!(
        replayed.test("adds tea")["logs"][0]["lines"],
        run.test("adds tea")["logs"][0]["lines"]
    );
}

#[test]
fn a_hung_test_times_out() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "hung", services: { app: idle } });
        env.test("waits for nothing", { timeout: 300 }, () => new Promise(() => {}));
        env.test("waits for an op", { timeout: 1500 }, async (ctx) => {
          await ctx.exec("app", "sleep 1000");
        });
        env.test("spins", { timeout: 300 }, () => { for (;;); });
        env.test("goes on", () => {});
        "#,
    );
    assert_snapshot!(project.test(&["--engine", "criu", "--jobs", "1"]).exits(1).screen());
}

#[test]
fn a_death_fails_that_test_by_name() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "deaths", services: { app: { image: debian,
          command: "mkfifo /orders; echo up; read order < /orders; echo panic: $order >&2; exit 3",
          readyCheck: { type: "log", pattern: "up" } } } });
        const crash = env.test("crashes the app", async (ctx) => {
          await ctx.exec("app", "echo bad order > /orders");
          await new Promise(() => {});
        });
        env.test("after the crash", { dependsOn: crash }, () => {});
        env.test("kills itself", () => process.kill(process.pid, "SIGKILL"));
        env.test("goes on", async (ctx) => expect(await ctx.logs("app")).toBe("up\n"));
        "#,
    );
    let run = project.test(&["--engine", "criu", "--jobs", "1"]).exits(1);
    let expected = [
        ("crashes the app", "failed"),
        ("after the crash", "blocked"),
        ("kills itself", "failed"),
        ("goes on", "passed"),
    ];
    assert_eq!(run.statuses(), expected);
    assert_eq!(run.message("crashes the app"), r#"service "app" exited with code 3"#);
    assert_eq!(run.test("crashes the app")["logs"][0]["lines"][0], "panic: bad order");
    assert_eq!(run.message("kills itself"), "the test's process was killed by SIGKILL");
}

#[test]
fn a_body_that_passes_does_not_hide_a_death() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "deaths", services: {
          app: { ...idle, init: true, command: "echo $$ > /pid; exec sleep infinity", readyCheck: { type: "exec", command: "test -s /pid" } },
        } });
        const stop = (ctx) => ctx.exec("app", "pid=$(cat /pid); kill $pid; sleep 600");
        env.test("stops the app", stop);
        env.test("stops it and throws", { fails: true }, async (ctx) => {
          await stop(ctx);
          throw new Error("no answer");
        });
        "#,
    );
    assert_snapshot!(project.test(&["--engine", "criu", "--jobs", "1"]).exits(1).screen());
}
