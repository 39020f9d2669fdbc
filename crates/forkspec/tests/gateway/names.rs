use std::net::TcpListener;

use serde_json::json;

use crate::project::Project;

#[test]
fn each_kind_of_name_leads_to_its_owner_and_no_other_leads_anywhere() {
    let host = TcpListener::bind("127.0.0.1:0").unwrap();
    host.set_nonblocking(true).unwrap();
    let project = Project::suite(
        r#"
        import { dnsName, proxy } from "forkspec";
        const server = (name, more) => ({
          image: { type: "registry", reference: "forkspec/node" },
          command: ["node", "-e", `require("http").createServer((q, r) => r.end(["${name}", q.headers.host, q.url].join(" "))).listen(3000)`],
          ports: [3000],
          ...more,
        });
        export const env = defineEnvironment({
          name: "names",
          services: {
            web: server("web", { tls: [{ hostname: "*.shop.test", port: 3000 }, { hostname: "closed.test", port: 9 }] }),
            api: server("api", { hostnames: ["api.internal", "*.pods.internal"], tls: [{ hostname: "Admin.shop.test", port: 3000 }] }),
          },
          routes: [
            dnsName("www.internal", "web"),
            proxy("*.shop.test", { service: "api", port: 3000, path: "/v1", stripPath: true }),
            proxy("*.shop.test", { service: "api", port: 3000, path: "/v2/" }),
          ],
        });
        env.test("known", async (ctx) => {
          const answers = {
            "https://a.b.shop.test/x?y": "web a.b.shop.test /x?y",
            "https://admin.shop.test/": "api admin.shop.test /",
            "https://a.shop.test/v1/items?q=1": "api a.shop.test /items?q=1",
            "https://a.shop.test/v1": "api a.shop.test /",
            "https://a.shop.test/v10": "web a.shop.test /v10",
            "https://a.shop.test/v2/x": "api a.shop.test /v2/x",
            "http://api.internal:3000/": "api api.internal:3000 /",
            "http://one.pods.internal:3000/": "api one.pods.internal:3000 /",
            "http://www.internal:3000/": "web www.internal:3000 /",
          };
          for (const [url, answer] of Object.entries(answers)) expect(await (await ctx.fetch(url)).text(), url).toBe(answer);
          const closed = await ctx.fetch("https://closed.test/");
          expect(closed.status).toBe(502);
          expect(await closed.text()).toContain(`closed.test leads to "web" on port 9`);
        });
        env.test("unknown", async (ctx) => {
          const script = `fetch("https://shop.test/").catch((error) => console.log(error.cause.code))`;
          expect((await ctx.exec("api", ["node", "-e", script])).stdout).toBe("ENOTFOUND\n");
        });
        env.test("the host", async (ctx) => {
          await expect(ctx.fetch(`http://127.0.0.1:${process.env.PORT}/`)).rejects.toThrow();
          // The gateway goes where its table says, not where a request does.
          const asked = await ctx.fetch("http://a.shop.test/", { headers: { host: `127.0.0.1:${process.env.PORT}` } });
          expect(asked.status).toBe(404);
          for (const service of ["web", "api"]) {
            expect((await ctx.exec(service, `exec bash -c "echo >/dev/tcp/127.0.0.1/${process.env.PORT}"`)).stderr).toContain("refused");
            expect((await ctx.exec(service, "tail -n +2 /proc/net/route | cut -f 2")).stdout).toBe("000012AC\n");
          }
        });
        "#,
    );
    let run =
        project.test(&["--env", &format!("PORT={}", host.local_addr().unwrap().port())]).passes(3);
    assert_eq!(run.test("known")["unknownHosts"], json!([]));
    assert_eq!(
        run.test("unknown")["unknownHosts"],
        json!([{ "service": "api", "hostname": "shop.test" }])
    );
    assert!(run.stdout.contains("service \"api\" looked up shop.test, which nothing answers to\nhelp: fake it with defineFake"));
    assert_eq!(host.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn mistakes_in_names_are_refused_with_their_place() {
    let project = Project::empty();
    let refusal = |fields: &str| {
        let source = format!(
            r#"import {{ defineEnvironment, defineFake, dnsName, proxy }} from "forkspec";
const service = (more) => ({{ image: {{ type: "registry", reference: "forkspec/debian" }}, ...more }});
const fake = (...hostnames) => defineFake({{ name: "f", hostnames, handler: () => new Response() }});
export const env = defineEnvironment({{ name: "e",
{fields} }});
export default env.project();"#
        );
        project.write("forkspec/index.ts", &source);
        let error = project.run(&["list"]).exits(2).stderr;
        error[error.find("x ").unwrap()..].to_owned()
    };
    let refusals = [
        "services: { a: service({ tls: [{ hostname: 'x.test', port: 1 }] }) },\nfakes: { pay: fake('X.test') }",
        "services: {\na: service(),\nb: service({ hostnames: ['a'] }) }",
        "services: { a: service({ tls: [{ hostname: 'https://x.test/', port: 1 }] }) }",
        "services: { app: service() },\nroutes: [proxy('x.test', { service: 'ap', port: 1 })]",
    ];
    insta::assert_snapshot!(refusals.map(refusal).join("\n"));
}
