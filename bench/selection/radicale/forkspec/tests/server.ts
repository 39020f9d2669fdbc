import { expect, expectRaw } from "forkspec";
import { dav, NAMESPACES, SITE } from "../helpers/dav";
import { env } from "../index";

env.group("server", () => {
  const web = env.test("sends a browser to its pages", async (ctx) => {
    const page = await ctx.fetch(SITE);
    expect(page.url).toBe(`${SITE}/.web/`);
    expect(await page.text()).toContain("<title>Radicale");
  });

  env.test("lists its methods", { dependsOn: web }, async (ctx) => {
    const response = await dav(ctx.fetch)("OPTIONS", "/");
    expectRaw("the methods", response.headers.get("allow")).toBe(
      "DELETE, GET, HEAD, MKCALENDAR, MKCOL, MOVE, OPTIONS, POST, PROPFIND, PROPPATCH, PUT, REPORT",
    );
  });

  const refused = env.test("refuses a wrong password", async (ctx) => {
    expect((await dav(ctx.fetch, "ann", "wrong")("PROPFIND", "/ann/")).status).toBe(401);
  });

  env.test("names the user's principal", { dependsOn: refused }, async (ctx) => {
    const body = `<propfind ${NAMESPACES}><prop><current-user-principal/></prop></propfind>`;
    expect(await (await dav(ctx.fetch)("PROPFIND", "/", body)).text()).toContain("<href>/ann/</href>");
  });
});
