// A guestbook, which each author may sign once.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const asText = (name) => name.replace(/[&<]/g, (sign) => `&#${sign.charCodeAt(0)};`);

async function page() {
  const { rows } = await db.query("select author from entries order by id");
  return `<!doctype html>
    <title>Guestbook</title>
    <form method="post"><label>Name <input name="author"></label> <button>Sign</button></form>
    <ul>${rows.map(({ author }) => `<li>${asText(author)}</li>`).join("")}</ul>`;
}

async function sign(form) {
  const author = new URLSearchParams(form).get("author");
  await db.query("insert into entries (author) values ($1) on conflict do nothing", [author]);
}

createServer(async (request, response) => {
  if (request.method === "POST") await sign(await text(request));
  response.setHeader("content-type", "text/html; charset=utf-8").end(await page());
}).listen(3000);
