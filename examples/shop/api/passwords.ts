import { randomBytes, scryptSync, timingSafeEqual } from "node:crypto";
import { Refusal } from "./errors.js";

const SHORTEST = 10;
const KEY_BYTES = 32;

export function hashPassword(password: string): string {
  if (password.length < SHORTEST) throw new Refusal(422, `a password needs ${SHORTEST} characters`);
  const salt = randomBytes(16).toString("hex");
  return `${salt}:${scryptSync(password, salt, KEY_BYTES).toString("hex")}`;
}

export function passwordMatches(password: string, stored: string): boolean {
  const [salt = "", key = ""] = stored.split(":");
  return timingSafeEqual(scryptSync(password, salt, KEY_BYTES), Buffer.from(key, "hex"));
}
