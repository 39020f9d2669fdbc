use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::compose;

#[test]
fn published_ports_answer_at_localhost_and_fork() {
    let project = compose(
        r#"
        services:
          app:
            <<: *node
            container_name: insecure.test
            ports: ["8080:3000", "80:3000", "443:7000", "127.0.0.1:7100-7101:6999-7000", "192.0.2.9:8090:3000", "3000"]"#,
        r#"fakes: { pay: defineFake({ name: "pay", hostnames: ["pay.test"], handler: () => new Response("paid") }) }"#,
        r#"
        import { once } from "node:events";
        import { connect } from "node:net";
        const echo = async (socket, word) => String((await once(socket.on("error", () => {}), "data", socket.write(word) && undefined))[0]);
        const fate = (host, port) => new Promise((resolve) => {
          let how = "refused";
          connect(port, host).on("connect", () => (how = "closed")).on("error", (e) => e.code === "ECONNRESET" && (how = "closed")).on("close", () => resolve(how)).resume();
        });
        const first = env.test("answers", async (ctx) => {
          for (const host of ["localhost:8080", "127.0.0.1:8080", "[::1]:8080", "a.b.localhost:8080", "localhost", "192.0.2.9:8090"]) {
            expect(await text(ctx, `http://${host}/`), host).toBe("app");
          }
          expect(await text(ctx, "http://pay.test/")).toBe("paid");
          expect(await text(ctx, "https://pay.test/")).toBe("paid");
          const fates = [["127.0.0.1", 7100], ["::1", 7101], ["127.0.0.1", 8090], ["127.0.0.1", 3000]].map((at) => fate(...at));
          expectRaw("fates", await Promise.all(fates)).toEqual(["closed", "refused", "refused", "refused"]);
          const sockets = [connect(443, "::1"), connect(7101, "127.0.0.1")];
          for (const socket of sockets) expectRaw("echo", await echo(socket, "one")).toBe("one");
          return sockets;
        });
        twice("keeps its connections", first, async (ctx) => {
          for (const socket of ctx.parent) expectRaw("echo", await echo(socket, "two")).toBe("two");
          await ctx.stopService("app");
          expectRaw("stopped", await fate("127.0.0.1", 8080)).toBe("refused");
          await ctx.restartService("app");
          expect(await text(ctx, "http://localhost:8080/")).toBe("app");
        });

        const state = `navigator.serviceWorker ? navigator.serviceWorker.register("/worker.js").then(() => typeof crypto.randomUUID()) : "missing"`;
        const opened = env.test("pages", async (ctx) => {
          const page = await ctx.browser();
          await page.goto("http://app:3000/page");
          await expect(page.locator('#o')).toHaveText("app");
        });
        twice("secure contexts", opened, async (ctx) => {
          const page = await ctx.browser();
          const origins = { "app:3000": "string", "localhost:8080": "string", "a.localhost": "string", "insecure.test:3000": "missing" };
          for (const [host, expected] of Object.entries(origins)) {
            await page.goto(`http://${host}/page`);
            expect(await page.evaluate("the APIs", state), host).toBe(expected);
            const cookies = await page.evaluate("the cookies", `fetch("/cookies").then((r) => r.text())`);
            expect(cookies, host).toBe(host.includes("insecure") ? "plain=1" : "plain=1; secure=1");
          }
        });
        "#,
    );
    project.test(&["--engine", "criu"]).passes(6);
}

#[test]
fn up_keeps_a_published_ports_number() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let file = format!("services: {{ app: {{ <<: *node, ports: [\"{port}:3000\"] }} }}");
    let project = compose(&file, "", "");
    let up = project.run(&["up", "--detach", "--json"]).exits(0);
    let mut answer = String::new();
    let asked = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut answer)
    });
    project.run(&["down"]).exits(0);
    assert!(asked.is_ok() && answer.ends_with("\r\n\r\napp"), "{asked:?} {answer}");
    let ports = &serde_json::from_str::<Value>(&up.stdout).unwrap()["ports"];
    assert_eq!((ports.as_array().unwrap().len(), &ports[0]["port"]), (1, &3000.into()));
}
