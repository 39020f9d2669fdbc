/** Supabase Auth, with the settings of `[auth]`. */

import { SMTP_PORT } from "../mail";
import type { Part } from "./database";
import { dbUrl, jwtExpiry, type Stack } from "./stack";

export const AUTH_PORT = 9999;

/** A variable without its `GOTRUE_`, its setting under `auth`, and the setting's default. */
const SETTINGS: readonly [string, string, string | number | boolean][] = [
  ["SITE_URL", "site_url", "http://127.0.0.1:3000"],
  ["EXTERNAL_ANONYMOUS_USERS_ENABLED", "enable_anonymous_sign_ins", false],
  ["SECURITY_MANUAL_LINKING_ENABLED", "enable_manual_linking", false],
  ["SECURITY_REFRESH_TOKEN_ROTATION_ENABLED", "enable_refresh_token_rotation", true],
  ["SECURITY_REFRESH_TOKEN_REUSE_INTERVAL", "refresh_token_reuse_interval", 10],
  ["PASSWORD_MIN_LENGTH", "minimum_password_length", 6],
  ["EXTERNAL_EMAIL_ENABLED", "email.enable_signup", true],
  ["MAILER_SECURE_EMAIL_CHANGE_ENABLED", "email.double_confirm_changes", true],
  ["SECURITY_UPDATE_PASSWORD_REQUIRE_REAUTHENTICATION", "email.secure_password_change", false],
  ["MAILER_OTP_LENGTH", "email.otp_length", 6],
  ["MAILER_OTP_EXP", "email.otp_expiry", 3600],
  ["SMTP_MAX_FREQUENCY", "email.max_frequency", "1s"],
  ["MFA_TOTP_ENROLL_ENABLED", "mfa.totp.enroll_enabled", false],
  ["MFA_TOTP_VERIFY_ENABLED", "mfa.totp.verify_enabled", false],
];

export function auth(stack: Stack): Part {
  const { config, url } = stack;
  const read = (path: string, fallback: string | number | boolean): unknown => {
    if (typeof fallback === "boolean") return config.flag(path, fallback);
    return typeof fallback === "number" ? config.number(path, fallback) : config.text(path, fallback);
  };
  const enabled = (table: string): string[] =>
    config.tables(table).filter((name) => config.flag(`${table}.${name}.enabled`, false));

  const variables: Record<string, unknown> = {
    API_HOST: "0.0.0.0",
    API_PORT: AUTH_PORT,
    DB_DRIVER: "postgres",
    DB_DATABASE_URL: dbUrl(stack, "supabase_auth_admin"),
    JWT_SECRET: stack.jwtSecret,
    JWT_EXP: jwtExpiry(stack),
    JWT_ISSUER: `${url}/auth/v1`,
    JWT_AUD: "authenticated",
    JWT_DEFAULT_GROUP_NAME: "authenticated",
    JWT_ADMIN_ROLES: "service_role",
    URI_ALLOW_LIST: config.texts("auth.additional_redirect_urls", []).join(","),
    DISABLE_SIGNUP: !config.flag("auth.enable_signup", true),
    MAILER_AUTOCONFIRM: !config.flag("auth.email.enable_confirmations", false),
    // No message leaves the fork.
    RATE_LIMIT_EMAIL_SENT: 100_000,
  };
  for (const [name, path, fallback] of SETTINGS) variables[name] = read(`auth.${path}`, fallback);
  for (const kind of ["INVITE", "CONFIRMATION", "RECOVERY", "EMAIL_CHANGE"]) {
    variables[`MAILER_URLPATHS_${kind}`] = "/auth/v1/verify";
  }
  for (const name of enabled("auth.external")) {
    const [prefix, table] = [`EXTERNAL_${name.toUpperCase()}`, `auth.external.${name}`];
    variables[`${prefix}_ENABLED`] = true;
    variables[`${prefix}_CLIENT_ID`] = config.secret(`${table}.client_id`);
    variables[`${prefix}_SECRET`] = config.secret(`${table}.secret`);
    variables[`${prefix}_URL`] = config.secret(`${table}.url`);
    variables[`${prefix}_REDIRECT_URI`] = `${url}/auth/v1/callback`;
  }
  for (const name of enabled("auth.hook")) {
    const [prefix, table] = [`HOOK_${name.toUpperCase()}`, `auth.hook.${name}`];
    variables[`${prefix}_ENABLED`] = true;
    variables[`${prefix}_URI`] = config.text(`${table}.uri`, "");
    variables[`${prefix}_SECRETS`] = config.text(`${table}.secrets`, "");
  }

  const set = Object.entries(variables).filter(([, value]) => value !== "");
  return {
    env: {
      API_EXTERNAL_URL: url,
      ...Object.fromEntries(set.map(([name, value]) => [`GOTRUE_${name}`, String(value)])),
    },
    ports: [AUTH_PORT],
    readyCheck: { type: "http", port: AUTH_PORT, path: "/health" },
  };
}

export function smtpVariables({ hostname }: Stack, host: string): Record<string, string> {
  return {
    GOTRUE_SMTP_HOST: host,
    GOTRUE_SMTP_PORT: String(SMTP_PORT),
    GOTRUE_SMTP_ADMIN_EMAIL: `auth@${hostname}`,
  };
}
