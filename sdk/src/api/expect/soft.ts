/** `expect.soft`: a failure that lets its test go on. */

import { misuses } from "../../core/source/problem";
import { onceCounted } from "../../core/timeline/effects";
import { currentScope } from "../../core/timeline/job";

/** Throws the error of a failed assertion, unless it is soft and a test is there to fail later. */
export function raise(error: Error, isSoft: boolean): void {
  const scope = currentScope();
  const failSoftly = scope?.job.failSoftly;
  if (!isSoft || !failSoftly || misuses.has(error)) throw error;
  scope.attempt?.softErrors.push(error);
  onceCounted(() => failSoftly(error));
}
