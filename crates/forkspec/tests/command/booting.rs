//! When a service counts as ready, and what waits for that.

use crate::stack::{bare, stack};

#[test]
fn services_start_side_by_side_but_after_their_dependencies() {
    let project = stack(
        r#"
        const volumes = [{ name: "shared", target: "/shared" }];
        const job = (command, dependsOn) => ({ image: debian, command, dependsOn, volumes, readyCheck: { type: "exit", timeoutSecs: 60 } });
        // Neither ends unless the other is running.
        const meet = (own, other) => job(`touch /shared/${own}; until [ -e /shared/${other} ]; do sleep 0.01; done; sleep 0.2; echo met >> /shared/order`);
        export const env = defineEnvironment({ name: "order", services: {
          last: job("sleep 0.2; echo last >> /shared/order", ["middle"]),
          middle: job("echo middle >> /shared/order", ["left", "right"]),
          left: meet("left", "right"),
          right: meet("right", "left"),
          reader: { ...idle, volumes },
        } });
        for (const name of ["in the booted fork", "in a restored fork"]) {
          env.test(name, async (ctx) => expect(await sh(ctx, "reader", "cat /shared/order")).toBe("met\nmet\nmiddle\nlast"));
        }
        "#,
    );
    project.test(&["--engine", "criu"]).passes(2);
}

/// Each service leaves a mark just before it becomes ready, and its `setup` looks for the mark.
#[test]
fn every_check_waits_for_its_own_condition() {
    let project = stack(
        r#"
        const mark = `require("fs").writeFileSync("/ready", "")`;
        const listen = (port) => `require("net").createServer((peer) => peer.on("error", () => {})).listen(${port})`;
        const later = (code) => `setInterval(() => {}, 1e6); setTimeout(() => { ${mark}; ${code} }, 400);`;
        const checked = [];
        const setup = async (ctx) => { await sh(ctx, ctx.service, "test -e /ready"); checked.push(ctx.service); };
        const services = {
          http: { readyCheck: { type: "http", port: 80, path: "/health?deep=1" }, ...node(`let tries = 0;
            require("http").createServer((request, response) => {
              const fits = request.url === "/health?deep=1" && request.headers.host === "localhost";
              const status = fits ? [503, 404, 400][tries++] ?? 302 : 500;
              if (status === 302) ${mark};
              response.writeHead(status, { location: "/broken" }).end();
            }).listen(80)`) },
          tcp: { readyCheck: { type: "tcp", port: 81 }, ...node(`${listen(80)}; ${later(listen(81))}`) },
          ports: { ports: [80, 81], ...node(`${listen(80)}; ${later(listen(81))}`) },
          exec: { image: debian, command: "sleep 0.4; touch /ready; exec sleep infinity", env: { FILE: "/ready" },
            readyCheck: { type: "exec", command: "test -e $FILE" } },
          log: { image: debian, command: "echo not up; sleep 0.4; touch /ready; printf 'Up on '; sleep 0.1; echo 80 >&2; exec sleep infinity",
            readyCheck: { type: "log", pattern: /^up on \d+$/i } },
          exit: { image: debian, command: "sleep 0.4; touch /ready", readyCheck: { type: "exit" } },
          // As a database that initialises: its check passes before it opens TCP.
          socket: { ports: [5432], readyCheck: { type: "exec", command: "test -S /socket" },
            ...node(`${listen('"/socket"')}; ${later(listen(5432))}`) },
        };
        for (const service of Object.values(services)) service.setup = setup;
        export const env = defineEnvironment({ name: "checks", services: { ...services,
          started: { image: debian, command: ["sleep", "infinity"] },
        } });
        env.test("all were checked", async (ctx) => {
          expectRaw("services", checked.sort()).toEqual(Object.keys(services).sort());
          expect(await sh(ctx, "started", "cat /proc/[0-9]*/comm; true")).toContain("sleep");
        });
        "#,
    );
    project.test(&[]).passes(1);
}

#[test]
fn port_and_http_checks_need_no_shell() {
    let project = stack(
        r#"
        const server = node(`for (const shell of ["sh", "dash", "bash"]) require("fs").rmSync("/bin/" + shell);
          require("http").createServer((_, response) => response.end("up")).listen(80)`);
        export const env = defineEnvironment({ name: "no shell", services: {
          port: { ...server, ports: [80] },
          http: { ...server, readyCheck: { type: "http", port: 80 } },
        } });
        env.test("both answer", async (ctx) => {
          for (const name of ["port", "http"]) {
            expect(await (await ctx.fetch(`http://${name}/`)).text()).toBe("up");
            await expect(ctx.exec(name, "true")).rejects.toThrow("/bin/sh");
          }
        });
        "#,
    );
    project.test(&[]).passes(1);
}

#[test]
fn the_suite_has_loaded_before_the_first_snapshot() {
    let project = bare(
        "await new Promise((resolve) => setTimeout(resolve, 1000));
        const loadedAt = String(Date.now());
        for (const name of ['booted', 'restored']) env.test(name, (ctx) => ctx.step(loadedAt, () => {}));",
    );
    let run = project.test(&["--engine", "criu", "--jobs", "1"]).passes(2);
    let loaded_at = |name| run.test(name)["events"][0]["label"].as_str().unwrap();
    assert_eq!(loaded_at("booted"), loaded_at("restored"));
}
