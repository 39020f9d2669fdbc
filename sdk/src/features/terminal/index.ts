/** `ctx.terminal` and `ctx.openTerminal`. */

import type { Terminal, TerminalResult } from "../../api/types/terminal";
import type { Wrapped } from "../../core/provenance/types";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { wrap } from "../../core/wrapping/wrap";
import { asTyped, openTerminal, outcome, readSize, showing, terminalOp, waitForExit } from "./open";
import { type OpenRequest, Pty } from "./pty";

const OPTIONS = ["cols", "rows", "env", "user", "workdir"];
const ALIASES = { columns: "cols", width: "cols", height: "rows", cwd: "workdir" };

export class Terminals {
  readonly #ptys = new Set<Pty>();
  /** How many terminals each service has had in this fork. */
  readonly #counts = new Map<string, number>();

  run(service: unknown, command: unknown, givenOptions: unknown = {}): Promise<Wrapped<TerminalResult>> {
    const options = Input.argument("ctx.terminal", unwrapDeep(givenOptions));
    options.fields([...OPTIONS, "input", "timeout"], { ...ALIASES, stdin: "input" });
    const input = options.get("input").optional((field) => asTyped(field.text()));
    const timeout = options.get("timeout").optional((field) => field.milliseconds());
    const { request, name, shown } = this.#plan("ctx.terminal", service, command, options);
    return terminalOp({ service: request.service, name }, "run", shown, async (entry) => {
      const output: string[] = [];
      const pty = await Pty.open(name, request, (text) => output.push(text));
      this.#ptys.add(pty);
      try {
        await showing(pty, entry, async () => {
          if (input) await pty.use({ input });
          await waitForExit(pty, entry, timeout);
        });
      } finally {
        // A command that ran out of time is hung up on.
        await pty.use({ close: true }).catch(() => {});
        this.#ptys.delete(pty);
      }
      return wrap({ ...outcome(pty), output: output.join("") }, entry);
    });
  }

  open(service: unknown, command: unknown = ["/bin/sh"], givenOptions: unknown = {}): Promise<Terminal> {
    const options = Input.argument("ctx.openTerminal", unwrapDeep(givenOptions)).fields(OPTIONS, ALIASES);
    const { request, name, shown } = this.#plan("ctx.openTerminal", service, command, options);
    return terminalOp({ service: request.service, name }, "open", shown, async () => {
      const pty = await Pty.open(name, request);
      this.#ptys.add(pty);
      return openTerminal(pty);
    });
  }

  async endTest(): Promise<void> {
    await Promise.allSettled([...this.#ptys].map((pty) => pty.endTest()));
  }

  #plan(
    owner: string,
    givenService: unknown,
    givenCommand: unknown,
    options: Input,
  ): { request: OpenRequest; name: string; shown: string } {
    const service = Input.argument("the service's key", givenService).string();
    const written = unwrapDeep(givenCommand);
    const request: OpenRequest = {
      type: "openTerminal",
      service,
      command: Input.argument(`the command of ${owner}`, written).nonEmptyCommand(),
      env: { TERM: "xterm-256color", ...options.get("env").variables() },
      user: options.get("user").optional((user) => user.string()),
      workdir: options.get("workdir").optional((workdir) => workdir.absolutePath()),
      cols: options.get("cols").optional(readSize) ?? 80,
      rows: options.get("rows").optional(readSize) ?? 24,
    };
    const count = (this.#counts.get(service) ?? 0) + 1;
    this.#counts.set(service, count);
    const shown = typeof written === "string" ? written : request.command.map(Bun.$.escape).join(" ");
    return { request, name: count === 1 ? service : `${service} (${count})`, shown };
  }
}
