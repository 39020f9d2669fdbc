import express from "express";
import pg from "pg";
import { progress } from "./progress";
import type { Board, List } from "./types";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const app = express().use(express.json());

app.get("/api/health", (_request, response) => {
  response.json({ pid: process.pid });
});

app.post("/api/users", async (request, response) => {
  const { rows } = await db.query("insert into users (name) values ($1) returning session", [
    request.body.name,
  ]);
  response.cookie("session", rows[0].session, { httpOnly: true }).sendStatus(201);
});

app.use(async (request, response, next) => {
  const session = request.headers.cookie?.match(/\bsession=([\w-]+)/)?.[1];
  const { rows } = await db.query("select id, name from users where session::text = $1", [session]);
  response.locals.user = rows[0];
  if (rows[0]) next();
  else response.sendStatus(401);
});

app.get("/api/board", async (_request, response) => {
  const { id, name } = response.locals.user;
  const { rows } = await db.query<Omit<List, "progress">>(
    `select id, title, array(select to_json(tasks) from tasks where list_id = lists.id order by id) as tasks
     from lists where user_id = $1 order by id`,
    [id],
  );
  response.json({
    name,
    lists: rows.map((list) => ({ ...list, progress: progress(list.tasks) })),
  } satisfies Board);
});

app.post("/api/lists", async (request, response) => {
  await db.query("insert into lists (user_id, title) values ($1, $2)", [
    response.locals.user.id,
    request.body.title,
  ]);
  response.sendStatus(201);
});

app.post("/api/lists/:id/tasks", async (request, response) => {
  const { rowCount } = await db.query(
    "insert into tasks (list_id, title) select id, $3 from lists where id = $1 and user_id = $2",
    [request.params.id, response.locals.user.id, request.body.title],
  );
  response.sendStatus(rowCount ? 201 : 404);
});

app.post("/api/tasks/:id/done", async (request, response) => {
  const { rowCount } = await db.query(
    "update tasks set done = true where id = $1 and list_id in (select id from lists where user_id = $2)",
    [request.params.id, response.locals.user.id],
  );
  response.sendStatus(rowCount ? 204 : 404);
});

app.listen(3000);
