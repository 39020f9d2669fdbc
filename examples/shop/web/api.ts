import { showProblem } from "./page.js";

/** Gives null for a refusal, which it shows. */
export async function call<T>(path: string, body?: object): Promise<T | null> {
  const response = await fetch(`/api${path}`, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  showProblem(response.ok ? "" : answer.error);
  return response.ok ? answer : null;
}
