/** The test's pages, as the harness knows them. */

import type { BrowserContext, Dialog, Page } from "playwright-core";
import { runningChromium } from "../../features/browser/chromium";
import { sessionsByContext } from "../../features/browser/target";
import { type PageFacts, pagesById } from "./view/page-ids";

interface WithOptions {
  _options: { testIdAttributeName?: string };
}

/** `front` is the one that has called `pause`. */
export async function describePages(front: Page | undefined): Promise<PageFacts[]> {
  return [...(await pagesById(await runningChromium()))].map(([id, page]) => {
    const tab = sessionsByContext.get(page.context())?.tab(page);
    return {
      id,
      name: tab?.name,
      isFront: page === front,
      dialog: tab?.dialog?.text,
      testIdAttribute: (page.context() as unknown as WithOptions)._options.testIdAttributeName,
    };
  });
}

const listening = new Set<BrowserContext>();
const kept: Dialog[] = [];
const keep = (dialog: Dialog): void => void kept.push(dialog);

/** A session dismisses a dialog that nothing listens for. During a stop it is the user's to answer. */
export async function keepDialogs(isStopped: boolean): Promise<void> {
  const contexts = (await runningChromium())?.contexts() ?? [];
  if (isStopped) {
    for (const context of contexts) if (!listening.has(context)) listening.add(context.on("dialog", keep));
    return;
  }
  for (const context of listening) context.off("dialog", keep);
  listening.clear();
  // Those that have been answered refuse.
  await Promise.allSettled(kept.splice(0).map((dialog) => dialog.dismiss()));
}
