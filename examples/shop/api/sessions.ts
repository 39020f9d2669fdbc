import { randomUUID } from "node:crypto";
import type { Request, Response } from "express";
import { rows } from "./db.js";
import { Refusal } from "./errors.js";

export interface Customer {
  id: number;
  email: string;
  name: string;
  staff: boolean;
}

export async function openSession(response: Response, customerId: number): Promise<string> {
  const token = randomUUID();
  await rows("insert into sessions (token, customer_id) values ($1, $2)", token, customerId);
  response.cookie("session", token, { httpOnly: true, sameSite: "lax" });
  return token;
}

export function tokenOf(request: Request): string {
  const bearer = request.get("authorization")?.replace("Bearer ", "");
  return bearer ?? request.get("cookie")?.match(/session=([\w-]+)/)?.[1] ?? "";
}

export async function signedIn(request: Request): Promise<Customer> {
  const [customer] = await rows<Customer>(
    "select id, email, name, staff from customers join sessions on customer_id = id where token = $1",
    tokenOf(request),
  );
  if (!customer) throw new Refusal(401, "sign in first");
  return customer;
}

export async function requireStaff(request: Request): Promise<void> {
  if (!(await signedIn(request)).staff) throw new Refusal(403, "this is for staff");
}
