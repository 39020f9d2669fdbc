/** What a suite imports from `forkspec/components`. */

export type { PostgresHelpers, PostgresOptions, PostgresService } from "./postgres";
export { postgres } from "./postgres";
export type { RedisOptions, RedisService } from "./redis";
export { redis } from "./redis";
export type { RedisHelpers } from "./redis-helpers";
export type { Sql } from "./sql";
export * from "../compose";
