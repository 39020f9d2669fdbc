// The application that the browser's tests drive.
const { createHash } = require("node:crypto");
const { readFileSync } = require("node:fs");
const { createServer } = require("node:http");

const page = (body) => ["text/html; charset=utf-8", `<!doctype html>${body}`];
const routes = {
  "/": () => ["text/html; charset=utf-8", readFileSync(`${__dirname}/index.html`)],
  "/frame": () => page(`<button onclick="this.textContent = 'Pressed'">Press</button>`),
  "/popup": () => page("<title>Help</title><h1>Help</h1>"),
  "/style.css": () => [
    "text/css",
    "/* as served */ h1 { color: rgb(0, 0, 200); background: url(dot.svg?css) no-repeat right }",
  ],
  "/imports.css": () => ["text/css", "@layer base; @import 'imported.css';"],
  "/imported.css": () => ["text/css", "p { color: rgb(90, 0, 0) }"],
  "/other.css": () => ["text/css", "li { color: rgb(0, 120, 0) }"],
  "/dot.svg": () => [
    "image/svg+xml",
    `<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20"><circle cx="10" cy="10" r="9"/></svg>`,
  ],
  "/cookie": (request) => ["text/plain", request.headers.cookie ?? ""],
  "/report.csv": () => ["application/octet-stream", "a,b\n1,2\n"],
};

const server = createServer(async (request, response) => {
  // Longer than an action waits.
  if (request.url.endsWith("?slow")) await new Promise((resolve) => setTimeout(resolve, 5500));
  const route = routes[request.url.split("?")[0]];
  const [type, body] = route?.(request) ?? ["text/plain", "not found"];
  response.writeHead(route ? 200 : 404, { "content-type": type }).end(body);
});

// A WebSocket that answers each short message with all that its connection has carried.
server.on("upgrade", (request, socket) => {
  const key = `${request.headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  const accept = createHash("sha1").update(key).digest("base64");
  socket.write(
    `HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
  );
  let heard = "";
  socket.on("error", () => {});
  socket.on("data", (frame) => {
    if ((frame[0] & 15) !== 1) return socket.end();
    heard += Buffer.from(frame.subarray(6).map((byte, index) => byte ^ frame[2 + (index % 4)]));
    socket.write(Buffer.concat([Buffer.from([0x81, heard.length]), Buffer.from(heard)]));
  });
});
server.listen(process.env.PORT);
