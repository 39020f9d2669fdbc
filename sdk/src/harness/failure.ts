/** Turns what a job threw, or left undone, into a `Failure`. */

import { assertionFailures } from "../expect/record";
import { PollTimeout } from "../ops/poll";
import { errorFrames, type Frame, frameLocation, projectPath } from "../source/frames";
import { SuiteError } from "../source/problem";
import { errorMessage } from "../timeline/entry";
import { errorSources, type Obligation } from "../timeline/job";
import { shorten } from "../timeline/payload";
import type { Failure, Location, Problem } from "../wire";

/** Failures that are the suite's own mistake, and so never the one that `fails` expects. */
export const misuses = new WeakSet<Failure>();

export function misuse(failure: Failure): Failure {
  misuses.add(failure);
  return failure;
}

function isMisuse(error: unknown): boolean {
  if (error instanceof PollTimeout) return isMisuse(error.cause);
  if (error instanceof SuiteError || error instanceof ReferenceError) return true;
  return assertionFailures.has(error as object) && errorMessage(error).includes(" is a promise: await it");
}

export function errorFailure(error: unknown): Failure {
  // A poll that timed out on an assertion shows that assertion's diff.
  const cause = error instanceof PollTimeout ? error.cause : error;
  const assertion = assertionFailures.get(cause as object);
  const source = errorSources.get(error as object);
  // A step only passes on what its body threw.
  const thrower = source?.entry?.detail.kind === "step" ? undefined : source;
  const candidates = [assertion?.entry.frames, thrower?.frames, errorFrames(error), source?.frames];
  const frames = candidates.find((candidate) => candidate?.length) ?? [];

  let message = errorMessage(error);
  if (error instanceof SuiteError) {
    message = withHelp(message, error.help);
  } else if (!assertion && !(error instanceof PollTimeout)) {
    if (thrower?.entry) message = `${thrower.what} failed: ${message}`;
    else if (!(error instanceof Error)) message = `a value that is not an Error was thrown: ${message}`;
    else if (error.name !== "Error" && error.message) message = `${error.name}: ${message}`;
  }
  const result = {
    ...failure(message, frames, error instanceof SuiteError ? error.location : null),
    expected: assertion?.expected ?? null,
    actual: assertion?.actual ?? null,
    seq: assertion?.entry.seq ?? thrower?.entry?.seq ?? null,
  };
  return isMisuse(error) ? misuse(result) : result;
}

export function obligationFailure({ complaint, help, frames, entry }: Obligation): Failure {
  return misuse({ ...failure(withHelp(complaint, help), frames), seq: entry?.seq ?? null });
}

export function problemFailure({ message, details, help, location }: Problem): Failure {
  return failure(withHelp([message, ...details].join("\n"), help), [], location);
}

function withHelp(message: string, help: string | null): string {
  return help ? `${message}\nhelp: ${help}` : message;
}

function failure(message: string, frames: Frame[], location: Location | null = null): Failure {
  const stack = frames.map(({ name, path, line, column }) => {
    const place = `${projectPath(path)}:${line}:${column}`;
    return name && name !== "<anonymous>" ? `at ${name} (${place})` : `at ${place}`;
  });
  const callers = frames.slice(1).map((frame) => frameLocation(frame)?.text ?? "");
  return {
    ...(callers.length > 0 && { callers }),
    message: shorten(message),
    location: location ?? frameLocation(frames[0]),
    stack: stack.length > 0 ? stack.join("\n") : null,
    expected: null,
    actual: null,
    seq: null,
  };
}
