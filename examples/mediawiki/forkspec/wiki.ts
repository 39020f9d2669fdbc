/** What the tests know about the wiki. */

import { type Browser, expect, type ServiceContext } from "forkspec";

/** The published port, as on a developer's machine. MediaWiki redirects to it, since it is `$wgServer`. */
export const SITE = "http://localhost:8080";

export function address(title: string, query: Record<string, string> = {}): string {
  return `${SITE}/index.php?${new URLSearchParams({ title, ...query })}`;
}

/** Saves the edit form that is open. */
export async function save(page: Browser, text: string, summary: string): Promise<void> {
  await page.getByRole("textbox", { name: "Wikitext source editor" }).fill(text);
  await page.getByLabel("Summary:").fill(summary);
  await page.getByRole("button", { name: /^Save (page|changes)$/ }).click();
}

/** `ctx.svc.web`. Each call is a row of the timeline, with its request under it. */
export function apiHelpers(ctx: ServiceContext) {
  return {
    /** A page's latest text, or null if there is no such page. */
    async source(title: string): Promise<string | null> {
      const response = await ctx.fetch(address(title, { action: "raw" }));
      if (response.status.unwrap() === 404) return null;
      expect(response.status).toBe(200);
      return (await response.text()).unwrap();
    },
  };
}
