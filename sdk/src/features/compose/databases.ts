/** Recognises Postgres, MySQL and Redis by their images' names, and finds how to log in. */

import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import type { Service } from "../../api/types/environment";
import { projectRoot } from "../../core/source/frames";
import { mysqlHelpers } from "../components/mysql";
import { postgres } from "../components/postgres";
import { redis } from "../components/redis";
import { inProject, kindOf, readText } from "./text";

const POSTGRES = /(^|\/)(postgres|postgresql|postgis|pgvector|timescaledb(-ha)?)$/;
const MYSQL = /(^|\/)(mysql(-server)?|mariadb(-galera)?|percona(-server|-xtradb-cluster)?)$/;
const REDIS = /(^|\/)(redis|redis-stack(-server)?|valkey)$/;
const MYSQL_SERVER = /(^|(?<!\/run)\/)((mysqld|mariadbd)([-_]safe)?|(mysql|mariadb)\/run\.sh)$/;

type Settings = Pick<Service, "command" | "entrypoint" | "env" | "volumes" | "files">;

export interface Database {
  port: number;
  helpers: Service["helpers"];
}

export function recognise(reference: string, service: Settings): Database | undefined {
  const name = reference.replace(/@.*/, "").replace(/:[^/]*$/, "");
  // The words of a `sh -c` script count too.
  const given = [service.entrypoint ?? [], service.command ?? []].flat();
  const words = given.flatMap((word, index) =>
    typeof service.command === "string" ||
    (/sh$/.test(given[index - 2] ?? "") && /^-\w*c$/.test(given[index - 1] ?? ""))
      ? scriptWords(word, service)
      : [word],
  );
  // The same images also run clients, such as psql in a job.
  const runs = (server: RegExp): boolean =>
    words.length === 0 ||
    /^-|\.conf$/.test(words[0] ?? "") ||
    words.some((word, index) => server.test(word) && !words[index - 1]?.match(/^-[Uuhd]$/));
  const isClient = words.some((word) =>
    /(^|\/)(psql|pg_dump|pg_restore|createdb|(redis|valkey)-cli)$/.test(word),
  );
  if (isClient) return undefined;
  if (POSTGRES.test(name) && runs(/(^|\/)postgres$/)) return postgresServer(words, service);
  // Percona's MongoDB differs only in its tag.
  const isMysql = MYSQL.test(name) && !reference.includes(":psmdb");
  if (isMysql && runs(MYSQL_SERVER)) return mysqlServer(words, service);
  if (REDIS.test(name) && runs(/(^|\/)(redis|valkey)-server$/)) return redisServer(name, words, service);
  return undefined;
}

