/** `supabase()`: a project's Supabase stack, as one group of services. */

import { memberKey } from "../../../api/define/group";
import { readHostname } from "../../../api/define/routes";
import { builtInHelpers } from "../../../api/define/setups";
import type { ServiceContext } from "../../../api/types/context";
import type { Service, ServiceGroup } from "../../../api/types/environment";
import type { Input } from "../../../core/source/input";
import { SuiteError } from "../../../core/source/problem";
import { mail } from "../mail";
import type { MailHelpers } from "../mail-helpers";
import { imageOr, readFields, type ServerOptions } from "../options";
import { sqlTag } from "../postgres-sql";
import type { Sql } from "../sql";
import { SUPABASE, UPSTREAM } from "../upstream";
import { type Api, gateway, realtime, rest, storage } from "./apis";
import { auth, smtpVariables } from "./auth";
import { Config } from "./config";
import { ADMIN, database, login, migrations, type Part } from "./database";
import { dbUrl, makeStack, type Stack } from "./stack";

type Member = Api | "db" | "gateway" | "mail";

export interface SupabaseOptions {
  /** The folder that holds config.toml. */
  dir: string;
  /** Default: `supabase.test`. */
  hostname?: string;
  jwtSecret?: string;
  images?: Partial<Record<Member, ServerOptions["image"]>>;
  /** More variables for each member. */
  env?: Partial<Record<Member, Readonly<Record<string, string>>>>;
}

export interface SupabaseHelpers {
  /** As a superuser, whom no policy binds. */
  sql: Sql;
  /** What Auth has sent. */
  readonly mail: MailHelpers;
}

export interface Supabase {
  /** Goes under one key of `services`. */
  group: ServiceGroup<SupabaseHelpers>;
  /** Goes into another service's `dependsOn`. */
  ready: string;
  url: string;
  anonKey: string;
  serviceRoleKey: string;
  appEnv: Record<
    "SUPABASE_URL" | "SUPABASE_ANON_KEY" | "SUPABASE_SERVICE_ROLE_KEY" | "SUPABASE_DB_URL",
    string
  >;
}

const MEMBERS: readonly Member[] = ["db", "auth", "rest", "realtime", "storage", "gateway", "mail"];
const APIS = { auth, realtime, storage, rest } satisfies Record<Api, (stack: Stack) => Part>;
const JWT_SECRET = "forkspec-jwt-secret-that-is-only-for-tests";

export function supabase(options: SupabaseOptions): Supabase {
  const input = readFields("supabase", options, ["dir", "hostname", "jwtSecret", "images", "env"]);
  for (const name of ["images", "env"]) input.get(name).optional((field) => field.fields(MEMBERS));
  const config = new Config(input.get("dir"));
  const hostname = input.get("hostname").optional(readOneHostname) ?? "supabase.test";
  const stack = makeStack(config, hostname, input.get("jwtSecret").optional(readSecret) ?? JWT_SECRET);
  const { url, anonKey, serviceRoleKey } = stack;
  // Supabase has renamed the table, and the new name wins.
  const isOldName = config.at("local_smtp").value === undefined && config.at("inbucket").value !== undefined;
  const mailFlag = `${isOldName ? "inbucket" : "local_smtp"}.enabled`;
  const hasMail = config.flag(mailFlag, true);
  const ready = `supabase at ${hostname}`;

  const helpers = (ctx: ServiceContext): SupabaseHelpers => ({
    sql: sqlTag(ctx.service, login(ctx.service, ADMIN)),
    get mail(): MailHelpers {
      if (hasMail) return ctx.svc[memberKey(ctx.service, "mail")];
      const help = `set ${mailFlag} in ${config.folder}/config.toml`;
      throw new SuiteError(`"${ctx.service}" has no mail server`, help);
    },
  });
  const group: ServiceGroup<SupabaseHelpers> = {
    main: "db",
    alias: ready,
    services: members(stack, input, hasMail),
    helpers: builtInHelpers(helpers, { hasMail, mailFlag, folder: config.folder }),
  };
  const appEnv = {
    SUPABASE_URL: url,
    SUPABASE_ANON_KEY: anonKey,
    SUPABASE_SERVICE_ROLE_KEY: serviceRoleKey,
    SUPABASE_DB_URL: dbUrl(stack, "postgres"),
  };
  return { group, ready, url, anonKey, serviceRoleKey, appEnv };
}

function members(stack: Stack, options: Input, hasMail: boolean): ServiceGroup["services"] {
  const { config } = stack;
  const apis = (Object.keys(APIS) as Api[]).filter((api) =>
    config.flag(`${api === "rest" ? "api" : api}.enabled`, true),
  );
  const dbImage = SUPABASE.db[config.number("db.major_version", 17) as keyof typeof SUPABASE.db];
  if (!dbImage && options.get("images").get("db").value === undefined) {
    config.at("db.major_version").expected("15 or 17", "use one of them, or give supabase() an images.db");
  }
  const references = { ...SUPABASE, db: dbImage ?? "", mail: UPSTREAM.mailpit };
  const member = (name: Member, part: Part, dependsOn: string[], env?: object): Service => ({
    ...part,
    image: imageOr(options.get("images").get(name), references[name]),
    env: { ...part.env, ...env, ...options.get("env").get(name).variables() },
    dependsOn,
  });

  return (key) => {
    const db = member("db", database(stack), []);
    const services: Record<string, Service> = { db };
    if (hasMail) services.mail = member("mail", mail(), []);
    for (const api of apis) {
      const smtp = api === "auth" && hasMail ? smtpVariables(stack, key("mail")) : undefined;
      // PostgREST doesn't start until the schemas that it serves exist.
      services[api] = member(api, APIS[api](stack), [key(api === "rest" ? "migrations" : "db")], smtp);
    }
    const before = ["db", ...apis.filter((api) => api !== "rest")].map(key);
    services.migrations = { ...migrations(stack), image: db.image, dependsOn: before };
    if (apis.length > 0) {
      services.gateway = member("gateway", gateway(stack, new Map(apis.map((api) => [api, key(api)]))), []);
    }
    return services;
  };
}

function readOneHostname(field: Input): string {
  const hostname = readHostname(field);
  return hostname.startsWith("*")
    ? field.expected("one hostname", `write it like "supabase.test"`)
    : hostname;
}

function readSecret(field: Input): string {
  if (field.string().length < 32) field.fail("is too short for PostgREST", "give 32 characters or more");
  return field.string();
}
