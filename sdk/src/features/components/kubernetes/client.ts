/**
 * The official client. It is larger than all the SDK's other packages together, so a suite that
 * uses it lists it in its own package.json.
 */

import { dirname } from "node:path";
import { resolveImport } from "../../../core/reads/imports";
import { callerFrames, projectPath } from "../../../core/source/frames";
import { SuiteError } from "../../../core/source/problem";
import { quietFetch, unreachable } from "../helper";

const PACKAGE = "@kubernetes/client-node";
const VERSION = "2.0.2";
export const TOKEN = "forkspec-admin";

export interface Identity {
  apiVersion: string;
  kind: string;
  metadata: { name?: string; namespace?: string };
}

export interface ApiCall {
  method: "GET" | "PATCH" | "DELETE";
  about: Identity;
  /** For the collection, not one object. */
  list?: boolean;
  query?: Record<string, string>;
  body?: { type: string; text: string };
  subresource?: string;
}

export type Send = (call: ApiCall) => Promise<unknown>;

// biome-ignore lint/suspicious/noExplicitAny: the package is the suite's, so its types are not here
type Untyped = any;

/** The path of its main module. */
export function findClient(): string {
  const folders = callerFrames().map(({ path }) => dirname(path));
  for (const folder of folders) {
    const module = resolveImport(PACKAGE, folder);
    if (module !== undefined) return module;
  }
  const [suite] = projectPath(folders.at(-1) ?? "forkspec").split("/");
  throw new SuiteError(
    `kubernetes() needs the official client, ${PACKAGE}`,
    `put it in ${suite}/package.json: { "dependencies": { "${PACKAGE}": "${VERSION}" } }`,
  );
}

export function requestInit(): BunFetchRequestInit {
  return { headers: { Authorization: `Bearer ${TOKEN}` }, tls: { rejectUnauthorized: false } };
}

export async function openClient(service: string, module: string, url: string): Promise<Send> {
  const k8s: Untyped = await import(module);

  // Bun ignores the TLS settings of the client's own transport.
  const send = async (request: Untyped): Promise<unknown> => {
    const { headers, tls } = requestInit();
    const response = await quietFetch(request.getUrl(), {
      method: request.getHttpMethod(),
      headers: { ...request.getHeaders(), ...headers },
      body: request.getBody(),
      tls,
    }).catch(unreachable(service));
    const text = await response.text();
    return new k8s.ResponseContext(response.status, Object.fromEntries(response.headers), {
      text: async () => text,
    });
  };

  /**
   * The client's models drop the fields that they don't know and rename others, such as a network
   * policy's `from`. A test must send and see the objects themselves.
   */
  class Verbatim extends k8s.KubernetesObjectApi {
    async processResponse(response: Untyped): Promise<unknown> {
      const text: string = await response.body.text();
      if (response.httpStatusCode < 300) return JSON.parse(text);
      const status = text.startsWith("{") ? JSON.parse(text) : { message: text.trim() };
      const facts = { name: "KubernetesError", code: response.httpStatusCode, reason: status.reason };
      throw Object.assign(new Error(status.message), facts);
    }
  }
  const baseServer = new k8s.ServerConfiguration(url, {});
  const api = new (Verbatim as Untyped)(
    k8s.createConfiguration({ baseServer, httpApi: k8s.wrapHttpLibrary({ send }) }),
  );

  return async ({ method, about, list, query = {}, body, subresource }) => {
    const { apiVersion, kind } = about;
    const resource = await api
      .resource(apiVersion, kind)
      .catch((error: Untyped) => (error.code === 404 ? undefined : Promise.reject(error)));
    if (!resource) {
      const message = `service "${service}" serves no kind "${kind}" in "${apiVersion}"`;
      throw Object.assign(new Error(message), { name: "KubernetesError", reason: "UnknownKind" });
    }
    const path = await api.specUriPath(structuredClone(about), list ? "list" : "read");
    // The client lower-cases the path, but the names of roles may have capitals.
    const named = list ? path : path.replace(/[^/]*$/, () => encodeURIComponent(about.metadata.name ?? ""));
    const request = baseServer.makeRequestContext(subresource ? `${named}/${subresource}` : named, method);
    request.setHeaderParam("Accept", "application/json");
    for (const [name, value] of Object.entries(query)) request.setQueryParam(name, value);
    if (body) {
      request.setHeaderParam("Content-Type", body.type);
      request.setBody(body.text);
    }
    return api.requestPromise(request);
  };
}
