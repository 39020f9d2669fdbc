/** What tests, setups and helpers can do. */

import type { Carrier, MaybeWrapped, Unwrap, Wrapped, WrappedResponse } from "../../core/provenance/types";
import type { BrowserContext } from "./browser";
import type { Service, Test } from "./environment";
import type { FakeHelpers } from "./fakes";
import type { ServiceHelpers } from "./helpers";
import type { TerminalContext } from "./terminal";
import type { TrafficContext } from "./traffic";

export interface FetchInit extends Omit<RequestInit, "headers" | "body"> {
  headers?: RequestInit["headers"] | Record<string, MaybeWrapped<string>>;
  body?: RequestInit["body"] | Carrier<string>;
}

export type SpectestFetch = (
  input: MaybeWrapped<string> | URL | Request,
  init?: FetchInit,
) => Promise<WrappedResponse>;

export interface ExecOptions {
  env?: Readonly<Record<string, MaybeWrapped<string>>>;
  user?: string;
  workdir?: string;
  stdin?: MaybeWrapped<string>;
  /** In milliseconds. */
  timeout?: number;
}

export interface ExecResult {
  stdout: string;
  stderr: string;
  exitCode: number;
}

export type AttachOptions = (
  | { body: MaybeWrapped<string> | MaybeWrapped<Uint8Array> | Wrapped<Buffer> }
  | { path: MaybeWrapped<string> }
) & { contentType?: string };

export interface PollOptions {
  /** In milliseconds. Default: 30,000. */
  timeout?: number;
  /** The pause between attempts, in milliseconds. Default: from 10, doubling up to 250. */
  interval?: number;
}

/** What these change holds in this test's fork and its children alone. */
export interface ControlContext {
  /** Adds a service. Gives its helpers, once it is ready and set up. */
  startService<Helpers = undefined>(key: string, service: Service<Helpers>): Promise<ServiceHelpers<Helpers>>;
  /** Ends its processes. Its files stay. */
  stopService(key: string): Promise<void>;
  /** Stops it if it runs, starts it on the files that it has, and waits until it is ready. */
  restartService(key: string): Promise<void>;
  readonly network: {
    /** Nothing passes between two services, or a service and a fake, until `heal`. */
    cut(a: string, b: string): Promise<void>;
    /** Mends every cut. */
    heal(): Promise<void>;
    heal(a: string, b: string): Promise<void>;
  };
}

/** The clock of every process in this fork. It runs on after a move, and children inherit it. */
export interface Clock {
  /** As if the whole stack had slept for `"14d"`, `"1h30m"` or so many milliseconds: due timers fire once. */
  advance(duration: MaybeWrapped<string | number>): Promise<void>;
  /** Moves only the wall clock, in either direction. A string is ISO 8601 with a zone. No timer fires. */
  set(time: MaybeWrapped<Date | string>): Promise<void>;
  now(): Date;
}

/** `Svc` and `Fakes` map each service's and each fake's key to its helpers. */
export interface Context<Svc, Fakes = unknown>
  extends ControlContext,
    BrowserContext,
    TerminalContext,
    TrafficContext {
  fetch: SpectestFetch;
  /** Runs a command in a service. An exit code other than 0 is a result, not an error. */
  exec(
    service: string,
    command: string | readonly MaybeWrapped<string>[],
    options?: ExecOptions,
  ): Promise<Wrapped<ExecResult>>;
  /** Repeats `probe` until it gives something that is not false, zero or empty. */
  poll<T>(
    label: string,
    probe: () => T | Promise<T>,
    options?: PollOptions,
  ): Promise<Wrapped<Unwrap<NonNullable<T>>>>;
  /** What the service has written since it started. */
  logs(service: string): Promise<Carrier<string>>;
  /** A text file of the project. */
  readFile(path: string): Promise<Carrier<string>>;
  /** Puts the ops of `body` under one row of the timeline, and returns what it returns. */
  step<T>(label: string, body: () => T | Promise<T>): Promise<T>;
  readonly clock: Clock;
  readonly svc: { [Key in keyof Svc]: ServiceHelpers<Svc[Key]> };
  readonly fakes: FakeHelpers<Fakes>;
}

// biome-ignore lint/suspicious/noExplicitAny: a service is typed before its environment is
export interface ServiceContext extends Context<Record<string, any>, Record<string, any>> {
  /** This service's key, which is also its hostname. */
  readonly service: string;
}

export interface TestContext<Svc, Parent, Fakes = unknown> extends Context<Svc, Fakes> {
  /** What the parent returned. */
  readonly parent: Parent;
  /** What an ancestor returned. */
  of<Result>(ancestor: Test<Result>): Result;
  /** Puts a file in this test's report. */
  attach(name: MaybeWrapped<string>, options: AttachOptions): Promise<void>;
}
