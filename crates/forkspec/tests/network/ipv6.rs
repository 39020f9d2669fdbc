use crate::compose;

/// Listens only in IPv6. `/hold` opens a connection to `db`, `/use` asks over it who is calling,
/// and `/send` sends `app` a datagram.
const PEER: &str = r#"
const [dgram, http, net, os] = ["dgram", "http", "net", "os"].map(require);
const { once } = require("events");
const only = (port) => ({ port, host: "::", ipv6Only: true });
let held;
net.createServer((socket) => socket.on("error", () => {}).on("data", () => socket.write(socket.remoteAddress))).listen(only(7000));
http.createServer(async ({ url }, response) => {
  if (url === "/hold") await once((held = net.connect({ host: "db", port: 7000, family: 6 })), "connect");
  if (url === "/send") await new Promise((sent) => dgram.createSocket("udp6").send("waited", 7001, "app", sent));
  if (url !== "/use") return response.end(os.hostname());
  held.write("who");
  response.end(String(await once(held, "data")));
}).listen(only(3000));"#;

/// Reads a datagram only once there is a file `/tmp/read`.
const IDLE: &str = r#"
use IO::Socket::IP;
my $socket = IO::Socket::IP->new(LocalHost => '::', LocalPort => 7001, Proto => 'udp') or die;
exit if fork;
close $_ for STDOUT, STDERR;
select undef, undef, undef, 0.05 until -e '/tmp/read';
$socket->recv(my $text, 100);
open my $file, '>', '/tmp/got';
print $file "$text from ", $socket->peerhost;"#;

#[test]
fn ipv6_has_addresses_and_names_and_its_connections_fork() {
    let project = compose(
        r#"
        x-peer: &peer { <<: *node, command: node /src/peer.cjs, volumes: ["./server.cjs:/server.cjs", "./src:/src"] }
        services:
          app: { <<: *peer, ports: ["5000:3000"] }
          db: { <<: *peer, ports: ["5001:3000"], networks: { default: { ipv6_address: "fd00:5:0::A" } } }
        networks:
          default: { enable_ipv6: true, ipam: { config: [{ subnet: "fd00:5::/64" }] } }"#,
        "",
        r#"
        const first = env.test("holds", async (ctx) => {
          await from(ctx, "app", { db: "172.18.0.3,fd00:5::a", "http://[fd00:5::a]:3000/": "db" });
          await ctx.exec("app", "perl /src/idle.pl");
          expect(await text(ctx, "http://localhost:5000/hold")).toBe("app");
          expect(await text(ctx, "http://[fd00:5::a]:3000/send")).toBe("db");
        });
        twice("uses", first, async (ctx) => {
          expect(await text(ctx, "http://localhost:5000/use")).toBe("fd00:5::2");
          const read = await ctx.exec("app", "touch /tmp/read; until [ -s /tmp/got ]; do sleep 0.05; done; cat /tmp/got");
          expect(read.stdout).toBe("waited from fd00:5::a");
          await ctx.network.cut("app", "db");
          const across = `require("net").connect(7000, "fd00:5::a", () => console.log("open")); setTimeout(process.exit, 300)`;
          expect((await ctx.exec("app", ["node", "-e", across])).stdout).toBe("");
        });
        "#,
    );
    let project = project.file("src/peer.cjs", PEER).file("src/idle.pl", IDLE);
    let run = project.test(&["--engine", "criu"]).passes(3);
    assert_eq!(run.record["warnings"], serde_json::json!([]));
}
