/** Finds the scripts that a page loads with `integrity`. The browser refuses one after any edit. */

import type { CDPSession } from "playwright-core";
import { noteFetch } from "./fetched";

/** The binding, and a world of its own, which the page can't see. */
const NAME = "__forkspecIntegrity";

const WATCH = `{
  const told = new Set(), tell = (address) => {
    const url = URL.parse(address, document.baseURI)?.href;
    if (url && told.size < told.add(url).size) ${NAME}(url);
  };
  const maps = new WeakSet(), look = (node) => {
    if (node.integrity) tell(node.src ?? node.href);
    if (node.type?.toLowerCase?.() !== "importmap" || maps.has(node)) return;
    try {
      Object.keys(JSON.parse(node.text).integrity ?? {}).forEach(tell);
      maps.add(node);
    } catch {
      // The parser may not have reached its end yet.
    }
  };
  new MutationObserver((changes) => {
    document.querySelectorAll("script, link[integrity]").forEach(look);
    // A loader may take its element out again at once.
    for (const { removedNodes } of changes) removedNodes.forEach(look);
  }).observe(document, { subtree: true, childList: true, attributeFilter: ["integrity", "src", "href"] });
}`;

export async function watchIntegrity(session: CDPSession): Promise<void> {
  session.on("Runtime.bindingCalled", ({ name, payload }) => name === NAME && noteFetch(payload));
  await Promise.all([
    session.send("Runtime.addBinding", { name: NAME, executionContextName: NAME }),
    session.send("Page.addScriptToEvaluateOnNewDocument", { source: WATCH, worldName: NAME }),
  ]);
}
