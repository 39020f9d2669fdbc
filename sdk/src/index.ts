/** What a suite imports from `forkspec`. */

export type {
  Browser,
  BrowserMatchers,
  BrowserOptions,
  BrowserSession,
  Frame,
  Locator,
  LocatorMatchers,
} from "./browser/types";
export { defineEnvironment } from "./define/environment";
export { dnsName, proxy } from "./define/routes";
export type {
  BuildSecret,
  Command,
  Ctx,
  Env,
  EnvironmentDefinition,
  Image,
  Project,
  ProxyTarget,
  ReadyCheck,
  Route,
  Service,
  ServiceFile,
  ServiceGroup,
  Test,
  TestOptions,
  Volume,
} from "./define/types";
export { assert } from "./expect/assert";
export { expect, expectRaw } from "./expect/expect";
export type { Expectation } from "./expect/types";
export { defineFake, replayFake } from "./fakes";
export type { Fake, FakeDefinition, MatchOptions, ReplayFakeDefinition } from "./fakes/types";
export type {
  Context,
  ExecOptions,
  ExecResult,
  PollOptions,
  ServiceContext,
  SpectestFetch,
  TestContext,
} from "./ops/types";
export type {
  Carrier,
  Provenanced,
  Unwrap,
  Wrapped,
  WrappedArray,
  WrappedObject,
  WrappedResponse,
} from "./provenance/types";
export { field } from "./provenance/wrap";
export type { OpenTerminalOptions, Terminal, TerminalOptions, TerminalResult } from "./terminal/types";