function scriptWords(script: string, { env = {} }: Settings): string[] {
  const words = script.match(/"[^"]*"|'[^']*'|[^\s;]+/g) ?? [];
  return words.map((word) =>
    word
      .replace(/^(["'])(.*)\1$/s, "$2")
      .replace(/\$\{?(\w+)\}?/g, (whole, name) => (word.startsWith("'") ? whole : (env[name] ?? ""))),
  );
}

function after(words: string[], flag: string): string | undefined {
  return words.includes(flag) ? words[words.lastIndexOf(flag) + 1] : undefined;
}

/** The text that the service has at `path`, if the project gives it. */
function mounted(path: string | undefined, { files = [], volumes = [] }: Settings): string | undefined {
  if (path === undefined) return undefined;
  const volume = volumes.findLast(({ target }) => `${path}/`.startsWith(`${target}/`));
  const source = volume?.source && inProject(volume.source, `.${path.slice(volume.target.length)}`);
  const written = files.find((file) => file.path === path)?.content;
  return written ?? (source && kindOf(source) === "file" ? readText(source) : undefined);
}

function setting(service: Settings, ...names: string[]): string | undefined {
  const { env = {} } = service;
  return names
    .map((name) => env[name] || mounted(env[`${name}_FILE`], service)?.replace(/\n+$/, ""))
    .find(Boolean);
}

function postgresServer(words: string[], service: Settings): Database {
  const read = (name: string, bitnami = name): string | undefined =>
    setting(service, `POSTGRES_${name}`, `POSTGRESQL_${bitnami}`);
  const option = words.map((word) => /^(?:--)?port=(\d+)$/.exec(word)?.[1]).findLast(Boolean);
  const port =
    Number(option ?? after(words, "-p") ?? setting(service, "PGPORT", "POSTGRESQL_PORT_NUMBER")) || 5432;
  const user = read("USER", "USERNAME");
  const login = { port, user, password: read("PASSWORD"), database: read("DB", "DATABASE") ?? user };
  return { port, helpers: postgres(login).helpers };
}

/** None if it has only a Unix socket. */
function mysqlServer(words: string[], service: Settings): Database | undefined {
  const read = (name: string): string | undefined => setting(service, `MARIADB_${name}`, `MYSQL_${name}`);
  const flags = [...scriptWords(read("EXTRA_FLAGS") ?? "", {}), ...words];
  const lines = [...serverOptions(service), ...flags];
  if (lines.some((line) => /^(--)?skip[-_]networking(=(1|on|true))?$/i.test(line))) return undefined;
  const option = lines.map((line) => /^(?:(?:--)?port=|-P)(\d+)$/.exec(line)?.[1]).findLast(Boolean);
  const given = after(flags, "--port") ?? after(flags, "-P") ?? option ?? read("PORT_NUMBER");
  const port = Number(given ?? read("TCP_PORT")) || 3306;
  const [database = "", user, password] = [read("DATABASE"), read("USER"), read("PASSWORD")];
  const isRootOpen =
    !read("RANDOM_ROOT_PASSWORD") && !read("ROOT_PASSWORD_HASH") && (read("ROOT_HOST") ?? "%") === "%";
  // Only Bitnami's images make a user that has no password.
  const hasUser =
    user !== undefined && user !== "root" && (password ?? setting(service, "ALLOW_EMPTY_PASSWORD"));
  // The app's own account, unless it has no database to use.
  const login =
    hasUser && (database || !isRootOpen)
      ? { username: user, password: password ?? "" }
      : { username: read("ROOT_USER") ?? "root", password: read("ROOT_PASSWORD") ?? "" };
  return { port, helpers: mysqlHelpers({ ...login, port, database }) };
}

/** The server's lines in the option files that the project gives it, as `name=value`. */
function serverOptions(service: Settings): string[] {
  const { files = [], volumes = [] } = service;
  const inFolders = volumes.flatMap(({ source, target }) =>
    source && /\b(conf|cnf)\.d\/?$/.test(target) && kindOf(source) === "folder"
      ? readdirSync(resolve(projectRoot, source)).map((name) => `${target}/${name}`)
      : [target],
  );
  const paths = [...files.map(({ path }) => path), ...inFolders].filter((path) => path.endsWith(".cnf"));
  const sections = paths.sort().flatMap((path) => mounted(path, service)?.split(/^\s*(?=\[)/m) ?? []);
  return sections
    .filter((section) => /^\[(mysqld|mariadbd?|server|client-server)\]/.test(section))
    .flatMap((section) => section.split("\n").map((line) => line.replace(/#.*|[\s"']/g, "")));
}

function redisServer(image: string, given: string[], service: Settings): Database {
  const words = [
    ...scriptWords(image.includes("redis-stack") ? (service.env?.REDIS_ARGS ?? "") : "", {}),
    ...given,
  ];
  const file =
    mounted(
      words.find((word) => word.endsWith(".conf")),
      service,
    ) ?? "";
  const read = (name: string): string | undefined =>
    after(words, `--${name}`) ??
    [...file.matchAll(new RegExp(`^\\s*${name}\\s+(["']?)(.*?)\\1\\s*$`, "gm"))].at(-1)?.[2];
  // Only Bitnami's images take the password from a variable.
  const variable = image.includes("bitnami")
    ? setting(service, "REDIS_PASSWORD", "VALKEY_PASSWORD")
    : undefined;
  const port = Number(read("port")) || 6379;
  return { port, helpers: redis({ port, password: read("requirepass") || variable }).helpers };
}
