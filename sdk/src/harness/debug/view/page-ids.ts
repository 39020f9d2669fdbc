/** Chromium's id for each page, by which two threads with a Playwright each can speak of one. */

import type { Browser, Page } from "playwright-core";

/** What only the harness's own thread knows of a page. */
export interface PageFacts {
  id: string;
  /** That of its session. */
  name: string | undefined;
  /** Whether the test stands at this page's `pause`. */
  isFront: boolean;
  /** The words for a dialog that is open. */
  dialog: string | undefined;
  testIdAttribute: string | undefined;
}

const ids = new WeakMap<Page, Promise<string | undefined>>();

/** Those that are open. */
export async function pagesById(browser: Browser | undefined): Promise<Map<string, Page>> {
  const found = new Map<string, Page>();
  for (const page of browser?.contexts().flatMap((context) => context.pages()) ?? []) {
    if (!ids.has(page))
      ids.set(
        page,
        askForId(page).catch(() => undefined),
      );
    const id = await ids.get(page);
    if (id) found.set(id, page);
  }
  return found;
}

async function askForId(page: Page): Promise<string> {
  const session = await page.context().newCDPSession(page);
  const { targetInfo } = await session.send("Target.getTargetInfo");
  // It would wait behind an open dialog.
  session.detach().catch(() => {});
  return targetInfo.targetId;
}
