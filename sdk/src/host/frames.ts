/** Keeps the hook out of stacks. Playwright would take its frames for the user's, and show their code. */

export function withoutOwnFrames<T>(error: T): T {
  if (error instanceof Error && error.stack)
    error.stack = error.stack.replace(/\n +at .*\/preload\.cjs:.*/g, "");
  return error;
}

/** Calls `code` on a stack of its own, from which no `await` leads back here. */
export function apart<Args extends unknown[], T>(
  code: (...args: Args) => Promise<T>,
  ...args: Args
): Promise<T> {
  const bound = (code as (...args: unknown[]) => Promise<T>).bind(null, ...args);
  return new Promise((resolve, reject) => {
    Promise.resolve()
      .then(bound)
      .then(
        (value) => resolve(value),
        (error) => reject(error),
      );
  });
}
