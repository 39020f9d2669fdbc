/** Tells one start of the application's server from the next. */

/** Gives nothing while it is down. */
export async function serverPid(): Promise<number | undefined> {
  try {
    const response = await fetch("http://127.0.0.1:3000/api/health");
    return ((await response.json()) as { pid: number }).pid;
  } catch {
    return undefined;
  }
}
