/** Runs rrweb's recorder in every page of a session. */

import { readFileSync } from "node:fs";
import type { BrowserContext, Page } from "playwright-core";
import { FILE_LIMIT } from "./assets";

const BINDING = "__forkspecRecorded";
const CONTROL = `Symbol.for("forkspec.recorder")`;

export interface Listeners {
  /** Each line is one event's JSON. */
  events(page: Page, lines: string[]): void;
  /** A password field holds this text. */
  password(text: string): void;
}

/**
 * rrweb adds a frame to every page, to take prototypes from. The page would see it, and Chromium's
 * error page crashes on it. When that fails, rrweb uses the page's own prototypes.
 *
 * It also writes out every rule of every linked stylesheet on every page, which can take longer
 * than all the rest. So it is shown only those that `Assets` can't supply.
 */
function library(): string {
  const file = new URL("record.umd.min.cjs", import.meta.resolve("@rrweb/record"));
  return readFileSync(file, "utf8")
    .replaceAll(`document.createElement("iframe")`, "null")
    .replace(/Array\.from\(\w+\.styleSheets\)/, "$&.filter(needsWriting)");
}

/**
 * Runs before the page's own scripts, so it keeps the real clock and JSON. rrweb's options for
 * images and for frames of other origins stay off: they change the page under test.
 */
function pageScript(): string {
  return `(() => {
    if (window[${CONTROL}]?.document === document) return;
    const { now } = Date, { stringify } = JSON, later = queueMicrotask;
    const send = (kind, text) => window.${BINDING}(kind, text).catch(() => {});
    const passwords = new WeakSet();
    addEventListener("input", (event) => {
      const field = event.composedPath()[0];
      if (field.type === "password" || passwords.has(field)) {
        passwords.add(field);
        send("password", field.value);
      }
    }, true);
    if (window !== top) return;

    const needsWriting = (sheet) => {
      try {
        const { href } = sheet;
        const [load] = performance.getEntriesByName(href);
        if (!/^https?:/.test(href) || !(load.decodedBodySize <= ${FILE_LIMIT})) return true;
        // An @import comes before all else but @layer statements.
        for (const rule of sheet.cssRules) {
          if (!(rule instanceof CSSLayerStatementRule)) return rule instanceof CSSImportRule;
        }
      } catch {}
      return true;
    };
    const module = { exports: {} }, { exports } = module;
    ${library()}
    const { record } = module.exports;
    let lines = [];
    const flush = () => {
      if (lines.length > 0) send("events", lines.splice(0).join("\\n"));
    };
    record({
      emit(event) {
        if (lines.push(stringify({ ...event, timestamp: now() })) === 1) later(flush);
      },
      recordAfter: "DOMContentLoaded",
      userTriggeredOnInput: true,
      maskInputOptions: { password: true },
      maskInputFn(text, field) {
        if (text !== "" && !passwords.has(field)) send("password", text);
        return "*".repeat(text.length);
      },
      slimDOMOptions: { script: true, comment: true },
      errorHandler: () => true,
    });
    const value = { document, flush, snapshot: () => record.takeFullSnapshot() };
    Object.defineProperty(window, ${CONTROL}, { value, configurable: true });
  })()`;
}

export async function installRecorder(context: BrowserContext, listeners: Listeners): Promise<void> {
  await context.exposeBinding(BINDING, ({ page }, kind: unknown, text: unknown) => {
    if (typeof text !== "string") return;
    if (kind === "password") listeners.password(text);
    else listeners.events(page, text.split("\n"));
  });
  await context.addInitScript(pageScript());
}

/** Whether it answered. A page that is still loading can't, and sends its snapshot when it has loaded. */
export async function askRecorder(page: Page, request: "snapshot" | "flush"): Promise<boolean> {
  return page.evaluate(`window[${CONTROL}].${request}()`).then(
    () => true,
    () => false,
  );
}
