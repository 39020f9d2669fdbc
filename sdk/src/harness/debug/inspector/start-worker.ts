/** Starts the thread that goes on while the test stands at a breakpoint. */

import inspector from "node:inspector";
import { debugging } from "../../../core/debugging";
import { attempt } from "../../../core/objects";
import { loadedUserFiles } from "../../../core/source/frames";
import type { PageFacts } from "../view/page-ids";

const REVEAL_INTERVAL_MS = 500;

export type ToWorker =
  | { type: "start"; inspector: string; chromium: string; project: string }
  | { type: "facts"; facts: PageFacts[] };

/** Resolves once it listens, with the function that takes the latest facts. */
export async function startWorker(project: string): Promise<(facts: PageFacts[]) => void> {
  const worker = new Worker(new URL("./worker.ts", import.meta.url));
  const send = (message: ToWorker): void => worker.postMessage(message);
  const chromium = `http://127.0.0.1:${debugging.chromiumPort}`;
  send({ type: "start", inspector: inspector.url() ?? "", chromium, project });
  await new Promise((resolve, reject) => {
    worker.onmessage = resolve;
    worker.onerror = ({ message }) => reject(new Error(message));
  });
  worker.onerror = ({ message }) => console.error(`the debugger's thread has failed: ${message}`);
  revealModules();
  setInterval(revealModules, REVEAL_INTERVAL_MS);
  return (facts) => send({ type: "facts", facts });
}

/**
 * A debugger that attaches is told only of the modules that have a live function, and the engine makes
 * an exported one when it is first read.
 */
function revealModules(): void {
  for (const file of loadedUserFiles())
    attempt(() => Object.getOwnPropertyDescriptors(require.cache[file]?.exports));
}
