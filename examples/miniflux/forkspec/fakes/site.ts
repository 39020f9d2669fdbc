/** A web site with a feed. Miniflux reaches it by its name, over HTTPS, as it would any other. */

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { defineFake } from "forkspec";

export const site = defineFake({
  name: "Night Sky",
  hostnames: ["nightsky.example"],

  // Each fork has its own copy, so tests can change these pages and their siblings never know.
  state: () => ({
    pages: new Map([
      ["/", readFileSync("feeds/index.html", "utf8")],
      ["/sky.xml", readFileSync("feeds/sky.xml", "utf8")],
    ]),
    downloads: [] as string[],
  }),

  handler(request, state) {
    const path = new URL(request.url).pathname;
    const page = state.pages.get(path);
    if (page === undefined) return new Response("Not found", { status: 404 });

    const etag = `"${createHash("sha256").update(page).digest("hex")}"`;
    const headers = { etag, "content-type": path.endsWith(".xml") ? "application/rss+xml" : "text/html" };
    if (request.headers.get("if-none-match") === etag) return new Response(null, { status: 304, headers });
    state.downloads.push(path);
    return new Response(page, { headers });
  },

  // Tests get these as ctx.fakes.site.
  helpers: ({ state: { pages, downloads } }) => ({
    downloads: (path: string) => downloads.filter((other) => other === path).length,

    publish(path: string, title: string) {
      const link = `https://nightsky.example/${encodeURIComponent(title)}`;
      const item = `<item><title>${title}</title><link>${link}</link></item>`;
      pages.set(path, pages.get(path)?.replace("</channel>", `${item}</channel>`) ?? "");
    },

    move(from: string, to: string) {
      pages.set(to, pages.get(from) ?? "");
      pages.delete(from);
    },
  }),
});
