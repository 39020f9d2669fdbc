// A to-do list. It has one bug, which the tutorial finds.

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
let cached;

async function list() {
  cached ??= (await db.query("select id, title from tasks where not done order by id")).rows;
  return cached;
}

async function add({ title }) {
  const { rows } = await db.query("insert into tasks (title) values ($1) returning id", [title]);
  cached = undefined;
  return rows[0];
}

async function finish(id) {
  await db.query("update tasks set done = true where id = $1", [id]);
}

async function remove(id) {
  await db.query("delete from tasks where id = $1", [id]);
  cached = undefined;
}

const PAGE = `<!doctype html>
<title>Tasks</title>
<form><label>Task <input name="task"></label> <button>Add</button></form>
<ul></ul>
<script type="module">
  const [form, list] = document.querySelectorAll("form, ul");
  const make = (tag, fields) => Object.assign(document.createElement(tag), fields);
  const post = (path, body) => fetch(path, { method: "POST", body: JSON.stringify(body) }).then(show);

  async function show() {
    const tasks = await (await fetch("/tasks")).json();
    list.replaceChildren();
    for (const { id, title } of tasks) {
      const done = make("button", { textContent: "Done", onclick: () => post("/tasks/" + id + "/done") });
      list.appendChild(make("li")).append(title, " ", done);
    }
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    post("/tasks", { title: form.task.value });
    form.reset();
  };
  show();
</script>`;

async function answer(request) {
  const id = /\d+/.exec(request.url)?.[0];
  switch (`${request.method} ${request.url.replace(/\d+/, ":id")}`) {
    case "GET /":
      return [200, PAGE];
    case "GET /tasks":
      return [200, await list()];
    case "POST /tasks":
      return [201, await add(await json(request))];
    case "POST /tasks/:id/done":
      return [204, await finish(id)];
    case "DELETE /tasks/:id":
      return [204, await remove(id)];
    default:
      return [404];
  }
}

createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [500, { error: error.message }]);
  console.log(request.method, request.url, status);
  response.writeHead(status, { "content-type": body === PAGE ? "text/html" : "application/json" });
  response.end(body === PAGE ? body : JSON.stringify(body));
}).listen(3000);
