/** `ctx.svc.<key>` of `kubernetes()`. */

import type { MaybeWrapped } from "../../../core/provenance/types";
import { unwrapShallow } from "../../../core/provenance/unwrap";
import type { Input } from "../../../core/source/input";
import { SuiteError } from "../../../core/source/problem";
import { formatInline } from "../../../core/timeline/format";
import { readTimeout } from "../../../core/waiting";
import { argument, helperOp, type Result, type WaitOptions, waitUntil } from "../helper";
import { type ApiCall, type Identity, openClient, type Send } from "./client";
import { type Manifest, readIdentity, readKind, readManifests } from "./manifests";

type Name = MaybeWrapped<string>;

export interface KubernetesObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    generation?: number;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    // biome-ignore lint/suspicious/noExplicitAny: as in a response's json()
    [field: string]: any;
  };
  // biome-ignore lint/suspicious/noExplicitAny: each kind has fields of its own
  [field: string]: any;
}

export interface KubernetesName {
  apiVersion: Name;
  kind: Name;
  name: Name;
  /** Default: `default`. */
  namespace?: Name;
}

export interface KubernetesQuery {
  apiVersion: Name;
  kind: Name;
  /** Default: all of them. */
  namespace?: Name;
  labelSelector?: Name;
  fieldSelector?: Name;
}

export interface KubernetesHelpers {
  /** A server-side apply of YAML with any number of documents, or of several objects. */
  apply<T = KubernetesObject>(manifests: Name | readonly object[]): Result<T[]>;
  apply<T = KubernetesObject>(object: object): Result<T>;
  /** Null if there is no such object. */
  get<T = KubernetesObject>(name: KubernetesName): Result<T | null>;
  list<T = KubernetesObject>(query: KubernetesQuery): Result<T[]>;
  /** Until the object exists and meets `until`: the type of a condition, or a function of the raw object. */
  wait<T = KubernetesObject>(
    name: KubernetesName,
    until?: string | ((object: T) => unknown),
    options?: WaitOptions,
  ): Result<T>;
  /** Merges into the object's status, as a node or an operator would. */
  setStatus<T = KubernetesObject>(name: KubernetesName, status: object): Result<T>;
  /** It may outlast the call: finalizers and the garbage collector act later. */
  delete(name: KubernetesName): Promise<void>;
  url: string;
  kubeconfig: string;
}

const STRICT = { fieldManager: "forkspec", fieldValidation: "Strict" };
const DEFINITION_TIMEOUT_MS = 30_000;

