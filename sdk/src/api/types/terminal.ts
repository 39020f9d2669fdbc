/** The types of `ctx.terminal` and `ctx.openTerminal`. */

import type { Carrier, MaybeWrapped, Wrapped } from "../../core/provenance/types";

type TerminalCommand = MaybeWrapped<string> | readonly MaybeWrapped<string>[];

export interface OpenTerminalOptions {
  /** Default: 80. */
  cols?: number;
  /** Default: 24. */
  rows?: number;
  env?: Readonly<Record<string, MaybeWrapped<string>>>;
  user?: string;
  workdir?: string;
}

export interface TerminalOptions extends OpenTerminalOptions {
  /** Typed as soon as the command has started. */
  input?: MaybeWrapped<string>;
  /** In milliseconds. */
  timeout?: number;
}

export interface TerminalResult {
  exitCode: number;
  /** The rows that are in view at the end. */
  screen: string;
  /** The same with the rows that scrolled away, and with wrapped lines joined. */
  text: string;
  /** All that the command wrote, escape codes included. */
  output: string;
}

export interface TerminalWait {
  /** In milliseconds. Default: 30,000. */
  timeout?: number;
}

export interface Terminal {
  /** A newline is sent as the Enter key. */
  type(text: MaybeWrapped<string>): Promise<void>;
  /** A key as Playwright names it: `Enter`, `ArrowUp`, `Control+C`. */
  press(key: string): Promise<void>;
  /** The rows that are in view now. */
  screen(): Promise<Carrier<string>>;
  /** Waits until the screen holds the text, matches the pattern or passes the test, and gives it. */
  waitFor(
    condition: MaybeWrapped<string> | RegExp | ((screen: string) => unknown),
    options?: TerminalWait,
  ): Promise<Carrier<string>>;
  waitForExit(options?: TerminalWait): Promise<Wrapped<Omit<TerminalResult, "output">>>;
  resize(cols: number, rows: number): Promise<void>;
  /** Hangs up, as closing a terminal's window does. */
  close(): Promise<void>;
}

export interface TerminalContext {
  /** Runs a command on a PTY until it exits. An exit code other than 0 is a result, not an error. */
  terminal(
    service: string,
    command: TerminalCommand,
    options?: TerminalOptions,
  ): Promise<Wrapped<TerminalResult>>;
  /** Starts a command on a PTY that stays open, in children too. The default is `/bin/sh`. */
  openTerminal(service: string, command?: TerminalCommand, options?: OpenTerminalOptions): Promise<Terminal>;
}
