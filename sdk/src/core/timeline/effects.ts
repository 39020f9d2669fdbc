/** What an attempt of a poll may do only if it turns out to be the last. */

import { type Attempt, currentScope, type JobScope } from "./job";

/** Runs `effect` now, or in a poll once its attempt is kept. It never runs after its job. */
export function onceCounted(effect: () => void, scope: JobScope | null = currentScope()): void {
  let attempt = scope?.attempt;
  while (attempt?.isKept) attempt = attempt.outer;
  if (attempt) attempt.effects.push(effect);
  else if (scope && !scope.job.ended) effect();
}

/** `scope` is the poll's own. */
export function keepEffects(attempt: Attempt, scope: JobScope | null): void {
  attempt.isKept = true;
  for (const effect of attempt.effects.splice(0)) onceCounted(effect, scope);
}
