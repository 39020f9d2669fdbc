/** A cassette's calls, by their requests. Bodies stay on disk, since each fork has a copy of memory. */

import type * as wire from "../../core/wire";
import { type CassetteRequest, type CassetteResponse, readCall, readCassette } from "./cassette";
import { distance, factsOf, idOf, type RequestFacts } from "./facts";
import { fit, hasMarks, restore, type Values, withMarks } from "./marks";
import type { Span } from "./outline";

/** The recorded answers to one request, in order. */
export interface Track {
  calls: [Span, ...Span[]];
  /** How often it has been asked for. It lives in memory, so it forks. */
  position: number;
}

interface Nearest {
  request: CassetteRequest;
  sent: RequestFacts;
  recorded: RequestFacts;
  far: number;
}

export class Tracks {
  readonly #byId = new Map<string, Track>();
  /** Those whose requests have marks, and so match more than one request. */
  readonly #marked = new Map<Track, RequestFacts>();
  readonly #values: Values = new Map();
  readonly hasCassette: boolean;

  constructor(
    private readonly replay: wire.Replay,
    owner: wire.Location | null,
  ) {
    this.hasCassette = readCassette(replay.cassette, owner, ({ request }, span) => {
      const facts = factsOf(request, replay.matching);
      const id = idOf(facts);
      const known = this.#byId.get(id);
      if (known) return void known.calls.push(span);
      const track: Track = { calls: [span], position: 0 };
      this.#byId.set(id, track);
      if (hasMarks(facts)) this.#marked.set(track, facts);
    });
  }

  find(facts: RequestFacts): Track | undefined {
    const exact = this.#byId.get(idOf(facts));
    if (exact) return exact;
    const fitting = [...this.#marked].flatMap(([track, recorded]) => {
      const found = fit(facts, recorded);
      return found ? [{ track, ...found }] : [];
    });
    const [best] = fitting.sort((a, b) => b.closeness - a.closeness);
    for (const [stem, value] of best?.values ?? []) this.#values.set(stem, value);
    return best?.track;
  }

  answer(span: Span): CassetteResponse {
    return restore(readCall(this.replay.cassette, span).response, this.#values);
  }

  /** The recorded request that differs least, and the facts of both. */
  nearest(facts: RequestFacts): Nearest | null {
    let best: Nearest | null = null;
    for (const { calls } of this.#byId.values()) {
      const { request } = readCall(this.replay.cassette, calls[0]);
      const recorded = factsOf(request, this.replay.matching);
      const sent = withMarks(facts, recorded);
      const far = distance(sent, recorded);
      if (!best || far < best.far) best = { request, sent, recorded, far };
    }
    return best;
  }
}
