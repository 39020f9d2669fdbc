/** Tells the runner which credentials a browser holds, since no op shows them by name. */

import type { BrowserContext, Request } from "playwright-core";
import { tellRunner } from "../../core/timeline/for-masking";

/** The runner decides. This only spares it the headers of every request. */
const MAY_BE_CREDENTIAL = /auth|key|token|secret|session/;

const told = new Set<string>();

function tellOnce(name: string, value: string): void {
  if (told.has(value)) return;
  told.add(value);
  tellRunner({ type: "credential", name, value });
}

export function noteHeaders(request: Request): void {
  for (const [name, value] of Object.entries(request.headers())) {
    if (MAY_BE_CREDENTIAL.test(name)) tellOnce(name, value);
  }
}

/** All of them each time: the test that set one may have run under another runner. */
export async function noteCookies(context: BrowserContext): Promise<void> {
  for (const { name, value } of await context.cookies().catch(() => [])) {
    tellRunner({ type: "credential", name: "cookie", value: `${name}=${value}` });
  }
  told.clear();
}
