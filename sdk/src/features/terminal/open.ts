/** What `ctx.openTerminal` gives, and the waits that `ctx.terminal` shares. */

import type { Terminal } from "../../api/types/terminal";
import { unwrapDeep } from "../../core/provenance/unwrap";
import { Input } from "../../core/source/input";
import { type DetailOf, op, type TimelineEntry } from "../../core/timeline/entry";
import { formatInline } from "../../core/timeline/format";
import { everyPassword, MASK } from "../../core/timeline/passwords";
import { recordText, shorten } from "../../core/timeline/payload";
import { readTimeout } from "../../core/waiting";
import { wrap } from "../../core/wrapping/wrap";
import { keySequence } from "./keys";
import type { Pty } from "./pty";

export type TerminalEntry = TimelineEntry<DetailOf<"terminal">>;

const LONGEST_PAUSE_MS = 25;
/** The end of a screen that asks for a secret, as `[sudo] password for ann:` does. */
const SECRET_PROMPT = /(pass(word|phrase|code)|secret|token|\bpin\b|(?:api.?|\b)key)[^\n]*[:?>›]$/i;

export function terminalOp<T>(
  { service, name }: { service: string; name: string },
  action: string,
  input: string | null,
  work: (entry: TerminalEntry) => Promise<T>,
): Promise<T> {
  const what = `${action} in terminal "${name}"`;
  const detail = {
    kind: "terminal",
    service,
    terminal: name,
    action,
    input: input && shorten(input),
    screen: null,
    exitCode: null,
  } as const;
  return op<"terminal", T>(what, detail, work);
}

/** Whatever `work` does, its event shows the screen that it left. */
export async function showing<T>(pty: Pty, entry: TerminalEntry, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } finally {
    Object.assign(entry.detail, { screen: recordText(pty.screen.visible()), exitCode: pty.exitCode });
  }
}

/** `goal` completes "waiting for". */
async function waitUntil(
  pty: Pty,
  entry: TerminalEntry,
  goal: string,
  timeout: number | null,
  isMet: () => unknown,
): Promise<void> {
  const deadline = performance.now() + (timeout ?? Number.POSITIVE_INFINITY);
  for (let pause = 1; !entry.scope?.job.ended; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const { changes } = pty;
    await pty.use();
    const { ended } = pty;
    if (unwrapDeep(await isMet())) return;
    if (ended || performance.now() > deadline) {
      const why = ended ? howItEnded(pty) : `timed out after ${timeout} ms`;
      const rows = pty.screen.visible().replace(/^/gm, "  | ").replace(/ +$/gm, "");
      throw new Error(`${why}, waiting for ${goal}. The screen:\n${rows}`);
    }
    if (pty.changes === changes) await Bun.sleep(pause);
    else pause = 1;
  }
  throw new Error("its test has ended");
}

export function waitForExit(pty: Pty, entry: TerminalEntry, timeout: number | null): Promise<void> {
  return waitUntil(pty, entry, "the command to exit", timeout, () => pty.exitCode !== null);
}

function howItEnded(pty: Pty): string {
  return pty.closed ? "the terminal was closed" : `the command exited with code ${pty.exitCode}`;
}

/** A terminal's Enter key sends a carriage return. */
export function asTyped(text: string): string {
  return text.replace(/\r?\n/g, "\r");
}

export function readSize(input: Input): number {
  return input.integer(2, 1000);
}

function readCondition(condition: unknown, pty: Pty): [string, (screen: string) => unknown] {
  if (typeof condition === "function") return [String(condition), (screen) => condition(screen)];
  if (condition instanceof RegExp) return [String(condition), (screen) => screen.search(condition) >= 0];
  const input = Input.argument("the condition of waitFor", condition);
  if (typeof condition !== "string") input.expected("a string, a regular expression or a function");
  // The screen has no blanks at the end of a row, where a prompt such as "Name: " has one.
  const text = input.string();
  const atRowEnd = `${text.trimEnd()}\n`;
  const holds = (view: string): boolean => view.includes(text) || `${view}\n`.includes(atRowEnd);
  return [formatInline(text), (screen) => holds(screen) || holds(pty.screen.visibleLines())];
}

export function openTerminal(pty: Pty): Terminal {
  const act = <T>(
    action: string,
    input: string | null,
    work: (entry: TerminalEntry) => Promise<T>,
  ): Promise<T> => terminalOp(pty, action, input, (entry) => showing(pty, entry, () => work(entry)));
  const send = async (input: () => string): Promise<void> => {
    // The output so far says whether anything still listens, and which codes it wants.
    await pty.use();
    if (pty.ended) throw new Error(howItEnded(pty));
    await pty.use({ input: input() });
  };
  return {
    type(given) {
      const text = Input.argument("the text to type", unwrapDeep(given)).text();
      const [line = ""] = text.split(/[\r\n]/);
      const isSecret =
        line !== "" && !/^(y|n|yes|no)$/i.test(line) && SECRET_PROMPT.test(pty.screen.visible());
      if (isSecret) everyPassword.add(line);
      return act("type", isSecret ? MASK + text.slice(line.length) : text, () => send(() => asTyped(text)));
    },
    press(given) {
      const key = Input.argument("the key to press", unwrapDeep(given)).text();
      // An unknown key fails here, where the error can name its line.
      keySequence(key, false);
      return act("press", key, () => send(() => keySequence(key, pty.screen.applicationCursor)));
    },
    screen: () =>
      act("screen", null, async (entry) => {
        await pty.use();
        return wrap(pty.screen.visible(), entry);
      }),
    waitFor(condition, options) {
      const [goal, test] = readCondition(unwrapDeep(condition), pty);
      const timeout = readTimeout("a terminal's waitFor", options);
      return act("waitFor", goal, async (entry) => {
        let screen = "";
        await waitUntil(pty, entry, shorten(goal, 200), timeout, () => {
          screen = pty.screen.visible();
          return test(screen);
        });
        return wrap(screen, entry);
      });
    },
    waitForExit(options) {
      const timeout = readTimeout("a terminal's waitForExit", options);
      return act("waitForExit", null, async (entry) => {
        await waitForExit(pty, entry, timeout);
        return wrap(outcome(pty), entry);
      });
    },
    resize(givenCols, givenRows) {
      const cols = readSize(Input.argument("the number of columns", givenCols));
      const rows = readSize(Input.argument("the number of rows", givenRows));
      return act("resize", `${cols}x${rows}`, () => pty.use({ resize: [cols, rows] }));
    },
    close: () => act("close", null, () => pty.use({ close: true })),
  };
}

/** For a command that has exited. */
export function outcome(pty: Pty): { exitCode: number; screen: string; text: string } {
  return { exitCode: pty.exitCode as number, screen: pty.screen.visible(), text: pty.screen.text() };
}
