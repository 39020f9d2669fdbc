import { expect } from "forkspec";
import { dav, NAMESPACES } from "../helpers/dav";
import { env } from "../index";

export const calendar = env.test("makes a calendar", async (ctx) => {
  const ann = dav(ctx.fetch);
  expect((await ann("MKCALENDAR", "/ann/work/")).status).toBe(201);
  return ann;
});

env.group("calendars", () => {
  const named = env.test("takes a name", { dependsOn: calendar }, async (ctx) => {
    const body = `<propertyupdate ${NAMESPACES}><set><prop><displayname>Work</displayname></prop></set></propertyupdate>`;
    expect((await ctx.parent("PROPPATCH", "/ann/work/", body)).status).toBe(207);
  });

  const listed = env.test("is listed by that name", { dependsOn: named }, async (ctx) => {
    const response = await ctx.of(calendar)("PROPFIND", "/ann/", undefined, { depth: "1" });
    expect(await response.text()).toContain("<displayname>Work</displayname>");
  });

  env.test("is deleted", { dependsOn: listed }, async (ctx) => {
    expect((await ctx.of(calendar)("DELETE", "/ann/work/")).status).toBe(200);
    expect((await ctx.of(calendar)("GET", "/ann/work/")).status).toBe(404);
  });

  const once = env.test("can't be made twice", { dependsOn: calendar }, async (ctx) => {
    expect(await (await ctx.parent("MKCALENDAR", "/ann/work/")).text()).toContain("resource-must-be-null");
  });

  env.test("is closed to another user", { dependsOn: once }, async (ctx) => {
    expect((await dav(ctx.fetch, "bob")("GET", "/ann/work/")).status).toBe(403);
  });
});
