/**
 * `forkspec run` bundles this, and has every Node.js process of the command load it first. So it
 * keeps to what Node.js 18 has, and does next to nothing in a process that is not Playwright's.
 */

import { isMainThread } from "node:worker_threads";
import { trustInChromium } from "./chromium";
import { hookPlaywright } from "./playwright/hook";

if (isMainThread) {
  trustInChromium();
  hookPlaywright();
}
