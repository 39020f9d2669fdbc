/** What `forkspec debug` changes in a harness. In any other run, none of it is set. */

import type { Page } from "playwright-core";

export const debugging: {
  /** Stops at `page.pause()`. */
  pause?: (page: Page) => Promise<void>;
  /** Where Chromium is to serve the DevTools protocol. */
  chromiumPort?: number;
} = {};
