/** What a suite imports from `forkspec/components`. */

export type { K3sOptions, KubernetesGroup, KubernetesOptions } from "../features/components/kubernetes";
export { k3s, kubernetes } from "../features/components/kubernetes";
export type {
  KubernetesHelpers,
  KubernetesName,
  KubernetesObject,
  KubernetesQuery,
} from "../features/components/kubernetes/helpers";
export type { MailOptions, MailService } from "../features/components/mail";
export { mail } from "../features/components/mail";
export type { MailFilter, MailHelpers, MailMessage } from "../features/components/mail-helpers";
export type { MysqlHelpers, MysqlOptions, MysqlService } from "../features/components/mysql";
export { mysql } from "../features/components/mysql";
export type { PostgresHelpers, PostgresOptions, PostgresService } from "../features/components/postgres";
export { postgres } from "../features/components/postgres";
export type { RedisOptions, RedisService } from "../features/components/redis";
export { redis } from "../features/components/redis";
export type { RedisHelpers } from "../features/components/redis-helpers";
export type { S3Options, S3Service } from "../features/components/s3";
export { s3 } from "../features/components/s3";
export type { S3Entry, S3Helpers, S3Object } from "../features/components/s3-helpers";
export type { Sql } from "../features/components/sql";
export type { Supabase, SupabaseHelpers, SupabaseOptions } from "../features/components/supabase";
export { supabase } from "../features/components/supabase";
export * from "../features/compose";
