/** What the fault run looks for. */

export const KINDS = [
  "stray process",
  "stray mount",
  "stray loop device",
  "stray cgroup",
  "stray namespace",
  "stray folder",
  "damaged cassette",
  "damaged index",
  "damaged run record",
  "wrong verdict",
  "wrong ending",
  "failed next run",
  "growth",
] as const;

export type Kind = (typeof KINDS)[number];

export interface Finding {
  kind: Kind;
  what: string;
}

export const found = (kind: Kind, all: readonly string[]): Finding[] => all.map((what) => ({ kind, what }));

export const unless = (isRight: boolean, kind: Kind, what: string): Finding[] =>
  isRight ? [] : [{ kind, what }];
