/** All that a fragment in the manual may use without declaring it, besides the SDK's exports. */

import { type Browser, type Ctx, defineEnvironment, type Wrapped, type WrappedResponse } from "forkspec";
import { mail, postgres, redis, s3 } from "forkspec/components";

export { readFileSync } from "node:fs";

export const image = { type: "dockerfile", path: "Dockerfile" } as const;

export const env = defineEnvironment({
  name: "shop",
  services: { app: { image }, db: postgres(), cache: redis(), smtp: mail(), files: s3() },
});

export type User = { id: string; address: { city: string }; tags: string[] };

export declare const ctx: Ctx<typeof env>;
export declare const page: Browser;
export declare const response: WrappedResponse;
export declare const user: Wrapped<User>;
