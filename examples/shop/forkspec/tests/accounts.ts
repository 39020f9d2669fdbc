import { expect } from "forkspec";
import { client } from "../helpers/client";
import { ZOE } from "../helpers/people";
import { env } from "../index";

export const joined = env.test("joins", async (ctx) => {
  const response = await client(ctx.fetch).send("POST", "/api/account", ZOE);
  expect(response.status).toBe(201);
  const { token } = (await response.json<{ token: string }>()).unwrap();
  return client(ctx.fetch, token);
});

env.group("account", () => {
  const taken = env.test("refuses a taken email and bad fields", { dependsOn: joined }, async (ctx) => {
    const refused = (status: number, error: string, fields: object) =>
      client(ctx.fetch).refused(status, error, "POST", "/account", { ...ZOE, ...fields });
    await refused(409, "that email has an account", { email: "ZOE@example.com" });
    await refused(422, "email is not an address", { email: "zoe" });
    await refused(422, "name is required", { name: " " });
    await refused(422, "a password needs 10 characters", { password: "123456789" });
  });

  const signedIn = env.test("signs in on a second device", { dependsOn: taken }, async (ctx) => {
    const session = await client(ctx.fetch).json<{ token: string }>("POST", "/account/session", ZOE);
    const phone = client(ctx.fetch, session.token.unwrap());
    expect(await phone.json("GET", "/account")).toMatchObject({ email: ZOE.email, staff: false });
    return phone;
  });

  const renamed = env.test("changes the name on both", { dependsOn: signedIn }, async (ctx) => {
    await ctx.parent.json("PATCH", "/account", { name: "Zoë de Wit" });
    expect(await ctx.of(joined).json("GET", "/account")).toMatchObject({ name: "Zoë de Wit" });
  });

  const changed = env.test("ends other sessions with a new password", { dependsOn: renamed }, async (ctx) => {
    const response = await ctx
      .of(joined)
      .send("PUT", "/api/account/password", { password: "a newer password" });
    expect(response.status).toBe(204);
    await ctx.of(signedIn).refused(401, "sign in first", "GET", "/account");
    await client(ctx.fetch).refused(401, "wrong email or password", "POST", "/account/session", ZOE);
  });

  env.test("signs out", { dependsOn: changed }, async (ctx) => {
    expect((await ctx.of(joined).send("DELETE", "/api/account/session")).status).toBe(204);
    await ctx.of(joined).refused(401, "sign in first", "GET", "/account");
  });
});
