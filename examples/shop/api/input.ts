/** Reads the fields of a request's body. */

import type { Request } from "express";
import { Refusal } from "./errors.js";

export function text(request: Request, field: string): string {
  const value: unknown = request.body?.[field];
  if (typeof value !== "string" || value.trim() === "") throw new Refusal(422, `${field} is required`);
  return value.trim();
}

export function integer(request: Request, field: string, least: number, most: number): number {
  const value = request.body?.[field];
  if (!Number.isInteger(value) || value < least || value > most) {
    throw new Refusal(422, `${field} must be from ${least} to ${most}`);
  }
  return value;
}

export function email(request: Request): string {
  const value = text(request, "email").toLowerCase();
  if (!/^[^@\s]+@[^@\s]+$/.test(value)) throw new Refusal(422, "email is not an address");
  return value;
}
