/** What the members of one Supabase stack have to agree on. */

import { createHmac } from "node:crypto";
import type { Config } from "./config";

export const PASSWORD = "postgres";
export const DB_PORT = 5432;

export interface Stack {
  config: Config;
  hostname: string;
  url: string;
  jwtSecret: string;
  anonKey: string;
  serviceRoleKey: string;
}

export function makeStack(config: Config, hostname: string, jwtSecret: string): Stack {
  const [anonKey, serviceRoleKey] = [apiKey("anon", jwtSecret), apiKey("service_role", jwtSecret)];
  return { config, hostname, url: `https://${hostname}`, jwtSecret, anonKey, serviceRoleKey };
}

/** A name that doesn't depend on the group's key, as on the hosted platform. */
export function dbHost({ hostname }: Stack): string {
  return `db.${hostname}`;
}

export function dbUrl(stack: Stack, role: string): string {
  return `postgresql://${role}:${PASSWORD}@${dbHost(stack)}:${DB_PORT}/postgres`;
}

export function jwtExpiry({ config }: Stack): string {
  return String(config.number("auth.jwt_expiry", 3600));
}

/** Its dates are fixed, from 2020 to 2100, so that it is the same on every run. */
function apiKey(role: string, secret: string): string {
  const claims = { iss: "supabase", role, iat: 1577836800, exp: 4102444800 };
  const signed = [{ alg: "HS256", typ: "JWT" }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
}
