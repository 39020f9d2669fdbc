use crate::project::Project;
use crate::{forked, passes_forked};

/// Keeps one connection open. `/send` writes to it, `/read` gives what has come since, and neither
/// end reads until it is asked to.
const PEER: &str = r#"
const net = require("net"), [role, port, where] = process.argv.slice(2);
const address = where.startsWith("/") ? { path: where } : { host: "127.0.0.1", port: Number(where) };
let link;
const serve = () => require("http").createServer((request, response) => {
  const [, verb, text] = request.url.split("/");
  if (verb === "send") return link.write(text, () => response.end("sent"));
  if (verb === "close") return link.end(() => response.end("closed"));
  if (verb === "ended") return link.readableEnded ? response.end("ended") : link.resume().once("end", () => response.end("ended"));
  link.once("data", (bytes) => { link.pause(); response.end(bytes); }).resume();
}).listen(port);
if (role === "server") {
  net.createServer({ pauseOnConnect: true }, (socket) => { link = socket; }).listen(address, serve);
} else {
  const dial = () => { link = net.connect(address, serve).pause().once("error", () => setTimeout(dial, 20)); };
  dial();
}
"#;
const BEFORE: &str = r#"
    await ctx.fetch("http://client:81/send/question");
    await ctx.fetch("http://server:80/send/unread");"#;
const CHECKS: &str = r#"
    const get = async (url) => (await ctx.fetch(url)).text();
    expect(await get("http://server:80/read")).toBe("question");
    expect(await get("http://client:81/read")).toBe("unread");
    await get("http://server:80/send/answer");
    expect(await get("http://client:81/read")).toBe("answer");
    await get("http://client:81/close");
    expect(await get("http://server:80/ended")).toBe("ended");"#;

#[test]
fn a_unix_connection_through_a_volume_forks_with_its_unread_bytes() {
    let compose = r#"
        x-node: &node { image: forkspec/node, volumes: ["./peer.js:/peer.js", "sockets:/sockets"] }
        services:
          server: { <<: *node, command: node /peer.js server 80 /sockets/s, expose: [80] }
          client: { <<: *node, command: node /peer.js client 81 /sockets/s, expose: [81] }
        volumes: { sockets: }"#;
    passes_forked(&forked(compose, BEFORE, CHECKS).file("peer.js", PEER));
}

#[test]
fn services_share_one_loopback_and_it_forks_with_their_connection() {
    let compose = r#"
        x-node: &node { image: forkspec/node, volumes: ["./peer.js:/peer.js"] }
        services:
          client: { <<: *node, command: node /peer.js client 81 9000, expose: [81], network_mode: "service:server" }
          server: { <<: *node, command: node /peer.js server 80 9000, expose: [80] }
          alone: { image: forkspec/debian, command: sleep infinity, network_mode: none }
          local: { <<: *node, command: node /peer.js server 8082 9001, expose: [8082], network_mode: host }"#;
    let checks = format!(
        r#"{CHECKS}
        same(await sh("client", "uname -n; getent hosts local server | wc -l"), "server\n1");
        same(await sh("alone", "ls /sys/class/net"), "lo");
        (await Bun.connect({{ hostname: "127.0.0.1", port: 9001, socket: {{ data() {{}} }} }})).end();
        await ctx.restartService("client");
        await ctx.fetch("http://client:81/send/again");
        expect(await get("http://server:80/read")).toBe("again");"#
    );
    passes_forked(&forked(compose, BEFORE, &checks).file("peer.js", PEER));
}

#[test]
fn what_no_fork_would_have_is_named_and_replayed() {
    let suite = |services: &str| {
        Project::suite(&format!(
            r#"
            const perl = (script) => ({{
              image: {{ type: "registry", reference: "forkspec/debian" }},
              command: ["perl", "-MSocket", "-e", `$| = 1; socket(S, AF_UNIX, SOCK_STREAM, 0); $at = pack_sockaddr_un("/v/s"); ${{script}}; print "up\\n"; sleep`],
              volumes: [{{ name: "v", target: "/v" }}],
              readyCheck: {{ type: "log", pattern: "up" }},
            }});
            export const env = defineEnvironment({{ name: "refused", services: {{ {services} }} }});
            for (const name of ["a", "b"]) env.test(name, () => {{}});"#
        ))
    };
    for (services, why) in [
        (
            r#"deaf: perl("bind(S, $at); listen(S, 5)"), app: { ...perl("connect(S, $at)"), dependsOn: ["deaf"] }"#,
            "another service doesn't accept its Unix connection",
        ),
        (r#"app: { ...perl(""), capAdd: ["NET_ADMIN"] }"#, "it has NET_ADMIN"),
    ] {
        let run = suite(services).test(&[]).passes(2);
        assert_eq!(run.record["engine"], "replay");
        assert!(run.record["warnings"][0].to_string().contains(why), "{}", run.output());
    }
}
