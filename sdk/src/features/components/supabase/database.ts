/** Supabase's Postgres, and the job that brings it up to the project's schema. */

import { builtIn } from "../../../api/define/setups";
import type { ServiceContext } from "../../../api/types/context";
import type { Service } from "../../../api/types/environment";
import { applyMigration } from "../postgres-migrations";
import { connect } from "../postgres-sql";
import type { Config } from "./config";
import { DB_PORT, dbHost, jwtExpiry, PASSWORD, type Stack } from "./stack";
import { inTransactions } from "./transactions";

export type Part = Omit<Service, "image">;

/** In Supabase's image `postgres` is no superuser, and this is. */
export const ADMIN = "supabase_admin";
/** The image makes these without a password. */
const LOGINS = ["authenticator", "supabase_auth_admin", "supabase_storage_admin"];
const SETTINGS = [
  "config_file=/etc/postgresql/postgresql.conf",
  "fsync=off",
  "synchronous_commit=off",
  "full_page_writes=off",
  "shared_buffers=32MB",
];

export function login(hostname: string, username: string): Bun.SQL {
  return connect({ hostname, port: DB_PORT, username, password: PASSWORD, database: "postgres" });
}

export function database(stack: Stack): Part {
  const settings = { jwt_secret: stack.jwtSecret, jwt_exp: jwtExpiry(stack) };
  const setup = async (ctx: ServiceContext): Promise<void> => {
    await using admin = login(ctx.service, ADMIN);
    for (const role of LOGINS) await admin.unsafe(`ALTER ROLE ${role} PASSWORD '${PASSWORD}'`);
    for (const [name, value] of Object.entries(settings)) {
      await admin.unsafe(`ALTER DATABASE postgres SET "app.settings.${name}" TO ${literal(value)}`);
    }
    await admin.unsafe("CREATE SCHEMA IF NOT EXISTS _realtime");
  };
  return {
    command: ["postgres", ...SETTINGS.flatMap((setting) => ["-c", setting])],
    env: {
      POSTGRES_HOST: "/var/run/postgresql",
      POSTGRES_PASSWORD: PASSWORD,
      POSTGRES_DB: "postgres",
      PGPASSWORD: PASSWORD,
      PGDATABASE: "postgres",
    },
    ports: [DB_PORT],
    hostnames: [dbHost(stack)],
    // Over TCP: the entrypoint first runs a server on the Unix socket alone, then restarts it.
    readyCheck: { type: "exec", command: ["pg_isready", "-h", "127.0.0.1", "-U", "postgres"] },
    setup: builtIn(setup, { settings }),
  };
}

/**
 * A service of its own, since it must wait for Auth and Storage: they make their tables as they
 * start, and a project's migrations refer to them.
 */
export function migrations(stack: Stack): Part {
  const { config } = stack;
  const [schema, seeds] = [config.schemaFiles(), config.seedFiles()];
  const buckets = config.flag("storage.enabled", true) ? bucketInserts(config) : [];
  const setup = async (): Promise<void> => {
    // As `postgres`, so that what the hosted platform would refuse fails here too.
    await using owner = login(dbHost(stack), "postgres");
    await using admin = login(dbHost(stack), ADMIN);
    for (const file of schema) await applyMigration(owner, file, inTransactions);
    for (const insert of buckets) await admin.unsafe(insert);
    for (const file of seeds) await applyMigration(owner, file, inTransactions);
  };
  return {
    entrypoint: ["true"],
    readyCheck: { type: "exit" },
    setup: builtIn(setup, { host: dbHost(stack), schema, seeds, buckets }),
  };
}

function bucketInserts(config: Config): string[] {
  return config.tables("storage.buckets").map((name) => {
    const table = ["storage", "buckets", name];
    const types = config.texts([...table, "allowed_mime_types"], []).map(literal);
    const values = [
      literal(name),
      literal(name),
      config.flag([...table, "public"], false),
      config.bytes([...table, "file_size_limit"]) ?? "NULL",
      types.length > 0 ? `ARRAY[${types.join(", ")}]` : "NULL",
    ];
    return `INSERT INTO storage.buckets (id, name, public, file_size_limit, allowed_mime_types)
      VALUES (${values.join(", ")}) ON CONFLICT DO NOTHING`;
  });
}

function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}
