/** A repeatable source of choices for property tests. */
export function seeded(seed) {
  let state = seed;
  const below = (count) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * count);
  };
  return {
    below,
    pick: (items) => items[below(items.length)],
    some: (most, make) => Array.from({ length: below(most + 1) }, make),
  };
}
