//! A fake with a handler, called by a service and by tests.

use serde_json::json;

use crate::project::Project;

#[test]
fn a_fakes_state_forks_and_its_errors_fail_the_test() {
    let project = Project::suite(
        r#"
        import { defineFake } from "forkspec";
        const mail = defineFake({
          name: "Mail",
          hostnames: ["api.mail.test"],
          state: () => ({ sent: new Set() }),
          async handler(request, state) {
            const to = await request.text();
            if (to === "nobody") throw new Error("no such mailbox");
            return Response.json({ count: state.sent.add(to).size, url: request.url });
          },
          helpers: ({ state }) => ({ sent: () => [...state.sent] }),
        });
        const app = `const server = require("http").createServer(async ({ url }, response) => {
          const answer = await fetch("https://api.mail.test/send", { method: "POST", body: url.slice(1) });
          response.end(await answer.text());
        });
        fetch("https://api.mail.test/", { method: "POST", body: "boot" }).then(() => server.listen(80))`;
        export const env = defineEnvironment({
          name: "mail",
          services: { app: { image: { type: "registry", reference: "forkspec/node" }, command: ["node", "-e", app], ports: [80] } },
          fakes: { mail },
          async setup(ctx) {
            await ctx.fetch("http://api.mail.test/", { method: "POST", body: "setup" });
            expect(ctx.fakes.mail.sent()).toEqual(["boot", "setup"]);
          },
        });
        const parent = env.test("parent", async (ctx) => {
          const response = await ctx.fetch("http://app/parent");
          expect(await response.json()).toEqual({ count: 3, url: "https://api.mail.test/send" });
        });
        for (const name of ["left", "right"]) env.test(name, { dependsOn: parent }, async (ctx) => {
          await ctx.fetch("http://app/" + name);
          expect(ctx.fakes.mail.sent()).toEqual(["boot", "setup", "parent", name]);
        });
        env.test("throws", { dependsOn: parent }, async (ctx) => { await ctx.fetch("http://app/nobody"); });"#,
    );
    let run = project.test(&[]).exits(1);
    let statuses =
        [("parent", "passed"), ("left", "passed"), ("right", "passed"), ("throws", "failed")];
    assert_eq!(run.statuses(), statuses, "{}", run.output());

    let call = |test: &str| {
        let events = run.test(test)["events"].as_array().unwrap();
        let event = events.iter().find(|event| event["kind"] == "fake").unwrap();
        json!([event["caller"], event["requestBody"]["text"], event["status"]])
    };
    assert_eq!(call("right"), json!(["app", "right", 200]));
    assert_eq!(call("throws"), json!(["app", "nobody", 500]));
    let stack = run.test("throws")["error"]["stack"].as_str().unwrap();
    assert!(stack.starts_with("at handler (forkspec/index.ts:9:"), "{stack}");
    assert!(run.output().contains("no such mailbox"));
}