export function kubernetesHelpers(
  service: string,
  module: string,
  url: string,
  kubeconfig: string,
): KubernetesHelpers {
  let client: Promise<Send> | undefined;
  const send = async (call: ApiCall): Promise<KubernetesObject> => {
    client ??= openClient(service, module, url);
    return client.then((ask) => ask(call) as Promise<KubernetesObject>);
  };
  const find = (about: Identity): Promise<KubernetesObject | null> =>
    send({ method: "GET", about }).catch((error) => (error.code === 404 ? null : Promise.reject(error)));

  const applyOne = async ({ about, text }: Manifest): Promise<KubernetesObject> => {
    const body = { type: "application/apply-patch+yaml", text };
    const applied = await send({ method: "PATCH", about, query: { ...STRICT, force: "true" }, body });
    if (about.kind === "CustomResourceDefinition") await untilServed(applied);
    return applied;
  };
  /** So that the next document may be an object of the new kind. */
  const untilServed = async ({ spec }: KubernetesObject): Promise<void> => {
    for (const { name } of spec.versions.filter(({ served }: { served: boolean }) => served)) {
      const about = { apiVersion: `${spec.group}/${name}`, kind: spec.names.kind, metadata: {} };
      let refusal = "";
      const probe = (): Promise<unknown> =>
        send({ method: "GET", about, list: true, query: { limit: "1" } }).catch((error) => {
          refusal = error.message;
        });
      await waitUntil(
        DEFINITION_TIMEOUT_MS,
        probe,
        () => `the new kind did not come into service: ${refusal}`,
      );
    }
  };

  const helpers = {
    url,
    kubeconfig,
    apply(given: unknown) {
      const input = argument("the argument of apply", given);
      const manifests = readManifests(input);
      const isOne = typeof input.value === "object" && !Array.isArray(input.value);
      const shown = manifests.map(({ about }) => label(about));
      return helperOp(service, "apply", shown, async () => {
        const applied: KubernetesObject[] = [];
        for (const manifest of manifests) applied.push(await applyOne(manifest));
        return isOne && input.get("kind").value !== "List" ? applied[0] : applied;
      });
    },
    get(name: unknown) {
      const about = readName("get", name);
      return helperOp(service, "get", [label(about)], () => find(about));
    },
    list(given: unknown) {
      const input = argument("list", given);
      const selectors = ["labelSelector", "fieldSelector"];
      const about = readKind(input.fields(["apiVersion", "kind", "namespace", ...selectors]));
      const used = input.entries().filter(([name]) => selectors.includes(name));
      const query = Object.fromEntries(used.map(([name, field]) => [name, field.string()]));
      return helperOp(service, "list", [label(about), ...Object.values(query)], async () => {
        const { items } = await send({ method: "GET", about, list: true, query });
        // The server leaves these two out of the items of its own kinds.
        return items.map((item: object) => ({ apiVersion: about.apiVersion, kind: about.kind, ...item }));
      });
    },
    wait(name: unknown, until: unknown, options: unknown = {}) {
      const about = readName("wait", name);
      const meets = readUntil(argument("the second argument of wait", until));
      const timeout = readTimeout("wait", options);
      let last: KubernetesObject | null = null;
      const probe = async (): Promise<KubernetesObject | undefined> => {
        last = await find(about);
        return last && meets(last) ? last : undefined;
      };
      const goal = typeof until === "string" ? `was not ${until}` : "did not meet the condition";
      const complaint = (): string =>
        last
          ? `${label(about)} ${goal} within ${timeout} ms\nits status: ${formatInline(last.status ?? {}, 2000)}${podHint(about)}`
          : `${label(about)} did not exist within ${timeout} ms`;
      const shown = typeof until === "string" ? [label(about), until] : [label(about)];
      return helperOp(service, "wait", shown, () => waitUntil(timeout, probe, complaint));
    },
    setStatus(name: unknown, given: unknown) {
      const about = readName("setStatus", name);
      const status = argument("the status of setStatus", given);
      status.entries();
      const body = { type: "application/merge-patch+json", text: JSON.stringify({ status: status.value }) };
      return helperOp(service, "setStatus", [label(about), status.value], () =>
        send({ method: "PATCH", about, subresource: "status", query: STRICT, body }),
      );
    },
    delete(name: unknown) {
      const about = readName("delete", name);
      return helperOp(service, "delete", [label(about)], async () => {
        // As kubectl does. Without it, a Job leaves its pods behind.
        await send({ method: "DELETE", about, query: { propagationPolicy: "Background" } });
      });
    },
  };
  return helpers as KubernetesHelpers;
}

function readName(helper: string, given: unknown): Identity {
  return readIdentity(argument(helper, given).fields(["apiVersion", "kind", "name", "namespace"]));
}

function readUntil(until: Input): (object: KubernetesObject) => boolean {
  if (until.value === undefined) return () => true;
  if (typeof until.value === "string") {
    const wanted = until.string();
    return ({ metadata, status }) => {
      const found = status?.conditions?.find(({ type }: { type: string }) => type === wanted);
      // A status from before the latest change says nothing about it.
      const seen = found?.observedGeneration ?? status?.observedGeneration;
      return found?.status === "True" && !(seen < (metadata.generation ?? 0));
    };
  }
  if (typeof until.value !== "function") until.expected("the type of a condition, or a function");
  return (object) => {
    const verdict = until.callback<(object: unknown) => unknown>()(object);
    if (!(verdict instanceof Promise)) return Boolean(unwrapShallow(verdict));
    throw new SuiteError("the condition of wait is async, so it would always hold", "use ctx.poll");
  };
}

function label({ kind, metadata: { namespace, name } }: Identity): string {
  return `${kind} ${[namespace, name].filter(Boolean).join("/")}`.trim();
}

function podHint({ kind }: Identity): string {
  const needsPods = ["Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job"].includes(kind);
  return needsPods ? "\nkubernetes() runs no pods: they stay Pending until setStatus says otherwise" : "";
}
