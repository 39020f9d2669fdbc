//! What a service is given, and what a test can do with it.

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::stack::stack;

#[test]
fn each_has_its_own_root_name_and_address() {
    let project = stack(
        r#"
        const server = { ports: [80], ...node(`require("http").createServer((request, response) =>
          response.end(require("os").hostname() + " " + request.socket.localAddress)).listen(80, "0.0.0.0")`) };
        export const env = defineEnvironment({ name: "hosts", services: { one: server, two: server, plain: idle } });
        const ask = async (ctx, name) => (await (await ctx.fetch(`http://${name}/`)).text()).unwrap().split(" ");

        env.test("two share a port", async (ctx) => {
          const [one, two] = [await ask(ctx, "one"), await ask(ctx, "two")];
          expectRaw("names", [one[0], two[0]]).toEqual(["one", "two"]);
          expectRaw("addresses", one[1]).not.toBe(two[1]);
          const call = `fetch("http://two/").then((response) => response.text()).then(console.log)`;
          expect(await sh(ctx, "one", ["node", "-e", call])).toBe(two.join(" "));
          expect(await sh(ctx, "plain", "echo $HOSTNAME; cat /etc/hostname")).toBe("plain\nplain");
        });
        env.test("roots and processes are apart", async (ctx) => {
          await sh(ctx, "one", "touch /mark /tmp/mark /dev/shm/mark");
          await sh(ctx, "two", "test ! -e /mark -a ! -e /tmp/mark -a ! -e /dev/shm/mark");
          expect(await sh(ctx, "plain", "cat /proc/[0-9]*/comm; true")).toContain("sleep");
          expect(await sh(ctx, "one", "cat /proc/[0-9]*/comm; true")).not.toContain("sleep");
          await sh(ctx, "plain", "test ! -e /project -a ! -e /usr/bin/node");
        });
        env.test("the resolver knows the services and no other name", async (ctx) => {
          // These calls skip /etc/hosts. A resolver that stayed silent would give ETIMEOUT.
          const script = `const dns = require("dns").promises, code = (error) => error.code;
            Promise.all([dns.resolve4("two"), dns.resolve4("TWO"), dns.resolve6("two").catch(code),
              dns.resolve4("nowhere.test").catch(code), dns.lookup("nowhere").catch(code)])
              .then((answers) => console.log(JSON.stringify(answers)))`;
          const answers = (await sh(ctx, "one", ["node", "-e", script])).transform("json", JSON.parse);
          const [, address] = await ask(ctx, "two");
          expect(answers).toEqual([[address], [address], "ENODATA", "ENOTFOUND", "ENOTFOUND"]);
        });
        "#,
    );
    project.test(&[]).passes(3);
}

