import { defineEnvironment, expect, expectRaw } from "forkspec";
import secrets from "../app/issued.json";

const { SETTING: given = "", OTHER: other = "", BREAK } = process.env;
if (BREAK === "load") throw new Error(`no use for ${given}`);

const env = defineEnvironment({
  name: "secrets",
  services: {
    app: {
      image: { type: "registry", reference: "forkspec/node" },
      command: BREAK ? ["sh", "-c", "echo $SETTING | base64; exit 1"] : ["node", "/app/server.js"],
      env: { SETTING: given },
      volumes: [{ source: "app", target: "/app" }],
      ports: [80],
      hostnames: ["other.test"],
      helpers: () => ({ adminToken: () => secrets.helper }),
    },
  },
});

const login = env.test("passes in production", async (ctx) => {
  const response = await ctx.fetch(`http://app/login?q=${encodeURIComponent(given)}`, {
    method: "POST",
    headers: { authorization: `Basic ${btoa(`ada:${secrets.basic}`)}`, "x-note": given },
    body: new URLSearchParams({ "user[password]": secrets.form, note: given }),
  });
  const body = await response.json();
  expect(body.access_token).toBe(secrets.access);
  await (await ctx.fetch("http://app/long")).text();
  expectRaw("a test sees the real value", given.includes("canary")).toBe(true);
  console.log(JSON.stringify({ given }), secrets.basic, secrets.form);

  const script = 'stty -echo; printf "Password: "; read it; echo; echo "$it"; echo "$SETTING" | fold -w 9';
  const terminal = await ctx.openTerminal("app", script, { cols: 20 });
  await terminal.waitFor("Password:");
  await terminal.type(`${secrets.answer}\n`);
  await terminal.waitForExit();
});

env.test(`passes with ${other}`, { dependsOn: login }, async (ctx) => {
  await ctx.exec("app", `echo ${secrets.access} ${secrets.session}`);
  ctx.svc.app.adminToken();
});

env.test("fails on two secrets", async (ctx) => {
  await ctx.fetch("http://app/crash");
  expectRaw("the setting", given).toBe(other);
});

env.test("fails on a page", async (ctx) => {
  const page = await ctx.browser();
  await page.goto("http://app/page");
  await page.getByLabel("Password").fill(secrets.typed);
  const answered = page.waitForResponse(/missing/);
  await page.getByLabel("Key").fill(given);
  await answered;
  await page.evaluate(() => scrollTo(0, 3000));
  throw new Error(`${"-".repeat(16 * 1024 - 15)}${given}`);
});

export default env.project();
