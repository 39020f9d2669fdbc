/** One use of a helper that the suite wrote, for a fake or a service, as a row of the timeline. */

import { inspect } from "node:util";
import { setNote } from "../../core/provenance/link";
import { type DetailOf, errorMessage, TimelineEntry } from "../../core/timeline/entry";
import { recordItems, recordText, shorten } from "../../core/timeline/payload";
import type { JsonValue } from "../../core/wire";

export class HelperUse {
  readonly entry: TimelineEntry<DetailOf<"helper">>;

  /** `args` are plain. */
  constructor(service: string, name: string, args: unknown[]) {
    setNote(undefined);
    this.entry = new TimelineEntry({
      kind: "helper",
      service,
      name,
      args: recordArguments(args),
      value: null,
    });
    this.entry.publish();
  }

  /** The ops of `work` go under this row. */
  run(work: () => unknown): unknown {
    try {
      return this.entry.enclose(work);
    } catch (error) {
      return this.fail(error);
    }
  }

  /** `shown` is what the helper gave, if anything. */
  succeed(shown: string | null): void {
    this.entry.detail.value = shown === null ? null : recordText(shown);
    this.entry.end();
  }

  fail(error: unknown): never {
    this.entry.end(shorten(errorMessage(error)));
    throw error;
  }
}

function recordArguments(args: unknown[]): JsonValue[] {
  try {
    return recordItems(args);
  } catch {
    // A value that refers to itself has no JSON.
    return recordItems(args.map((argument) => inspect(argument)));
  }
}
