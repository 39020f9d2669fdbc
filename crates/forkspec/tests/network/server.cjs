// With no arguments, a server. With some, a probe that prints what each of them gives.
const dns = require("node:dns/promises");
const http = require("node:http");
const net = require("node:net");
const os = require("node:os");

const PAGE = `<p id="o"></p><script>
  fetch("http://localhost:8080/").then((r) => r.text()).catch(String).then((t) => o.textContent = t);
</script>`;

function serve() {
  // The service is ready once its port is open, and a test may read its log straight away.
  console.log(`${os.hostname()} is up`);
  net.createServer((socket) => socket.on("error", () => {}).pipe(socket)).listen(7000);
  http
    .createServer((request, response) => {
      response.setHeader("access-control-allow-origin", "*");
      response.setHeader("content-type", request.url === "/worker.js" ? "text/javascript" : "text/html");
      if (request.url === "/page") response.setHeader("set-cookie", ["plain=1", "secure=1; Secure"]);
      const answers = {
        "/page": PAGE,
        "/worker.js": "",
        "/cookies": request.headers.cookie ?? "",
        "/caller": request.socket.remoteAddress,
      };
      response.end(answers[request.url] ?? os.hostname());
    })
    .listen(3000, "0.0.0.0");
}

async function probe(target) {
  try {
    if (target.includes("://")) return await (await fetch(target, { signal: AbortSignal.timeout(30000) })).text();
    const found = await dns.lookup(target, { all: true });
    return String(found.map(({ address }) => address).sort());
  } catch (error) {
    const code = (error.cause ?? error).code;
    return ["UND_ERR_SOCKET", "ECONNRESET", "EPIPE"].includes(code) ? "closed" : code;
  }
}

const targets = process.argv.slice(2);
if (targets.length === 0) serve();
else {
  Promise.all(targets.map(async (target) => [target, await probe(target)])).then((all) => {
    console.log(JSON.stringify(Object.fromEntries(all)));
    process.exit();
  });
}
