/** What `ctx.traffic` gives. */

import type { Wrapped } from "../../core/provenance/types";
import type { Unread } from "../../core/wire";

export interface TrafficOptions {
  /** Only what this service sent. */
  from?: string;
  /** Only what was sent to this service. */
  to?: string;
  /** Give what was read, and don't throw, if some calls may be missing. */
  allowGaps?: boolean;
}

interface TrafficCall {
  /** The service that asked. Null for the test or its browser. */
  from: string | null;
  to: string;
  /** Null if it has not ended. */
  durationMs: number | null;
  error: string | null;
}

export interface TrafficRequest extends TrafficCall {
  method: string;
  url: string;
  /** Without the query. */
  path: string;
  status: number | null;
}

export interface TrafficQuery extends TrafficCall {
  /** Its first 4 KiB. */
  sql: string;
  params: (string | null)[];
  /** How many were returned or changed. */
  rows: number | null;
}

export interface TrafficCommand extends TrafficCall {
  /** In capitals. */
  name: string;
  args: string[];
}

export interface Traffic {
  /** HTTP, from the browser, the test or a service. */
  requests: TrafficRequest[];
  /** The services' own queries to Postgres and MySQL. */
  queries: TrafficQuery[];
  /** The services' own commands to Redis. */
  commands: TrafficCommand[];
  /** The lengths of those three. Unlike a `length`, each is wrapped, so `expect` takes it. */
  counts: { requests: number; queries: number; commands: number };
  /** What was only counted. */
  unread: Unread[];
}

export interface TrafficContext {
  /** What has passed inside the stack since the test began. It first waits for the stack to rest. */
  traffic(options?: TrafficOptions): Promise<Wrapped<Traffic>>;
  /** The same, since the start of `body`. */
  traffic(body: () => unknown, options?: TrafficOptions): Promise<Wrapped<Traffic>>;
}
