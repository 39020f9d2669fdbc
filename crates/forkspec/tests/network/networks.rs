use serde_json::json;

use crate::compose;

#[test]
fn services_reach_only_those_that_share_a_network() {
    let project = compose(
        r#"
        services:
          proxy:
            <<: *node
            networks: [front]
            mac_address: 02:42:00:00:00:07
            extra_hosts: ["host.docker.internal:host-gateway", "pinned=192.0.2.7", "pay.test:192.0.2.8"]
            dns: 8.8.8.8
            dns_search: corp.test
            dns_opt: [no-tld-query-is-not-an-option]
          app:
            <<: *node
            networks: { front: { aliases: [site, app.corp.test, short.corp.test] }, back: { aliases: [store] } }
            links: ["db:database"]
          db:
            <<: *node
            networks: { back: { ipv4_address: 172.18.5.9, aliases: [store] } }
            ports: ["5000:3000"]
          old: { <<: *node, network_mode: bridge, links: ["older:friend"] }
          older: { <<: *node, network_mode: bridge, ports: ["5001:3000"] }
        networks:
          front: { external: true, name: edge }
          back: { internal: true, ipam: { config: [{ subnet: 172.18.5.0/24 }] } }"#,
        r#"blockedHosts: ["*.telemetry.test", "app", "older", "database", "store", "site", "pay.test", "db.test"],
        routes: [(await import("forkspec")).proxy("db.test", { service: "db", port: 3000 })],
        fakes: { pay: defineFake({ name: "pay", hostnames: ["pay.test"], handler: () => new Response("paid") }) }"#,
        r#"
        const gone = "ENOTFOUND";
        const apart = (ctx) => from(ctx, "proxy", { "http://app:3000/": "app", "http://172.18.5.9:3000/": "EHOSTUNREACH", "http://172.19.0.4:3000/": "EHOSTUNREACH" });
        const first = env.test("names", async (ctx) => {
          await from(ctx, "proxy", {
            db: gone, database: gone, store: gone, "db.test": gone, "a.telemetry.test": gone,
            "http://site:3000/": "app", "http://app.edge:3000/": "app", "http://short:3000/": "app", pinned: "192.0.2.7", "https://pay.test/": "paid",
            "http://host.docker.internal:5001/": "older",
          });
          expect((await ctx.exec("proxy", "cat /sys/class/net/eth0/address")).stdout).toBe("02:42:00:00:00:07\n");
          expect((await ctx.exec("proxy", "cat /etc/resolv.conf")).stdout).toContain("options no-tld-query");
          await ctx.startService("late", { ...services.db, networks: ["edge"], publish: [] });
        });
        twice("routes", first, async (ctx) => {
          await ctx.network.cut("proxy", "db");
          await ctx.network.heal();
          await Promise.all([
            apart(ctx),
            from(ctx, "app", { database: "172.18.5.9", store: "172.18.5.2,172.18.5.9", "http://db:3000/caller": "172.18.5.2", "http://db.test/": "db", "http://late:3000/": "late" }),
            from(ctx, "db", { "http://app:3000/": "app", site: gone, "pay.test": gone, "http://172.18.5.1:5001/": "closed" }),
            from(ctx, "late", { "http://proxy:3000/": "proxy", "http://172.19.0.4:3000/": "EHOSTUNREACH" }),
            from(ctx, "old", { older: gone, "http://friend:3000/": "older", app: gone }),
          ]);
          // The gateway is no way round, even for one that knows its address.
          const ask = `require("http").get({ host: "forkspec-harness", headers: { host: "db.test" } }, (r) => console.log(r.statusCode)).on("error", (e) => console.log(e.code))`;
          expect((await ctx.exec("proxy", ["node", "-e", ask])).stdout).toBe("ECONNRESET\n");
          for (const name of ["proxy", "app", "db", "old", "late"]) expect(await text(ctx, `http://${name}:3000/`)).toBe(name);
          expect(await text(ctx, "http://172.18.5.9:3000/caller")).toBe("172.18.5.1");
          await expect(ctx.fetch("http://localhost:5000/")).rejects.toThrow();
          const fixed = { ...services.db, networks: { back: { address: "172.18.5.2" } } };
          await expect(ctx.startService("thief", fixed)).rejects.toThrow(`would take the address of "app"`);
        });
        "#,
    );
    let run = project.test(&["--engine", "criu"]).passes(3);
    let noted = json!([{ "service": "proxy", "hostname": "db", "apart": true }]);
    assert_eq!(run.test("names")["unknownHosts"], noted);
    assert_eq!(run.test("routes 2")["unknownHosts"], json!([]));
    assert!(
        run.stdout.contains("looked up db, which is on none of its networks"),
        "{}",
        run.stdout
    );
    assert_eq!(run.record["warnings"], json!([]));
}

