import type { Task } from "./types";

/** The benchmark edits this function. */
export function progress(tasks: Task[]): string {
  const done = tasks.filter((task) => task.done).length;
  return done === 0 ? `${tasks.length} to do` : `${done} of ${tasks.length} done. Keep going!`;
}
