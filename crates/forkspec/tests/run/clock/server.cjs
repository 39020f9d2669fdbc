// A page that sets timers, under a strict policy. /sign-in gives cookies, and /now tells what the server sees.
const HOUR = 3_600_000;
const script = `
  window.fired = [];
  for (const hours of [3, 1, 48]) setTimeout(() => fired.push(hours), hours * ${HOUR});
  window.beat = setInterval(() => fired.push("beat"), 2 * ${HOUR});
  if (location.pathname === "/sign-in")
    document.cookie = "script=1; expires=" + new Date(Date.now() + ${HOUR}).toUTCString();`;

require("node:http")
  .createServer(({ url, headers }, response) => {
    if (url === "/script.js") return response.end(script);
    const cookies = (headers.cookie ?? "").match(/\w+(?==)/g)?.sort().join(" ") ?? "";
    if (url === "/now") return response.end(JSON.stringify({ now: Date.now(), cookies }));
    const tomorrow = new Date(Date.now() + 24 * HOUR).toUTCString();
    if (url === "/sign-in")
      response.setHeader("set-cookie", ["session=1", "hour=1; Max-Age=3600; HttpOnly", `day=1; Expires=${tomorrow}`]);
    response.writeHead(200, { "content-type": "text/html", "content-security-policy": "default-src 'self'" });
    const frames = '<iframe src="/frame"></iframe><iframe src="/frame" loading="lazy" hidden></iframe>';
    response.end(`<script src="/script.js"></script>${url === "/frame" ? "" : frames}`);
  })
  .listen(3000);
require("node:net").createServer().listen(7000);
