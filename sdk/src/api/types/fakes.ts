/** What a suite can say about fakes, as types. */

import type { MaybeWrapped, Wrapped } from "../../core/provenance/types";

declare const helpers: unique symbol;

/** What goes under one key of `fakes`. */
export interface Fake<Helpers = unknown> {
  readonly name: string;
  readonly [helpers]: Helpers;
}

export interface FakeDefinition<State, Helpers> {
  name: string;
  /** `*.example.com` stands for every name below example.com. */
  hostnames: readonly string[];
  /** Called once. The state is changed in place, and forks with the test. */
  state?: () => State;
  /** `request.url` is absolute. */
  handler: (request: Request, state: State) => Response | Promise<Response>;
  /** Called once, on first use. What it returns is `ctx.fakes.<key>`. */
  helpers?: (context: { state: State }) => Helpers;
}

export interface ReplayFakeDefinition {
  name: string;
  hostnames: readonly string[];
  /** Default: "auto". `forkspec test` replays in every mode. */
  mode?: "auto" | "record" | "replay";
  /** Each secret's name, and the placeholder that the app holds in its stead. */
  secrets?: Readonly<Record<string, string>>;
  /** More names of fields and headers in which the real service issues a token. */
  tokens?: readonly string[];
  /** A JSON file of the project. Default: `cassettes/<key>.json` in the suite's folder. */
  cassette?: string;
  match?: MatchOptions;
}

/** By default a request matches on its method, URL and body. */
export interface MatchOptions {
  /** Parameters that don't count, or `true` for all. */
  ignoreQuery?: boolean | readonly string[];
  /** JSON or form fields that don't count, at any depth, or `true` for the whole body. */
  ignoreBody?: boolean | readonly string[];
  /** Paths such as `/uploads/*`, where a `*` matches any one segment. */
  paths?: readonly string[];
  /** Request headers that count. */
  headers?: readonly string[];
  /** Whether the last answer serves again when all are used. Default: for GET, HEAD and OPTIONS. */
  repeat?: boolean;
}

type Helper<Member> = Member extends (...args: infer Args) => infer Result
  ? (
      ...args: { [Index in keyof Args]: MaybeWrapped<Args[Index]> }
    ) => Result extends Promise<infer Value> ? Promise<Wrapped<Value>> : Wrapped<Result>
  : Wrapped<Member>;

/** The type of `ctx.fakes`, given each fake's helpers by its key. */
export type FakeHelpers<Fakes> = {
  readonly [Key in keyof Fakes]: { readonly [Name in keyof Fakes[Key]]: Helper<Fakes[Key][Name]> };
};
