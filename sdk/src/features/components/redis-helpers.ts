/** `ctx.svc.<key>` of a Redis service. */

import type { MaybeWrapped } from "../../core/provenance/types";
import { unwrapShallow } from "../../core/provenance/unwrap";
import { describeValue } from "../../core/source/input";
import { SuiteError } from "../../core/source/problem";
import { helperOp, type Result } from "./helper";

type Key = MaybeWrapped<string>;
type Value = MaybeWrapped<string | number | bigint>;
type Count = MaybeWrapped<number>;

interface Shortcuts {
  get(key: Key): Result<string | null>;
  /** `options` are the command's own, such as `"EX", 60`. */
  set(key: Key, value: Value, ...options: Value[]): Result<string | null>;
  del(...keys: Key[]): Result<number>;
  exists(...keys: Key[]): Result<number>;
  incr(key: Key): Result<number>;
  expire(key: Key, seconds: Count): Result<number>;
  ttl(key: Key): Result<number>;
  keys(pattern: Key): Result<string[]>;
  hget(key: Key, field: Key): Result<string | null>;
  hset(key: Key, ...fieldsAndValues: Value[]): Result<number>;
  hgetall(key: Key): Result<Record<string, string>>;
  lpush(key: Key, ...values: Value[]): Result<number>;
  rpush(key: Key, ...values: Value[]): Result<number>;
  lrange(key: Key, start: Count, stop: Count): Result<string[]>;
  llen(key: Key): Result<number>;
  sadd(key: Key, ...members: Value[]): Result<number>;
  smembers(key: Key): Result<string[]>;
  publish(channel: Key, message: Value): Result<number>;
}

export interface RedisHelpers extends Shortcuts {
  /** Any command: `command<number>("ZCARD", "scores")`. */
  command<Reply = unknown>(name: string, ...args: Value[]): Result<Reply>;
  url: string;
}

const SHORTCUTS = [
  "get",
  "set",
  "del",
  "exists",
  "incr",
  "expire",
  "ttl",
  "keys",
  "hget",
  "hset",
  "hgetall",
  "lpush",
  "rpush",
  "lrange",
  "llen",
  "sadd",
  "smembers",
  "publish",
] as const satisfies (keyof Shortcuts)[];

export function redisHelpers(service: string, url: string): RedisHelpers {
  let connection: Promise<Bun.RedisClient> | undefined;
  // Bun's own reconnection sends unanswered commands again, and an INCR must not run twice.
  const open = async (): Promise<Bun.RedisClient> => {
    const client = new Bun.RedisClient(url, { autoReconnect: false });
    await client.connect();
    return client;
  };
  const connected = (): Promise<Bun.RedisClient> => {
    connection = connection?.then((client) => (client.connected ? client : open()), open) ?? open();
    return connection;
  };

  const command = (given: unknown, ...values: unknown[]): Promise<unknown> => {
    const name = argumentText(given, "redis: the command's name").toUpperCase();
    const args = values.map((value, index) => argumentText(value, `redis ${name}: argument ${index + 1}`));
    return helperOp(service, name, args, async () => plain(await (await connected()).send(name, args)));
  };
  const shortcuts = SHORTCUTS.map((name) => [name, (...values: unknown[]) => command(name, ...values)]);
  return { ...Object.fromEntries(shortcuts), command, url };
}

function argumentText(given: unknown, what: string): string {
  const value = unwrapShallow(given);
  if (["string", "number", "bigint"].includes(typeof value)) return String(value);
  const help =
    typeof value === "object" && value !== null ? "pass it through JSON.stringify" : "give a string";
  throw new SuiteError(`${what} must be a string or a number, but is ${describeValue(value)}`, help);
}

/** Bun gives a map no prototype, which a strict comparison with a literal would notice. */
function plain(reply: unknown): unknown {
  return typeof reply === "object" && reply !== null && !Object.getPrototypeOf(reply) ? { ...reply } : reply;
}
