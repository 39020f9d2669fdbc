/** Starts the thread that goes on while the test stands at a breakpoint. */

import inspector from "node:inspector";
import { debugging } from "../../../core/debugging";
import type { PageFacts } from "../view/page-ids";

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
  return (facts) => send({ type: "facts", facts });
}
