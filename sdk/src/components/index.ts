/** What a suite imports from `forkspec/components`. */

export * from "../compose";
export type { K3sOptions, KubernetesGroup, KubernetesOptions } from "./kubernetes";
export { k3s, kubernetes } from "./kubernetes";
export type {
  KubernetesHelpers,
  KubernetesName,
  KubernetesObject,
  KubernetesQuery,
} from "./kubernetes/helpers";
export type { MailOptions, MailService } from "./mail";
export { mail } from "./mail";
export type { MailFilter, MailHelpers, MailMessage } from "./mail-helpers";
export type { PostgresHelpers, PostgresOptions, PostgresService } from "./postgres";
export { postgres } from "./postgres";
export type { RedisOptions, RedisService } from "./redis";
export { redis } from "./redis";
export type { RedisHelpers } from "./redis-helpers";
export type { S3Options, S3Service } from "./s3";
export { s3 } from "./s3";
export type { S3Entry, S3Helpers, S3Object } from "./s3-helpers";
export type { Sql } from "./sql";
export type { Supabase, SupabaseHelpers, SupabaseOptions } from "./supabase";
export { supabase } from "./supabase";