#[test]
fn a_fork_has_no_route_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let project = stack(
        r#"
        import { readFileSync } from "node:fs";
        export const env = defineEnvironment({ name: "closed", services: { app: idle } });
        const port = process.env.PORT;
        for (const name of ["in the booted fork", "in a restored fork"]) {
          env.test(name, { timeout: 30_000 }, async (ctx) => {
            await expect(ctx.fetch(`http://127.0.0.1:${port}/`)).rejects.toThrow();
            const attempt = await ctx.exec("app", ["bash", "-c", `echo > /dev/tcp/127.0.0.1/${port}`]);
            expect(attempt.stderr).toContain("Connection refused");
            for (const table of [`${await sh(ctx, "app", "cat /proc/net/route")}`, readFileSync("/proc/net/route", "utf8")]) {
              const routes = table.trim().split("\n").slice(1).map((line) => line.split("\t"));
              expectRaw("interface and gateway", routes.map((route) => [route[0], route[2]])).toEqual([["eth0", "00000000"]]);
              expectRaw("destination", routes[0][1]).not.toBe("00000000");
            }
          });
        }
        "#,
    );
    let port = format!("PORT={}", listener.local_addr().unwrap().port());
    project.test(&["--engine", "criu", "--env", &port]).passes(2);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn exec_logs_and_read_file() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "ops", services: {
          app: { image: debian, command: "echo out; echo err >&2; echo up; exec sleep infinity",
            env: { A: "service", B: "service" }, user: "nobody", workdir: "/usr",
            readyCheck: { type: "log", pattern: /^up$/ } },
        } });
        env.test("exec", async (ctx) => {
          const facts = "echo $A $B $(id -u) $PWD";
          expect(await sh(ctx, "app", facts)).toBe("service service 65534 /usr");
          expect(await sh(ctx, "app", facts, { env: { B: "own" }, user: "root", workdir: "/etc" })).toBe("service own 0 /etc");
          expect(await ctx.exec("app", "cat; echo no >&2; exit 7", { stdin: "é\n" })).toEqual({ stdout: "é\n", stderr: "no\n", exitCode: 7 });
          expect(await sh(ctx, "app", ["echo", "$A", "a  b"])).toBe("$A a  b");
          expect((await ctx.exec("app", "kill -9 $$")).exitCode).toBe(137);
          expect(await sh(ctx, "app", "wc -c", { stdin: "x".repeat(3e6) })).toBe("3000000");
          expect((await ctx.exec("app", "head -c 3000000 /dev/zero | tr '\\0' x")).stdout).toHaveLength(3e6);
          await sh(ctx, "app", "sleep 1000 &");
        });
        env.test("exec that can't be done", async (ctx) => {
          await expect(ctx.exec("app", "true", { workdir: "/nowhere" })).rejects.toThrow("/nowhere");
          await expect(ctx.exec("app", "sleep 1000", { timeout: 50 })).rejects.toThrow("timed out after 50 ms");
          await expect(ctx.exec("app", ["missing"])).rejects.toThrow("missing");
          await expect(ctx.exec("app", "true", { user: "ghost" })).rejects.toThrow("ghost");
        });
        env.test("logs and readFile", async (ctx) => {
          await sh(ctx, "app", "echo not the service");
          expect(await ctx.logs("app")).toBe("out\nerr\nup\n");
          expect(await ctx.readFile("data/note.txt")).toBe("a note");
        });
        "#,
    );
    project.file("data/note.txt", "a note").test(&[]).passes(3);
}

#[test]
fn setups_run_in_order_and_helpers_reach_their_service() {
    let project = stack(
        r#"
        const order = [];
        export const env = defineEnvironment({
          name: "setups",
          services: {
            app: { ...idle, dependsOn: ["db"],
              async setup(ctx) {
                const [row] = await ctx.svc.db.sql`select name from people`;
                await sh(ctx, ctx.service, `echo ${row.name} > /name`);
                order.push("app");
              },
              helpers: (ctx) => ({ name: () => sh(ctx, ctx.service, "cat /name") }) },
            db: postgres({ migrations: "migrations", setup: () => void order.push("db") }),
          },
          setup: () => void order.push("environment"),
        });
        for (const name of ["in the booted fork", "in a restored fork"]) {
          env.test(name, async (ctx) => {
            expectRaw("setups", order).toEqual(["db", "app", "environment"]);
            expect(await ctx.svc.app.name()).toBe("Ada");
          });
        }
        "#,
    );
    project
        .file("migrations/1.sql", "create table people (name text);")
        .file("migrations/2.sql", "insert into people values ('Ada');")
        .test(&["--engine", "criu"])
        .passes(2);
}

#[test]
fn logs_are_whole_in_every_fork_or_fail() {
    let project = stack(
        r#"
        export const env = defineEnvironment({ name: "chatty", services: { app: { image: debian,
          command: "mkfifo /go /done; echo FATAL; while read size < /go; do yes 0123456789abcde | head -c $size; : > /done; done",
          readyCheck: { type: "log", pattern: "FATAL" } } } });
        const write = (ctx, size) => sh(ctx, "app", `echo ${size} > /go; cat /done`);
        const parent = env.test("writes", (ctx) => write(ctx, "9M"));
        for (const name of ["live", "restored"]) env.test(name, { dependsOn: parent }, async (ctx) => {
          const logs = await ctx.logs("app");
          expect(logs.transform("ends", (text) => [text.slice(0, 6), text.length])).toEqual(["FATAL\n", 6 + 9 * 2 ** 20]);
        });
        env.test("too much", async (ctx) => {
          await write(ctx, "129M");
          await expect(ctx.logs("app")).rejects.toThrow("no longer whole");
        });
        "#,
    );
    project.test(&["--engine", "criu"]).passes(4);
}
