/** What a suite imports from `forkspec`. */

export { defineEnvironment } from "./api/define/environment";
export { defineFake, replayFake } from "./api/define/fakes";
export { dnsName, proxy } from "./api/define/routes";
export { assert } from "./api/expect/assert";
export type {
  Browser,
  BrowserMatchers,
  BrowserOptions,
  BrowserSession,
  Frame,
  Locator,
  LocatorMatchers,
  ScreenshotOptions,
} from "./api/types/browser";
export type {
  Clock,
  Context,
  ExecOptions,
  ExecResult,
  PollOptions,
  ServiceContext,
  SpectestFetch,
  TestContext,
} from "./api/types/context";
export type {
  Command,
  Ctx,
  Env,
  EnvironmentDefinition,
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
} from "./api/types/environment";
export type { Expectation } from "./api/types/expect";
export type { Fake, FakeDefinition, MatchOptions, ReplayFakeDefinition } from "./api/types/fakes";
export type { BuildSecret, Image } from "./api/types/image";
export type { Lifecycle } from "./api/types/lifecycle";
export type { AllowedHost, NetworkMembership, PublishedPort } from "./api/types/network";
export type { OpenTerminalOptions, Terminal, TerminalOptions, TerminalResult } from "./api/types/terminal";
export type {
  Traffic,
  TrafficCommand,
  TrafficOptions,
  TrafficQuery,
  TrafficRequest,
} from "./api/types/traffic";
export type {
  Carrier,
  Provenanced,
  Unwrap,
  Wrapped,
  WrappedArray,
  WrappedObject,
  WrappedResponse,
} from "./core/provenance/types";
export { field } from "./core/wrapping/wrap";
export { devices } from "./features/browser/devices";
export { expect, expectRaw } from "./features/expect";
