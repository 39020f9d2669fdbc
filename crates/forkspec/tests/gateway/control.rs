use crate::project::Project;

#[test]
fn services_and_cuts_belong_to_one_path_of_the_tree() {
    let project = Project::suite(
        r#"
        import { defineFake } from "forkspec";
        const image = { type: "registry", reference: "forkspec/node" };
        const counter = (more) => ({
          image,
          command: `echo x >> /starts; node -e 'let n = 0; require("http").createServer((_, r) => r.end(String(++n))).listen(80, () => console.log("up"))'`,
          readyCheck: { type: "log", pattern: "up" },
          volumes: [{ name: "shared", target: "/shared" }],
          ...more,
        });
        export const env = defineEnvironment({
          name: "control",
          services: { a: counter(), b: counter({ tls: [{ hostname: "b.test", port: 80 }] }), db: postgres() },
          fakes: { pay: defineFake({ name: "pay", hostnames: ["pay.test"], handler: () => new Response("paid") }) },
        });
        const count = async (ctx, url) => (await ctx.fetch(url)).text();
        async function reaches(ctx, from, urls) {
          // What should get through has time to; what shouldn't is given up on soon.
          const script = `Promise.all(${JSON.stringify(Object.entries(urls))}.map(([url, should]) =>
            fetch(url, { signal: AbortSignal.timeout(should ? 30000 : 2000) }).then((response) => response.ok, () => false),
          )).then((all) => (console.log(all.join()), process.exit()))`;
          expect((await ctx.exec(from, ["node", "-e", script])).stdout).toBe(`${Object.values(urls).join()}\n`);
        }
        const twice = (name, parent, body) => [1, 2].map((n) => env.test(`${name} ${n}`, { dependsOn: parent }, body));

        const started = env.test("starts", async (ctx) => {
          const late = await ctx.startService("late", counter({
            tls: [{ hostname: "late.test", port: 80 }],
            setup: (ctx) => ctx.exec(ctx.service, "echo set up > /shared/note"),
            helpers: (ctx) => ({ count: () => count(ctx, "https://late.test/") }),
          }));
          expect(await late.count()).toBe("1");
          expect((await ctx.exec("a", "cat /shared/note")).stdout).toBe("set up\n");
          return late;
        });
        twice("inherits the new service", started, async (ctx) => {
          expect(await ctx.parent.count()).toBe("2");
          await reaches(ctx, "a", { "http://late/": true });
          await reaches(ctx, "late", { "https://pay.test/": true, "http://b/": true });
        });

        const stopped = env.test("stops", async (ctx) => {
          expectRaw("another path's service", () => ctx.logs("late")).toThrow(`no service "late"`);
          expect(await count(ctx, "http://b/")).toBe("1");
          await ctx.svc.db.sql`create table kept as select 7 as n`;
          await Promise.all([ctx.stopService("b"), ctx.stopService("db")]);
          await expect(ctx.fetch("http://b/")).rejects.toThrow();
          expect((await ctx.fetch("https://b.test/")).status).toBe(502);
          expect(await ctx.logs("db")).toContain("database system is shut down");
        });
        twice("restarts", stopped, async (ctx) => {
          await Promise.all([ctx.restartService("b"), ctx.restartService("db")]);
          expect(await count(ctx, "http://b/")).toBe("1");
          expect((await ctx.exec("b", "cat /starts")).stdout).toBe("x\nx\n");
          expect((await ctx.svc.db.sql`select n from kept`)[0].n).toBe(7);
        });

        const cut = env.test("cuts", async (ctx) => {
          await ctx.network.cut("a", "b");
          await ctx.network.cut("pay", "a");
        });
        twice("inherits the cut", cut, async (ctx) => {
          await reaches(ctx, "a", { "http://b/": false, "https://b.test/": false, "https://pay.test/": false });
          await reaches(ctx, "b", { "http://a/": false, "https://pay.test/": true });
          expect(await count(ctx, "http://b/")).toBe("1");
          await ctx.network.heal("b", "a");
          await reaches(ctx, "a", { "http://b/": true, "https://b.test/": true, "https://pay.test/": false });
          await ctx.network.heal();
          await reaches(ctx, "a", { "https://pay.test/": true });
        });
        env.test("has no cut", (ctx) => reaches(ctx, "a", { "http://b/": true, "https://pay.test/": true }));
        "#,
    );
    let run = project.test(&["--engine", "criu"]).passes(10);
    assert_eq!(run.test("cuts")["events"][0]["action"], "cut");
}

#[test]
fn a_service_that_a_test_cannot_start_or_that_has_died_fails_it() {
    let project = Project::suite(
        r#"
        const debian = (command, more) => ({ image: { type: "registry", reference: "forkspec/debian" }, command, ...more });
        export const env = defineEnvironment({ name: "faults", services: { app: debian("exec sleep infinity") } });
        env.test("dies", (ctx) => ctx.startService("bad", debian("echo no licence; exit 3", { ports: [80] })));
        env.test("clashes", (ctx) => ctx.startService("twin", debian("true", { hostnames: ["app"] })));
        env.test("crashes after its answer", async (ctx) => {
          const script = `require("http").createServer((_, r) => r.end("fine", () => { throw 1 })).listen(80)`;
          const image = { type: "registry", reference: "forkspec/node" };
          await ctx.startService("node", { image, command: ["node", "-e", script], ports: [80] });
          await ctx.fetch("http://node/");
        });
        env.test("tries again", async (ctx) => {
          const files = (source, user) => debian("exec sleep infinity", { user, volumes: [{ source, target: "/file" }] });
          await expect(ctx.startService("first", files("a", "nobody-here"))).rejects.toThrow("no user");
          await ctx.startService("second", files("b", "root"));
          expect((await ctx.exec("second", "cat /file")).stdout).toBe("b");
        });
        env.test("hides a death", async (ctx) => {
          await ctx.startService("mortal", debian("exec sleep infinity", { init: true }));
          await ctx.exec("mortal", "kill 1; sleep 600");
          await ctx.restartService("mortal");
        });
        "#,
    )
    .file("a", "a")
    .file("b", "b");
    let run = project.test(&[]).exits(1);
    assert_eq!(run.test("tries again")["status"], "passed", "{}", run.output());
    let message = |name| run.test(name)["error"]["message"].as_str().unwrap();
    assert!(message("dies").starts_with("service \"bad\" exited with code 3"), "{}", run.output());
    assert!(message("crashes after its answer").starts_with("service \"node\" exited"));
    assert!(message("dies").contains("no licence"));
    assert!(message("clashes").contains("the hostname app has two owners"), "{}", run.output());
    assert!(
        message("hides a death").starts_with("service \"mortal\" exited with code 143"),
        "{}",
        run.output()
    );
}
