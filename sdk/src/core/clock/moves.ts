/** Finds the real moment of a time that was read from the fork's wall clock, which may have jumped since. */

/** By `performance.now()`: the wall clock has not jumped since then. It is in the future during a move. */
let steadySince = Number.NEGATIVE_INFINITY;

export async function whileMoving(request: Promise<unknown>): Promise<void> {
  steadySince = Number.POSITIVE_INFINITY;
  try {
    await request;
  } finally {
    steadySince = performance.now();
  }
}

/** For times that have just arrived. One that may be from before a move counts as the present. */
export function realMoments(): (wallTime: number) => number {
  const [now, wallNow] = [performance.now(), Date.now()];
  return (wallTime) => {
    const moment = now - (wallNow - wallTime);
    return moment >= steadySince && moment <= now ? moment : now;
  };
}
