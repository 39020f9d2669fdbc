import type { SpectestFetch, WrappedResponse } from "forkspec";

export const SITE = "http://radicale:5232";
export const NAMESPACES =
  'xmlns="DAV:" xmlns:C="urn:ietf:params:xml:ns:caldav" xmlns:A="urn:ietf:params:xml:ns:carddav"';

export type Dav = (method: string, path: string, body?: string, headers?: object) => Promise<WrappedResponse>;

export function dav(fetch: SpectestFetch, user = "ann", password = `${user}s_password`): Dav {
  const authorization = `Basic ${btoa(`${user}:${password}`)}`;
  return (method, path, body, headers) =>
    fetch(SITE + path, {
      method,
      body,
      headers: { authorization, ...headers },
      signal: AbortSignal.timeout(10_000),
    });
}
