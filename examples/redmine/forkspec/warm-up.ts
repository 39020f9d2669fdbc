/**
 * Rails compiles a template, and reads a table's columns, on first use. What it hasn't done by the
 * snapshot, every fork does again. So this visits the busiest pages of a project that it then deletes.
 */

import { expect } from "forkspec";
import { ADMIN, api, REDMINE, signIn, type Visitor } from "./redmine";

const PAGES = ["", "/settings", "/issues", "/issues/new", "/wiki/Start", "/wiki/Start/edit"];

export async function warmUp(ctx: Visitor): Promise<void> {
  const [page, issue] = await Promise.all([signIn(ctx, ADMIN), fillProject(ctx)]);
  const cookies = await page.context().cookies();
  const headers = { cookie: `${cookies[0]?.name}=${cookies[0]?.value}` };
  for (const path of [issue, "/users", ...PAGES.map((page) => `/projects/warm-up${page}`)]) {
    expect((await ctx.fetch(REDMINE + path, { headers, redirect: "manual" })).status).toBe(200);
  }
  expect((await api(ctx, ADMIN, "DELETE", "/projects/warm-up.json")).status).toBe(204);
  await ctx.poll("a background job has deleted it", async () => {
    expect((await api(ctx, ADMIN, "GET", "/projects/warm-up.json")).status).toBe(404);
    return true;
  });
}

/** Gives the path of its issue. */
async function fillProject(ctx: Visitor): Promise<string> {
  await api(ctx, ADMIN, "POST", "/projects.json", { project: { name: "Warm-up", identifier: "warm-up" } });
  await api(ctx, ADMIN, "PUT", "/projects/warm-up/wiki/Start.json", { wiki_page: { text: "# Start" } });
  const created = await api(ctx, ADMIN, "POST", "/projects/warm-up/issues.json", {
    issue: { subject: "Warm up" },
  });
  const { issue } = await created.json<{ issue: { id: number } }>();
  await api(ctx, ADMIN, "PUT", `/issues/${issue.id}.json`, { issue: { done_ratio: 10, notes: "Begun" } });
  return `/issues/${issue.id}`;
}
