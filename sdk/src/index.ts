/** What a suite imports from `forkspec`. */

export { defineEnvironment } from "./define/environment";
export type {
  Command,
  Ctx,
  Env,
  EnvironmentDefinition,
  Image,
  Project,
  ReadyCheck,
  Service,
  ServiceFile,
  Test,
  TestOptions,
  Volume,
} from "./define/types";
export { assert } from "./expect/assert";
export { expect, expectRaw } from "./expect/expect";
export type { Expectation } from "./expect/types";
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
