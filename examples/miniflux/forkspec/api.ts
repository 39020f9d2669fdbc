/** A small client for Miniflux's REST API. */

import { expect, type SpectestFetch, type Wrapped, type WrappedResponse } from "forkspec";

export const API = "http://miniflux:8080/v1";
export const ADMIN_KEY = "admin-key";

export interface Feed {
  id: number;
  title: string;
  feed_url: string;
  category: { id: number; title: string };
  parsing_error_count: number;
}

export interface Entry {
  id: number;
  title: string;
  content: string;
  status: "unread" | "read" | "removed";
  starred: boolean;
}

export interface Client {
  /** Any request. The caller checks the status. */
  send(method: string, path: string, body?: object): Promise<WrappedResponse>;
  /** The JSON of a GET, which must succeed. */
  get<T>(path: string): Promise<Wrapped<T>>;
  /** The user's entries, oldest first. `filter` is a query string such as `status=unread`. */
  entries(filter?: string): Promise<Wrapped<Entry[]>>;
}

export function apiClient(fetch: SpectestFetch, key: string): Client {
  const client: Client = {
    send: (method, path, body) =>
      fetch(API + path, { method, headers: { "X-Auth-Token": key }, body: JSON.stringify(body) }),

    async get<T>(path: string) {
      const response = await client.send("GET", path);
      expect(response.status).toBe(200);
      return response.json<T>();
    },

    async entries(filter = "status=unread&status=read") {
      const page = await client.get<{ entries: Entry[] }>(`/entries?order=published_at&${filter}`);
      return page.entries;
    },
  };
  return client;
}