#[test]
fn a_dns_server_in_the_fork_is_asked_for_other_names() {
    let project = compose(
        r#"
        services:
          app: { <<: *node, dns: [10.5.0.53], depends_on: [dns] }
          dns:
            image: forkspec/node
            command: node /dns.cjs
            volumes: ["./dns.cjs:/dns.cjs"]
            expose: [3000]
            networks: { default: { ipv4_address: 10.5.0.53 } }"#,
        "",
        r#"env.test("asks", (ctx) => from(ctx, "app", { "own.test": "192.0.2.1", dns: "10.5.0.53" }));"#,
    )
    .file(
        "dns.cjs",
        r#"const socket = require("dgram").createSocket({ type: "udp4", reuseAddr: true }, (query, { port, address }) => {
          const question = query.subarray(12, query.indexOf(0, 12) + 5), count = Number(question.at(-3) === 1);
          const answer = count ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, 192, 0, 2, 1] : [];
          socket.send(Buffer.from([query[0], query[1], 0x85, 0x80, 0, 1, 0, count, 0, 0, 0, 0, ...question, ...answer]), port, address);
        }).bind(53, () => require("net").createServer().listen(3000));"#,
    );
    let run = project.test(&["--engine", "replay"]).passes(1);
    assert_eq!(run.test("asks")["unknownHosts"], json!([]));
}

#[test]
fn replicas_share_a_name_and_each_has_its_own() {
    let project = compose(
        r#"
        name: shop
        services:
          web:
            <<: *node
            # One of them is slow to start.
            command: sh -c '[ $$HOSTNAME = web-2 ] && sleep 1; exec node /server.cjs'
            deploy: { replicas: 2 }
            ports: ["8080-8089:3000"]
          client:
            <<: *node
            command: sh -c 'node /server.cjs http://web-1:3000/ http://web-2:3000/; exec node /server.cjs'
            depends_on: [web]"#,
        r#"routes: [(await import("forkspec")).proxy("web.test", { service: "web", port: 3000 })]"#,
        r#"
        const both = async (ctx, ...urls) => (await Promise.all(urls.map((url) => fetch(url).then((r) => r.text())))).sort();
        const first = env.test("all", async (ctx) => {
          expect(await ctx.logs("client")).toContain(`{"http://web-1:3000/":"web-1","http://web-2:3000/":"web-2"}`);
          await from(ctx, "client", { web: "172.18.0.2,172.18.0.3", "http://shop-web-2:3000/": "web-2", "shop-client-1": "172.18.0.4", "client.shop_default": "172.18.0.4" });
          expect((await ctx.exec("web", "uname -n")).stdout).toBe("web-1\n");
          expect((await ctx.exec("web-2", "uname -n")).stdout).toBe("web-2\n");
          expect(await ctx.logs("web-2")).toBe("web-2 is up\n");
          expect(await ctx.logs("web")).toBe("web-1 is up\nweb-2 is up\n");
          expectRaw("ports", await both(ctx, "http://localhost:8080/", "http://localhost:8081/")).toEqual(["web-1", "web-2"]);
          expectRaw("turns", await both(ctx, "http://web.test/", "http://web.test/")).toEqual(["web-1", "web-2"]);
          await ctx.stopService("web-1");
        });
        twice("one is left", first, async (ctx) => {
          await from(ctx, "client", { web: "172.18.0.3" });
          expectRaw("turns", await both(ctx, "http://web.test/", "http://web.test/")).toEqual(["web-2", "web-2"]);
          await ctx.restartService("web");
          expect((await ctx.logs("web")).match(/is up/g)).toHaveLength(4);
          await ctx.network.cut("client", "web");
          await from(ctx, "client", { "http://web.test/?1": "closed", "http://web.test/?2": "closed" });
          await ctx.startService("late", { ...services.web, publish: [] });
          expect(await text(ctx, "http://late-2:3000/")).toBe("late-2");
          expect(await ctx.logs("late")).toBe("late-1 is up\nlate-2 is up\n");
        });
        "#,
    );
    project.test(&["--engine", "criu"]).passes(3);
}
