//! `clock.start`, through stored states and services that are kept from an earlier boot.

use std::time::Duration;

use crate::project::Project;

fn suite(start: &str, word: &str) -> String {
    format!(
        r#"
        import {{ defineEnvironment, expect, expectRaw }} from "forkspec";
        import {{ postgres }} from "forkspec/components";
        export const env = defineEnvironment({{
          name: "start",
          clock: {{ start: "{start}" }},
          services: {{
            db: postgres(),
            app: {{ image: {{ type: "registry", reference: "forkspec/node" }}, command: "echo {word} >/tmp/born; exec sleep infinity", dependsOn: ["db"] }},
          }},
        }});
        const parent = env.test("parent", async (ctx) => {{
          await ctx.clock.advance("1d");
          await ctx.exec("app", "touch /tmp/parent");
        }});
        for (const name of ["a", "b"]) env.test(name, {{ dependsOn: parent }}, async (ctx) => {{
          const times = [Date.now(), Number((await ctx.exec("app", "date +%s%3N")).stdout)];
          times.push(Number((await ctx.svc.db.sql`select floor(extract(epoch from now()) * 1000) as ms`)[0].ms), Date.now());
          expectRaw("the order", times).toEqual(times.toSorted((a, b) => a - b));
          const day = (later) => new Date(Date.parse("{start}") + later * 86400_000).toISOString().slice(0, 10);
          expect((await ctx.exec("app", "date -r /tmp/born +%F; date -r /tmp/parent +%F")).stdout).toBe(`${{day(0)}}\n${{day(1)}}\n`);
          expect((await ctx.exec("app", "find /usr/local /etc -type f -newer /tmp/born")).stdout).toBe("");
          expect((await ctx.svc.db.sql`select pg_postmaster_start_time()::date::text as day`)[0].day).toBe(day(0));
        }});
        export default env.project();"#
    )
}

#[test]
fn a_stored_state_goes_on_from_its_own_time() {
    let project = Project::empty().file("forkspec/index.ts", &suite("2001-02-03T09:00:00Z", "one"));
    let time = || {
        let run = project.run(&["eval", "--after", "parent", "Date.now()"]).exits(0);
        Duration::from_millis(run.stdout.trim().parse().unwrap())
    };
    project.test(&[]).passes(3);
    // The clock goes on while a command runs, however long that takes, but not in this pause.
    let (next_day, first) = (Duration::from_secs(981_277_200), time());
    std::thread::sleep(Duration::from_secs(5));
    let (asked, second) = (std::time::Instant::now(), time());
    assert!((next_day..first + asked.elapsed()).contains(&second), "{first:?} and {second:?}");

    project.write("forkspec/index.ts", &suite("2001-02-03T09:00:00Z", "two"));
    assert!(project.test(&[]).passes(3).output().contains("kept from an earlier boot: db"));
    project.write("forkspec/index.ts", &suite("2051-02-03T09:00:00Z", "two"));
    assert!(!project.test(&[]).passes(3).output().contains("kept from an earlier boot"));
}
