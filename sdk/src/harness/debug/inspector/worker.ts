/** Serves the inspector and the view. It has a Playwright of its own, since the test's stops with it. */

import { type Browser, chromium, selectors } from "playwright-core";
import type { PageFacts } from "../view/page-ids";
import { serveView } from "../view/serve";
import { serveInspector } from "./proxy";
import type { ToWorker } from "./start-worker";

declare const self: Worker;

let show: ((facts: PageFacts[]) => void) | undefined;
let connecting: Promise<Browser | undefined> | undefined;
let testIdAttribute: string | undefined;

/** The test may not have started Chromium yet. */
function connect(address: string): Promise<Browser | undefined> {
  const forget = (): undefined => {
    connecting = undefined;
  };
  connecting ??= chromium.connectOverCDP(address, { noDefaults: true }).then((browser) => {
    // Without a listener, this Playwright would dismiss the test's dialogs.
    for (const context of browser.contexts()) context.on("dialog", () => {});
    return browser.on("disconnected", forget);
  }, forget);
  return connecting;
}

self.onmessage = ({ data }: MessageEvent<ToWorker>) => {
  if (data.type === "start") {
    serveInspector(data.inspector, data.project);
    show = serveView(() => connect(data.chromium));
    self.postMessage("listening");
    return;
  }
  show?.(data.facts);
  const wanted = data.facts.findLast((facts) => facts.testIdAttribute)?.testIdAttribute;
  if (wanted && wanted !== testIdAttribute) selectors.setTestIdAttribute(wanted);
  testIdAttribute = wanted;
};
