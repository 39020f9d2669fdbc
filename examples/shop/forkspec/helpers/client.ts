/** A small client for the shop's API. */

import { expect, type SpectestFetch, type Wrapped, type WrappedResponse } from "forkspec";

export const SITE = "http://api:3000";

export interface Client {
  /** Any request to the site. The caller checks the status. */
  send(method: string, path: string, body?: object): Promise<WrappedResponse>;
  /** The JSON of a request under /api, which must succeed. */
  json<T = object>(method: string, path: string, body?: object): Promise<Wrapped<T>>;
  /** Asserts that a request under /api is refused in this way. */
  refused(status: number, error: string, method: string, path: string, body?: object): Promise<void>;
}

export function client(fetch: SpectestFetch, token = ""): Client {
  const headers = { "content-type": "application/json", authorization: `Bearer ${token}` };
  const send: Client["send"] = (method, path, body) =>
    fetch(SITE + path, { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(10_000) });

  return {
    send,

    async json<T>(method: string, path: string, body?: object) {
      const response = await send(method, `/api${path}`, body);
      expect(response.status).toBeLessThan(300);
      return response.json<T>();
    },

    async refused(status, error, method, path, body) {
      const response = await send(method, `/api${path}`, body);
      expect(response.status).toBe(status);
      expect(await response.json<object>()).toEqual({ error });
    },
  };
}
