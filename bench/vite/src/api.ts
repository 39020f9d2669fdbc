import type { Board } from "../server/types";

/** Null for a visitor who hasn't signed up. */
export async function loadBoard(): Promise<Board | null> {
  const response = await fetch("/api/board");
  return response.status === 401 ? null : response.json();
}

export async function post(path: string, body: object): Promise<void> {
  const headers = { "content-type": "application/json" };
  const response = await fetch(`/api${path}`, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
}
