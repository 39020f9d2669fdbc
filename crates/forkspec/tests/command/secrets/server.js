// Is as careless with its secrets as a server can be.
const secrets = require("/app/issued.json");
const given = process.env.SETTING;

const page = `<style>body { color: blue; font: bold 20px sans-serif } b, #key { color: red }</style>
  <meta name="csrf-token" content="${secrets.csrf}">
  <div style="height: 2000px"></div>
  <p>Ordinary text</p>
  <p><b>${given.replaceAll("&", "&amp;")}</b>
  <p><b>${secrets.key.slice(0, 12)}</b><b>${secrets.key.slice(12)}</b>
  <p><input id="key" size="50" aria-label="Key"> <input type="password" aria-label="Password">
  <p id="shadow"></p>
  <iframe height="40" src="http://other.test/frame"></iframe>
  <script>
    shadow.attachShadow({ mode: "closed" }).innerHTML = '<b style="color: red">${secrets.jwt}</b>';
    document.querySelector("[type=password]").onchange = ({ target }) => {
      console.error("typed", target.value);
      fetch("/missing?p=" + target.value, { headers: { "x-api-key": "${secrets.header}" } });
    };
  </script>`;

require("node:http")
  .createServer((request, response) => {
    console.log(request.method, request.url, Object.values(request.headers).join(" "));
    const path = request.url.split("?")[0];
    if (path === "/login") {
      console.log("about to issue", secrets.session, Buffer.from(given).toString("hex"));
      response.setHeader("set-cookie", `sid=${secrets.session}; Path=/; HttpOnly`);
      response.end(JSON.stringify({ access_token: secrets.access, any: secrets.jwt, key: secrets.key }));
    } else if (path === "/long") {
      response.end(".".repeat(16 * 1024 - 15) + given);
    } else if (path === "/crash") {
      console.log(`FATAL: no database at postgres://app:${secrets.database}@db/app`);
      for (let count = 0; count < 25; count++) console.log("GET /health 200");
      response.writeHead(500).end();
    } else if (path === "/page") {
      response.setHeader("set-cookie", `visit=${secrets.cookie}`);
      response.setHeader("content-type", "text/html").end(page);
    } else if (path === "/frame") {
      response.setHeader("content-type", "text/html").end(`<h3 style="color: red">${secrets.key}</h3>`);
    } else {
      response.writeHead(404).end();
    }
  })
  .listen(80);
