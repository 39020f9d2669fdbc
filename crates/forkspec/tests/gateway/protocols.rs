use crate::project::Project;

const APP: &str = r#"
const { createHash } = require("crypto");
let streams = [];
const server = require("http").createServer((request, response) => {
  if (request.url === "/events") {
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: open\n\n");
    streams.push(response);
  } else if (request.url.startsWith("/say/")) {
    for (const stream of streams) stream.write(`data: ${request.url.slice(5)}\n\n`);
    response.end();
  } else if (request.url === "/echo") {
    request.pipe(response);
  } else {
    response.setHeader("set-cookie", ["a=1", "b=2"]);
    response.end(JSON.stringify({ url: request.url, ...request.headers }));
  }
});
// A WebSocket that answers each short text with that text and how many it has had.
server.on("upgrade", (request, socket) => {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = createHash("sha1").update(key).digest("base64");
  socket.write(`HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
  let count = 0;
  socket.on("data", (frame) => {
    const text = `${frame.subarray(6).map((byte, index) => byte ^ frame[2 + (index % 4)])} ${++count}`;
    socket.write(Buffer.from([0x81, text.length, ...Buffer.from(text)]));
  });
});
server.listen(3000);
require("http2").createServer().on("stream", (stream) => {
  stream.respond({ ":status": 200 }, { waitForTrailers: true });
  stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).resume().end("reply");
}).listen(3001);
"#;

/// Holds one HTTP/1.1 and one HTTP/2 connection to the gateway, and dies if either breaks.
const CLIENT: &str = r#"
const { once } = require("events"), { text } = require("stream/consumers");
const agent = new (require("https").Agent)({ keepAlive: true });
const two = require("http2").connect("https://app.test"), grpc = require("http2").connect("https://grpc.test");
require("http").createServer(async (_, response) => {
  const request = require("https").get("https://app.test/", { agent });
  await text((await once(request, "response"))[0]);
  const seen = JSON.parse(await text(two.request({ ":authority": "app.test", ":path": "/two", cookie: ["a=1", "b=2"] })));
  const call = grpc.request({ ":method": "POST", "content-type": "application/grpc" }).end("ask");
  const [[trailers], reply] = await Promise.all([once(call, "trailers"), text(call)]);
  response.end(JSON.stringify({ reused: request.reusedSocket, alpn: two.alpnProtocol, seen, grpc: [reply, trailers["grpc-status"]] }));
}).listen(80);
"#;

#[test]
fn every_protocol_passes_and_open_connections_fork() {
    let project = Project::suite(
        r#"
        const node = (file) => ({
          image: { type: "registry", reference: "forkspec/node" },
          command: ["node", `/${file}`],
          volumes: [{ source: file, target: `/${file}` }],
        });
        export const env = defineEnvironment({
          name: "protocols",
          services: {
            app: {
              ...node("app.js"),
              ports: [3000, 3001],
              tls: [{ hostname: "app.test", port: 3000 }, { hostname: "grpc.test", port: 3001 }],
            },
            client: { ...node("client.js"), ports: [80] },
          },
        });

        const opened = env.test("opens", async (ctx) => {
          const first = await (await ctx.fetch("http://client/")).json();
          expect(first).toMatchObject({ reused: false, alpn: "h2", grpc: ["reply", "0"] });
          const address = (await ctx.exec("client", "hostname -i")).stdout.unwrap().trim();
          expect(first.seen).toMatchObject({
            url: "/two",
            host: "app.test",
            cookie: "a=1; b=2",
            forwarded: `for=${address};host="app.test";proto=https`,
            "x-forwarded-for": address,
            "x-forwarded-host": "app.test",
            "x-forwarded-port": "443",
            "x-forwarded-proto": "https",
          });
          const plain = await ctx.fetch("http://app.test/");
          expectRaw("cookies", plain.headers.getSetCookie()).toEqual(["a=1", "b=2"]);
          expect((await plain.json())["x-forwarded-proto"]).toBe("http");

          const socket = new WebSocket("wss://app.test/socket");
          await new Promise((resolve, reject) => Object.assign(socket, { onopen: resolve, onerror: reject }));
          const ask = (text) => new Promise((resolve) => {
            socket.onmessage = ({ data }) => resolve(data);
            socket.send(text);
          });
          expectRaw("the socket's answer", await ask("parent")).toBe("parent 1");
          const reader = (await fetch("https://app.test/events")).body.getReader();
          const next = async () => new TextDecoder().decode((await reader.read()).value);
          expectRaw("the first event", await next()).toBe("data: open\n\n");
          return { ask, next };
        });

        for (const name of ["a", "b", "c"]) {
          env.test(name, { dependsOn: opened, timeout: 60_000 }, async (ctx) => {
            expect(await (await ctx.fetch("http://client/")).json()).toMatchObject({ reused: true, grpc: ["reply", "0"] });
            expectRaw("the socket's answer", await ctx.parent.ask(name)).toBe(`${name} 2`);
            await ctx.fetch(`https://app.test/say/${name}`);
            expectRaw("the next event", await ctx.parent.next()).toBe(`data: ${name}\n\n`);
          });
        }

        // Each piece is sent only when the one before it has come back, so nothing may buffer.
        env.test("streams 200 MB both ways", { timeout: 120_000 }, async (ctx) => {
          const script = `
            const piece = Buffer.alloc(1e6, 7), request = require("https").request("https://app.test/echo", { method: "POST" });
            let back = 0;
            request.on("response", (response) => response.on("end", () => console.log(back)).on("data", (chunk) => {
              if ((back += chunk.length) % 1e6 === 0) back < 2e8 ? request.write(piece) : request.end();
            })).write(piece);`;
          expect((await ctx.exec("client", ["node", "-e", script])).stdout).toBe("200000000\n");
        });
        "#,
    )
    .file("app.js", APP)
    .file("client.js", CLIENT);
    project.test(&["--engine", "criu"]).passes(5);
}
