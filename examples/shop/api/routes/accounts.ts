import { Router } from "express";
import { rows } from "../db.js";
import { Refusal } from "../errors.js";
import { email, text } from "../input.js";
import { hashPassword, passwordMatches } from "../passwords.js";
import { openSession, signedIn, tokenOf } from "../sessions.js";

export const accounts = Router();

accounts.post("/", async (request, response) => {
  const [created] = await rows<{ id: number }>(
    "insert into customers (email, name, password) values ($1, $2, $3) on conflict do nothing returning id",
    email(request),
    text(request, "name"),
    hashPassword(text(request, "password")),
  );
  if (!created) throw new Refusal(409, "that email has an account");
  response.status(201).json({ id: created.id, token: await openSession(response, created.id) });
});

accounts.get("/", async (request, response) => {
  response.json(await signedIn(request));
});

accounts.patch("/", async (request, response) => {
  const customer = await signedIn(request);
  const name = text(request, "name");
  await rows("update customers set name = $2 where id = $1", customer.id, name);
  response.json({ ...customer, name });
});

accounts.put("/password", async (request, response) => {
  const { id } = await signedIn(request);
  await rows("update customers set password = $2 where id = $1", id, hashPassword(text(request, "password")));
  await rows("delete from sessions where customer_id = $1 and token <> $2", id, tokenOf(request));
  response.status(204).end();
});

accounts.post("/session", async (request, response) => {
  const [found] = await rows<{ id: number; password: string }>(
    "select id, password from customers where email = $1",
    email(request),
  );
  if (!found || !passwordMatches(text(request, "password"), found.password)) {
    throw new Refusal(401, "wrong email or password");
  }
  response.status(201).json({ token: await openSession(response, found.id) });
});

accounts.delete("/session", async (request, response) => {
  await rows("delete from sessions where token = $1", tokenOf(request));
  response.clearCookie("session").status(204).end();
});
