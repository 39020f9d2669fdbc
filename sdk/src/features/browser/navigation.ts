/** How long navigations wait. A server may take far longer over a page than a page over an action. */

import type { BrowserContext, Page } from "playwright-core";

const DEFAULT_TIMEOUT_MS = 30_000;
/** Playwright's last step of a click, once the click itself is made. */
const AWAITS_NAVIGATION = "waiting for scheduled navigations to finish";

interface WithTimeouts {
  _navigationTimeout(options: object): { timeout: number };
}

/** The default gives way to any wait that the suite sets, as Playwright's own does. */
export function setDefaultNavigationWait(context: BrowserContext): void {
  const { setDefaultTimeout, setDefaultNavigationTimeout } = context;
  let isDefault = true;
  context.setDefaultNavigationTimeout(DEFAULT_TIMEOUT_MS);
  context.setDefaultNavigationTimeout = (milliseconds) => {
    isDefault = false;
    setDefaultNavigationTimeout.call(context, milliseconds);
  };
  context.setDefaultTimeout = (milliseconds) => {
    // Playwright takes undefined as none, though its types don't say so.
    if (isDefault) context.setDefaultNavigationTimeout(undefined as never);
    setDefaultTimeout.call(context, milliseconds);
  };
}

/**
 * A click that starts a navigation waits for it, but only for what is left of an action's time.
 * This gives it the rest of a navigation's.
 */
export async function withNavigationWait(page: Page | undefined, action: Promise<unknown>): Promise<unknown> {
  const startedAt = performance.now();
  try {
    return await action;
  } catch (error) {
    if (!page || !(error instanceof Error) || error.name !== "TimeoutError") throw error;
    const [, steps] = error.message.split(AWAITS_NAVIGATION).slice(-2);
    if (steps === undefined || /retrying|navigations have finished/.test(steps)) throw error;
    const { timeout } = (page.mainFrame() as unknown as WithTimeouts)._navigationTimeout({});
    const left = timeout === 0 ? 0 : timeout - (performance.now() - startedAt);
    if (timeout !== 0 && left < 1) throw error;
    // A locator first waits for the navigation that is under way, whether it commits or fails.
    return await page
      .locator(":root")
      .waitFor({ state: "attached", timeout: left })
      .catch((cause: Error) => {
        if (cause.name !== "TimeoutError") throw cause;
        error.message = error.message.replace(/Timeout \d+ms/, `Timeout ${timeout}ms`);
        throw error;
      });
  }
}
