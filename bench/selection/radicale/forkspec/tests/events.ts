import { expect } from "forkspec";
import { NAMESPACES, SITE } from "../helpers/dav";
import { event, todo } from "../helpers/items";
import { env } from "../index";
import { calendar } from "./calendars";

const MEETING = "/ann/work/meeting.ics";

function query(component: string, filter: string): string {
  return `<C:calendar-query ${NAMESPACES}><prop><getetag/></prop><C:filter><C:comp-filter name="VCALENDAR">
    <C:comp-filter name="${component}">${filter}</C:comp-filter></C:comp-filter></C:filter></C:calendar-query>`;
}

const on = (day: string): string => `<C:time-range start="${day}T000000Z" end="${day}T230000Z"/>`;
const itemsIn = (xml: string): string[] => xml.match(/\w+(?=\.ics<)/g)?.sort() ?? [];

env.group("events", () => {
  const stored = env.test("stores an event", { dependsOn: calendar }, async (ctx) => {
    const response = await ctx.parent("PUT", MEETING, event("meeting", "Budget", "20300107"));
    expect(response.status).toBe(201);
    const report = async (body: string) =>
      (await (await ctx.parent("REPORT", "/ann/work/", body)).text()).transform("items", itemsIn);
    return { etag: response.headers.get("etag"), report };
  });

  const read = env.test("gives it back", { dependsOn: stored }, async (ctx) => {
    expect(await (await ctx.of(calendar)("GET", MEETING)).text()).toContain("SUMMARY:Budget");
    expect((await ctx.of(calendar)("HEAD", MEETING)).status).toBe(200);
  });

  const replaced = env.test("replaces only the version that was read", { dependsOn: read }, async (ctx) => {
    const headers = { "if-match": ctx.of(stored).etag };
    const put = () => ctx.of(calendar)("PUT", MEETING, event("meeting", "Plans", "20300107"), headers);
    expect((await put()).status).toBeLessThan(300);
    expect((await put()).status).toBe(412);
  });

  env.test("exports the calendar", { dependsOn: replaced }, async (ctx) => {
    const exported = await (await ctx.of(calendar)("GET", "/ann/work/")).text();
    expect(exported).toMatch(/^BEGIN:VCALENDAR.*SUMMARY:Plans.*END:VCALENDAR/s);
  });

  const taken = env.test("refuses a second event with its UID", { dependsOn: stored }, async (ctx) => {
    const response = await ctx.of(calendar)(
      "PUT",
      "/ann/work/copy.ics",
      event("meeting", "Copy", "20300108"),
    );
    expect(response.status).toBe(409);
  });

  env.test("refuses what is no event", { dependsOn: taken }, async (ctx) => {
    expect((await ctx.of(calendar)("PUT", "/ann/work/bad.ics", "BEGIN:VCALENDAR\r\nnonsense")).status).toBe(
      400,
    );
  });

  env.test("moves it to another calendar", { dependsOn: stored }, async (ctx) => {
    const ann = ctx.of(calendar);
    await ann("MKCALENDAR", "/ann/home/");
    expect((await ann("MOVE", MEETING, undefined, { destination: `${SITE}/ann/home/m.ics` })).status).toBe(
      201,
    );
    expect((await ann("GET", MEETING)).status).toBe(404);
    expect(await (await ann("GET", "/ann/home/m.ics")).text()).toContain("UID:meeting");
  });

  const byDay = env.test("finds it by day", { dependsOn: stored }, async (ctx) => {
    expect(await ctx.parent.report(query("VEVENT", on("20300107")))).toEqual(["meeting"]);
    expect(await ctx.parent.report(query("VEVENT", on("20300108")))).toEqual([]);
  });

  const weekly = env.test("finds a weekly event in its weeks", { dependsOn: byDay }, async (ctx) => {
    const yoga = event("yoga", "Yoga", "20300101", "RRULE:FREQ=WEEKLY;COUNT=3");
    await ctx.of(calendar)("PUT", "/ann/work/yoga.ics", yoga);
    expect(await ctx.of(stored).report(query("VEVENT", on("20300115")))).toEqual(["yoga"]);
    expect(await ctx.of(stored).report(query("VEVENT", on("20300122")))).toEqual([]);
  });

  env.test("finds one by its text", { dependsOn: weekly }, async (ctx) => {
    const filter = '<C:prop-filter name="SUMMARY"><C:text-match>budg</C:text-match></C:prop-filter>';
    expect(await ctx.of(stored).report(query("VEVENT", filter))).toEqual(["meeting"]);
  });

  env.test("keeps tasks apart from events", { dependsOn: stored }, async (ctx) => {
    await ctx.of(calendar)("PUT", "/ann/work/taxes.ics", todo("taxes", "Taxes", "20300107"));
    expect(await ctx.parent.report(query("VTODO", on("20300107")))).toEqual(["taxes"]);
  });

  const sync = (token: string): string =>
    `<sync-collection ${NAMESPACES}><sync-token>${token}</sync-token><prop><getetag/></prop></sync-collection>`;

  const synced = env.test("gives a token to sync from", { dependsOn: stored }, async (ctx) => {
    const answer = await (await ctx.of(calendar)("REPORT", "/ann/work/", sync(""))).text();
    expect(answer).toContain("meeting.ics");
    return answer.unwrap().match(/(?<=<sync-token>)[^<]+/)?.[0] ?? "";
  });

  env.test("reports a deletion since that token", { dependsOn: synced }, async (ctx) => {
    expect(await ctx.of(stored).report(sync(ctx.parent))).toEqual([]);
    expect((await ctx.of(calendar)("DELETE", MEETING)).status).toBe(200);
    expect(await ctx.of(stored).report(sync(ctx.parent))).toEqual(["meeting"]);
  });
});
