/** Stands between a debugger and Bun's inspector, so that the debugger sees the user's code as written. */

import { fileURLToPath } from "node:url";
import type { ServerWebSocket } from "bun";
import { isUserFile } from "../../../core/source/frames";
import { SDK_ROOT } from "../../../core/source/stack";
import { DEBUG_INSPECTOR } from "../../../core/wire";
import { originalSourceMap } from "./source-map";

interface Message {
  id?: number;
  method?: string;
  params?: { url?: string; sourceMapURL?: string; reason?: string; callFrames?: { url: string }[] };
}

/** The id of the proxy's own commands. A debugger counts up from 0 or 1. */
const OWN_ID = 2 ** 31 - 1;
/** What a rewritten call passes through on its way to the function that it names. */
const WRAPPING = new RegExp(`^${RegExp.escape(SDK_ROOT)}core/wrapping/(runtime|through|invoke)`);

const pathOf = (url = ""): string => (url.startsWith("file://") ? fileURLToPath(url) : "");

/** `project` is the project's root on the host. */
export function serveInspector(inspector: string, project: string): void {
  const links = new Map<object, Link>();
  Bun.serve({
    unix: `\0${DEBUG_INSPECTOR}`,
    fetch: (request, server) => (server.upgrade(request) ? undefined : new Response(null, { status: 426 })),
    websocket: {
      idleTimeout: 0,
      backpressureLimit: 0,
      open: (socket) => void links.set(socket, new Link(socket, new WebSocket(inspector), project)),
      message: (socket, text) => links.get(socket)?.fromDebugger(String(text)),
      close(socket) {
        links.get(socket)?.bun.close();
        links.delete(socket);
      },
    },
  });
}

class Link {
  /** What has come before Bun has answered. */
  readonly #early: string[] = [];
  /** The debugger's command, until the step that it asked for has ended. */
  #step: string | undefined;
  #hidesResume = false;

  constructor(
    private readonly client: ServerWebSocket,
    readonly bun: WebSocket,
    private readonly project: string,
  ) {
    bun.onopen = () => {
      for (const text of this.#early.splice(0)) bun.send(text);
    };
    bun.onmessage = ({ data }) => this.#fromBun(data);
    bun.onclose = () => client.close();
  }

  fromDebugger(text: string): void {
    const [, command] = /"method":\s*"Debugger\.(step\w+|resume|pause)"/.exec(text) ?? [];
    if (command) this.#step = command.startsWith("step") ? command : undefined;
    if (this.bun.readyState === WebSocket.CONNECTING) this.#early.push(text);
    else this.bun.send(text);
  }

  #fromBun(text: string): void {
    const message: Message = JSON.parse(text);
    const { id, method, params } = message;
    if (id === OWN_ID || (method === "Debugger.paused" && this.#stepsOn(message))) return;
    if (method === "Debugger.resumed" && this.#hidesResume) return;
    if (method === "Debugger.scriptParsed" && params?.sourceMapURL) {
      params.sourceMapURL = originalSourceMap(params.sourceMapURL, pathOf(params.url), this.project);
      this.client.send(JSON.stringify(message));
    } else {
      this.client.send(text);
    }
  }

  /** A step ends only in the user's code. Bun's inspector can't be told to skip the rest. */
  #stepsOn({ params }: Message): boolean {
    const paths = params?.callFrames?.map(({ url }) => pathOf(url)) ?? [];
    const [top = ""] = paths;
    this.#hidesResume = this.#step !== undefined && params?.reason !== "exception" && !isUserFile(top);
    if (!this.#hidesResume) {
      this.#step = undefined;
      return false;
    }
    const goesIn = this.#step === "stepInto" && WRAPPING.test(top);
    const next = goesIn ? "stepInto" : paths.some(isUserFile) ? "stepOut" : "resume";
    if (next === "resume") this.#step = undefined;
    this.bun.send(JSON.stringify({ id: OWN_ID, method: `Debugger.${next}` }));
    return true;
  }
}
