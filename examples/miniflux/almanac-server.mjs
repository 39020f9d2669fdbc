// Stands in for the real almanac.example while you record. Each download of its feed has one more item.

import { createServer } from "node:http";

const password = process.env.ALMANAC_PASSWORD;
if (!password) throw new Error("set ALMANAC_PASSWORD");
const phases = ["New moon", "First quarter", "Full moon"];
let downloads = 0;

createServer((request, response) => {
  if (request.url !== "/moon.xml") return response.writeHead(404).end();
  if (request.headers.authorization !== `Basic ${btoa(`alice:${password}`)}`) {
    return response.writeHead(401).end();
  }
  const items = phases.slice(0, ++downloads).map((phase, index) => {
    const date = new Date(Date.UTC(2025, 0, 1 + 7 * index)).toUTCString();
    return `<item><title>${phase}</title><link>/${index}</link><pubDate>${date}</pubDate></item>`;
  });
  const lines = ["<title>Moon</title>", "<link>https://almanac.example/</link>", ...items];
  response.writeHead(200, { "content-type": "application/rss+xml" });
  response.end(['<rss version="2.0"><channel>', ...lines, "</channel></rss>"].join("\n"));
}).listen(8099, "127.0.0.1");
