/** Makes a harness one that `forkspec debug` can stop and show. No other run loads this folder. */

import inspector from "node:inspector";
import type { Socket } from "bun";
import type { Page } from "playwright-core";
import { debugging } from "../../core/debugging";
import { encodeLine } from "../../core/runner";
import { callerLocation } from "../../core/source/frames";
import { DEBUG_CONTROL, type FromDebugged, type ToDebugged, type ToHarness } from "../../core/wire";
import { runningChromium } from "../../features/browser/chromium";
import { importModule } from "../loading/load";
import { startWorker } from "./inspector/start-worker";
import { Limits } from "./limits";
import { describePages, keepDialogs } from "./pages";
import { serveView } from "./view/serve";

const LOOK_INTERVAL_MS = 100;

export async function startDebugging({
  module,
  project,
}: Extract<ToHarness, { type: "debug" }>): Promise<void> {
  // A debugger needs the module's source map before it can place a breakpoint. The test reports an error.
  await importModule(module).catch(() => {});
  const show = inspector.url() ? await startWorker(project) : serveView(runningChromium);
  const limits = new Limits();
  let runner: Socket | undefined;
  let stop: PromiseWithResolvers<void> | undefined = Promise.withResolvers();
  let isHeld = false;
  let front: Page | undefined;
  let hadPage: boolean | undefined;

  const send = (message: FromDebugged): void => void runner?.write(encodeLine(message));
  const look = async (): Promise<void> => {
    const pages = await describePages(front);
    show(pages);
    const hasPage = pages.length > 0;
    if (!runner || hasPage === hadPage) return;
    hadPage = hasPage;
    send({ type: "hasPage", value: hasPage });
  };
  const follow = async (): Promise<void> => {
    limits.hold(isHeld || stop !== undefined);
    await keepDialogs(stop !== undefined);
  };
  const receive = async (message: ToDebugged): Promise<void> => {
    const ended = message.type === "resume" ? stop : undefined;
    if (message.type === "holdLimits") isHeld = message.held;
    else stop = message.type === "stop" ? (stop ?? Promise.withResolvers()) : undefined;
    await follow();
    ended?.resolve();
  };

  debugging.pause = async (page) => {
    const location = callerLocation();
    while (stop) await stop.promise;
    stop = Promise.withResolvers();
    const resumed = stop.promise;
    front = page;
    await follow();
    send({ type: "paused", location });
    await resumed;
    front = undefined;
  };

  let unread = "";
  Bun.listen({
    unix: `\0${DEBUG_CONTROL}`,
    socket: {
      open(socket) {
        runner = socket;
      },
      data(_, chunk) {
        const lines = (unread + chunk.toString()).split("\n");
        unread = lines.pop() ?? "";
        for (const line of lines) void receive(JSON.parse(line));
      },
    },
  });
  await follow();
  setInterval(look, LOOK_INTERVAL_MS);
}
