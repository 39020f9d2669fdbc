//! What a suite's own code sees of a move: its `Date`, its timers, its fakes and its pages.

use std::path::Path;
use std::process::Command;

use crate::project::Project;

const COMPOSE: &str = "services:\n  web:\n    image: forkspec/node\n    command: sleep infinity\n";

const SUITE: &str = r#"
    import { defineFake } from "forkspec";
    import { fromCompose } from "forkspec/components";
    const HOUR = 3600_000;
    const tokens = defineFake({
      name: "Tokens",
      hostnames: ["tokens.example"],
      state: () => ({ valid: false }),
      handler(request, state) {
        if (request.method === "POST") {
          state.valid = true;
          setTimeout(() => { state.valid = false; }, 2 * HOUR);
        }
        return Response.json({ valid: state.valid, now: new Date() });
      },
    });
    export const env = defineEnvironment({
      name: "suite",
      clock: { start: "2020-01-15T09:00:00Z" },
      services: { ...fromCompose("compose.yaml"), db: postgres() },
      fakes: { tokens },
      setup: (ctx) => ctx.clock.advance("1d"),
    });
    const token = async (ctx, method) => (await ctx.fetch("https://tokens.example", { method })).json();

    const parent = env.test("an hour", async (ctx) => {
      expectRaw("now", ctx.clock.now().toISOString()).toMatch(/^2020-01-16T09/);
      await token(ctx, "POST");
      await ctx.clock.advance("1h");
      expect((await token(ctx)).valid).toBe(true);
    });
    env.test("a fake's timer fires", { dependsOn: parent, timeout: 60_000 }, async (ctx) => {
      const before = performance.now();
      await ctx.clock.advance("1h");
      expect(await token(ctx)).toEqual({ valid: false, now: expect.stringMatching(/^2020-01-16T11/) });
      expectRaw("real time", performance.now() - before).toBeLessThan(60_000);
    });
    env.test("but not on a set", { dependsOn: parent }, async (ctx) => {
      const [{ later }] = await ctx.svc.db.sql`select now() + interval '10 years' as later`;
      await ctx.clock.set(later);
      expect(await token(ctx)).toEqual({ valid: true, now: expect.stringMatching(/^2030-01-16T10/) });
      expect((await ctx.exec("web", "date -u +%F")).stdout).toBe("2030-01-16\n");
    });
    env.test("a connection that was closed as idle is replaced", { dependsOn: parent }, async (ctx) => {
      await ctx.svc.db.sql`set idle_session_timeout = '10min'`;
      await ctx.clock.advance("1h");
      expect(await ctx.svc.db.sql`select 1 as one`).toEqual([{ one: 1 }]);
    });
    env.test("a wait of the browser's outlasts a move", { dependsOn: parent }, async (ctx) => {
      const page = await ctx.browser();
      await page.setContent(`<script>setTimeout(() => document.write("<h1>late</h1>"), ${3 * HOUR})</script>`);
      const moves = async () => { for (const step of ["2h", "2h"]) await ctx.clock.advance(step); };
      await Promise.all([page.getByRole("heading").waitFor({ timeout: 60_000 }), moves()]);
    });"#;

#[test]
fn the_suites_timers_follow_and_its_time_limits_do_not() {
    let project = Project::suite(SUITE).file("compose.yaml", COMPOSE);
    let run = project.test(&[]).passes(5);
    let events = run.test("a fake's timer fires")["events"].as_array().unwrap();
    let hour = |field: &str| &events[0][field].as_str().unwrap()[..13];
    assert_eq!([hour("from"), hour("to")], ["2020-01-16T10", "2020-01-16T11"]);

    let code = "const slept = Bun.sleep(9e7); await ctx.clock.advance('2d'); await slept; \
        ctx.clock.now().toISOString().slice(0, 13)";
    assert_eq!(project.run(&["eval", code]).exits(0).stdout.trim(), "2020-01-18T09");
}

#[test]
fn a_start_that_is_not_fixed_is_refused() {
    let suite = r#"export const env = defineEnvironment({
          name: "now", clock: { start: new Date() },
          services: { web: { image: { type: "registry", reference: "forkspec/node" }, command: "sleep infinity" } },
        });
        env.test("never", () => {});"#;
    let output = Project::suite(suite).test(&[]).exits(2).output();
    for words in [r#""clock.start" is different each time"#, "index.ts:2:", "write a fixed time"] {
        assert!(output.contains(words), "{output}");
    }
}

#[test]
fn the_miniflux_examples_job_runs_and_its_session_expires() {
    let project = Project::empty();
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/miniflux");
    let parts = ["Dockerfile", "feeds", "forkspec"].map(|part| example.join(part));
    let copied = Command::new("cp").arg("-r").args(parts).arg(project.path()).status();
    assert!(copied.unwrap().success());
    let run = project.test(&["--filter", "clock"]).exits(0);
    for name in ["the scheduler refreshes a feed by itself", "a session lasts for 30 days"] {
        assert_eq!(run.test(name)["status"], "passed");
    }
}
