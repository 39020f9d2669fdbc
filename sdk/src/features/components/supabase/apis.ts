/** PostgREST, Realtime and Storage, and the gateway in front of them and Auth. */

import { AUTH_PORT } from "./auth";
import { ADMIN, type Part } from "./database";
import { DB_PORT, dbHost, dbUrl, jwtExpiry, PASSWORD, type Stack } from "./stack";

export type Api = "auth" | "rest" | "realtime" | "storage";

const PORTS = { auth: AUTH_PORT, rest: 3000, realtime: 4000, storage: 5000 };
const REST_ADMIN_PORT = 3001;
const GATEWAY_PORT = 8000;
/** Realtime makes this tenant, and takes a request's tenant from the first label of its host. */
const TENANT = "realtime-dev";
const GATEWAY_FILE = "/etc/kong/forkspec.yml";

export function rest(stack: Stack): Part {
  const { config } = stack;
  const list = (path: string, fallback: string[]): string => config.texts(path, fallback).join(",");
  return {
    command: ["postgrest"],
    env: {
      PGRST_DB_URI: dbUrl(stack, "authenticator"),
      PGRST_DB_SCHEMAS: list("api.schemas", ["public", "graphql_public"]),
      PGRST_DB_EXTRA_SEARCH_PATH: list("api.extra_search_path", ["public", "extensions"]),
      PGRST_DB_MAX_ROWS: String(config.number("api.max_rows", 1000)),
      PGRST_DB_ANON_ROLE: "anon",
      PGRST_JWT_SECRET: stack.jwtSecret,
      PGRST_APP_SETTINGS_JWT_SECRET: stack.jwtSecret,
      PGRST_APP_SETTINGS_JWT_EXP: jwtExpiry(stack),
      PGRST_ADMIN_SERVER_PORT: String(REST_ADMIN_PORT),
    },
    ports: [PORTS.rest],
    // Its own port opens before it has read the schema.
    readyCheck: { type: "http", port: REST_ADMIN_PORT, path: "/ready" },
  };
}

export function realtime(stack: Stack): Part {
  const health = `http://127.0.0.1:${PORTS.realtime}/api/tenants/${TENANT}/health`;
  return {
    env: {
      PORT: String(PORTS.realtime),
      APP_NAME: "realtime",
      DB_HOST: dbHost(stack),
      DB_PORT: String(DB_PORT),
      DB_NAME: "postgres",
      DB_USER: ADMIN,
      DB_PASSWORD: PASSWORD,
      DB_AFTER_CONNECT_QUERY: "SET search_path TO _realtime",
      // They must have 16 characters, and 64 or more.
      DB_ENC_KEY: "forkspecrealtime",
      SECRET_KEY_BASE: "forkspec".repeat(8),
      API_JWT_SECRET: stack.jwtSecret,
      METRICS_JWT_SECRET: stack.jwtSecret,
      SEED_SELF_HOST: "true",
      RUN_JANITOR: "true",
      ERL_AFLAGS: "-proto_dist inet_tcp",
      DNS_NODES: "''",
      RLIMIT_NOFILE: "10000",
    },
    ports: [PORTS.realtime],
    hostnames: [`${TENANT}.${stack.hostname}`],
    readyCheck: {
      type: "exec",
      command: ["curl", "-fsS", "-H", `Authorization: Bearer ${stack.anonKey}`, health],
    },
  };
}

export function storage(stack: Stack): Part {
  return {
    env: {
      DATABASE_URL: dbUrl(stack, "supabase_storage_admin"),
      ANON_KEY: stack.anonKey,
      SERVICE_KEY: stack.serviceRoleKey,
      PGRST_JWT_SECRET: stack.jwtSecret,
      STORAGE_PUBLIC_URL: stack.url,
      REQUEST_ALLOW_X_FORWARDED_PATH: "true",
      FILE_SIZE_LIMIT: String(stack.config.bytes("storage.file_size_limit") ?? 50 * 1024 ** 2),
      STORAGE_BACKEND: "file",
      FILE_STORAGE_BACKEND_PATH: "/var/lib/storage",
      GLOBAL_S3_BUCKET: "local",
      TENANT_ID: "local",
      REGION: "local",
      ENABLE_IMAGE_TRANSFORMATION: "false",
    },
    ports: [PORTS.storage],
    readyCheck: { type: "http", port: PORTS.storage, path: "/status" },
  };
}

interface Route {
  path: string;
  api: Api;
  /** What replaces `path`. */
  to: string;
  /** It needs no API key: a browser follows a link to it, or the API checks for itself. */
  open?: boolean;
  header?: string;
}

const ROUTES: readonly Route[] = [
  ...["/verify", "/callback", "/authorize", "/.well-known"].map(
    (to): Route => ({ path: `/auth/v1${to}`, api: "auth", to, open: true }),
  ),
  { path: "/auth/v1/", api: "auth", to: "/" },
  { path: "/rest/v1/", api: "rest", to: "/" },
  { path: "/graphql/v1", api: "rest", to: "/rpc/graphql", header: "Content-Profile:graphql_public" },
  { path: "/realtime/v1/api", api: "realtime", to: "/api" },
  { path: "/realtime/v1/", api: "realtime", to: "/socket" },
  { path: "/storage/v1/", api: "storage", to: "/", open: true },
];

/** `hosts` has the APIs that are enabled. */
export function gateway(stack: Stack, hosts: ReadonlyMap<Api, string>): Part {
  const services = ROUTES.filter(({ api }) => hosts.has(api)).map(
    ({ path, api, to, open, header }, index) => ({
      name: `${api}-${index}`,
      url: `http://${api === "realtime" ? `${TENANT}.${stack.hostname}` : hosts.get(api)}:${PORTS[api]}${to}`,
      routes: [{ name: `${api}-${index}`, paths: [path], strip_path: true }],
      plugins: [
        { name: "cors" },
        // Realtime reads the key too.
        ...(open ? [] : [{ name: "key-auth", config: { hide_credentials: api === "rest" } }]),
        ...(header ? [{ name: "request-transformer", config: { add: { headers: [header] } } }] : []),
      ],
    }),
  );
  const consumers = Object.entries({ anon: stack.anonKey, service_role: stack.serviceRoleKey }).map(
    ([username, key]) => ({ username, keyauth_credentials: [{ key }] }),
  );
  const content = JSON.stringify({ _format_version: "2.1", consumers, services }, null, 2);
  return {
    env: {
      KONG_DATABASE: "off",
      KONG_DECLARATIVE_CONFIG: GATEWAY_FILE,
      KONG_PLUGINS: "cors,key-auth,request-transformer",
      KONG_DNS_ORDER: "LAST,A,CNAME",
      KONG_NGINX_WORKER_PROCESSES: "1",
      // Auth's redirects carry whole tokens.
      KONG_NGINX_PROXY_PROXY_BUFFER_SIZE: "160k",
      KONG_NGINX_PROXY_PROXY_BUFFERS: "64 160k",
      // So that the APIs learn from forkspec's gateway that the request came over HTTPS.
      KONG_TRUSTED_IPS: "0.0.0.0/0",
    },
    files: [{ path: GATEWAY_FILE, content, mode: 0o644 }],
    ports: [GATEWAY_PORT],
    tls: [{ hostname: stack.hostname, port: GATEWAY_PORT }],
    readyCheck: { type: "tcp", port: GATEWAY_PORT },
  };
}
