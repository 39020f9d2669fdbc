/** The root of the tree. Every other test starts in a fork where Alice has her account. */

import { expect } from "forkspec";
import { API } from "../api";
import { env } from "../index";

export const account = env.test("creates an account", async (ctx) => {
  const login = { username: "alice", password: "alice-password" };
  const response = await ctx.svc.miniflux.admin.send("POST", "/users", login);
  expect(response.status).toBe(201);

  // What an op returns is wrapped, so a failed assertion can show the request behind its value.
  const user = await response.json<{ id: number; is_admin: boolean }>();
  expect(user.is_admin).toBe(false);

  // Miniflux makes API keys only in its web pages, so this one goes straight into the database.
  await ctx.svc.db.sql`
    insert into api_keys (user_id, token, description) values (${user.id}, 'alice-key', 'tests')`;

  // Children get this as ctx.parent. It can be any value, functions included.
  return { alice: ctx.svc.miniflux.client("alice-key"), userId: user.id.unwrap() };
});

env.group("accounts", () => {
  const basicAuth = (password: string) => ({ Authorization: `Basic ${btoa(`alice:${password}`)}` });

  env.test("accepts the password", { dependsOn: account }, async (ctx) => {
    const response = await ctx.fetch(`${API}/me`, { headers: basicAuth("alice-password") });
    expect(response.status).toBe(200);
    expect(await response.json<object>()).toMatchObject({ id: ctx.parent.userId, username: "alice" });
  });

  env.test("locks out the old password after a change", { dependsOn: account }, async (ctx) => {
    const { alice, userId } = ctx.parent;
    const change = await alice.send("PUT", `/users/${userId}`, { password: "a-new-password" });
    expect(change.status).toBe(201);

    const response = await ctx.fetch(`${API}/me`, { headers: basicAuth("alice-password") });
    expect(response.status).toBe(401);
    expect(await ctx.logs("miniflux")).toMatch(/Invalid username or password.*username=alice/);
  });

  env.test("keeps the list of users for admins", { dependsOn: account }, async (ctx) => {
    const response = await ctx.parent.alice.send("GET", "/users");
    expect(response.status).toBe(403);

    const users = await ctx.svc.miniflux.admin.get<{ username: string }[]>("/users");
    expect(users.map((user) => user.username)).toEqual(["admin", "alice"]);
  });
});
