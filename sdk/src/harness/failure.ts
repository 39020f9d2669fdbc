/** Turns what a job threw, or left undone, into a `JobFailure`. */

import { assertionFailures } from "../api/expect/record";
import { PollTimeout } from "../api/ops/poll";
import { errorFrames, frameLocation, projectPath, type StackFrame } from "../core/source/frames";
import { errorsWithHelp, misuses, SuiteError } from "../core/source/problem";
import { errorMessage } from "../core/timeline/entry";
import { errorSources, type Obligation } from "../core/timeline/job";
import { shorten } from "../core/timeline/payload";
import type { JobFailure, Location, Problem } from "../core/wire";

function isMisuse(error: unknown): boolean {
  if (error instanceof PollTimeout) return isMisuse(error.cause);
  return error instanceof SuiteError || error instanceof ReferenceError || misuses.has(error as object);
}

export function errorFailure(error: unknown): JobFailure {
  // A poll that timed out on an assertion shows that assertion's diff.
  const cause = error instanceof PollTimeout ? error.cause : error;
  const assertion = assertionFailures.get(cause as object);
  const source = errorSources.get(error as object);
  // A step only passes on what its body threw.
  const thrower = source?.entry?.detail.kind === "step" ? undefined : source;
  const candidates = [assertion?.entry.frames, thrower?.frames, errorFrames(error), source?.frames];
  const frames = candidates.find((candidate) => candidate?.length) ?? [];

  let message = errorMessage(error);
  if (!assertion && !(error instanceof SuiteError) && !(error instanceof PollTimeout)) {
    if (thrower?.entry) message = `${thrower.what} failed: ${message}`;
    else if (!(error instanceof Error)) message = `a value that is not an Error was thrown: ${message}`;
    else if (error.name !== "Error" && error.message) message = `${error.name}: ${message}`;
  }
  const { help = null, location = null } = error instanceof SuiteError ? error : {};
  return {
    ...misuse(message, help, frames, location),
    kind: isMisuse(error) ? "misuse" : "ordinary",
    hasHelp: Boolean(help) || [error, cause].some((each) => errorsWithHelp.has(each as object)),
    expected: assertion?.expected ?? null,
    actual: assertion?.actual ?? null,
    seq: assertion?.entry.seq ?? thrower?.entry?.seq ?? null,
  };
}

export function obligationFailure({ complaint, help, frames, entry }: Obligation): JobFailure {
  return { ...misuse(complaint, help, frames, null), seq: entry?.seq ?? null };
}

/** For a suite that did not load as it should. */
export function problemFailure({ message, details, help, location }: Problem): JobFailure {
  return misuse([message, ...details].join("\n"), help, [], location);
}

function misuse(
  message: string,
  help: string | null,
  frames: StackFrame[],
  location: Location | null,
): JobFailure {
  const stack = frames.map(({ name, path, line, column }) => {
    const place = `${projectPath(path)}:${line}:${column}`;
    return name && name !== "<anonymous>" ? `at ${name} (${place})` : `at ${place}`;
  });
  const callers = frames.slice(1).map((frame) => frameLocation(frame)?.text ?? "");
  return {
    ...(callers.length > 0 && { callers }),
    kind: "misuse",
    hasHelp: Boolean(help),
    message: shorten(help ? `${message}\nhelp: ${help}` : message),
    location: location ?? frameLocation(frames[0]),
    stack: stack.length > 0 ? stack.join("\n") : null,
    expected: null,
    actual: null,
    seq: null,
  };
}
