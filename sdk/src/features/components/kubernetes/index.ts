/** `kubernetes()`: etcd, an API server and its controllers. There is no node, so no pod runs. */

import { createECDH, createHash, createPrivateKey } from "node:crypto";
import { builtIn, builtInHelpers } from "../../../api/define/setups";
import type { ServiceContext } from "../../../api/types/context";
import type { Service, ServiceGroup } from "../../../api/types/environment";
import { SuiteError } from "../../../core/source/problem";
import { waitForOk } from "../helper";
import { type Addressable, byKey, imageOr, readFields, type ServerOptions, withExtras } from "../options";
import { UPSTREAM } from "../upstream";
import { findClient, requestInit, TOKEN } from "./client";
import { type KubernetesHelpers, kubernetesHelpers } from "./helpers";

type Member = "etcd" | "apiServer" | "controllers";

export interface KubernetesOptions extends Pick<Service, "dependsOn" | "files" | "hostnames" | "setup"> {
  images?: Partial<Record<Member, ServerOptions["image"]>>;
  /** More flags for each program. */
  args?: Partial<Record<Member, readonly string[]>>;
}

export interface KubernetesAccess extends Addressable {
  /** A bearer token with every right. */
  readonly token: string;
  /** The text of a kubeconfig file, given the group's key in `services`. */
  kubeconfig(key: string): string;
}

export type KubernetesGroup = ServiceGroup<KubernetesHelpers> & KubernetesAccess;

const MEMBERS: readonly Member[] = ["etcd", "apiServer", "controllers"];
const PORT = 6443;
const ETCD_PORT = 2379;
const SIGNING_KEY = "/etc/kubernetes/service-accounts.key";
const TOKENS = "/etc/kubernetes/tokens.csv";
const KUBECONFIG = "/etc/kubernetes/kubeconfig";

export function kubernetes(options: KubernetesOptions = {}): KubernetesGroup {
  const input = readFields("kubernetes", options, [
    "images",
    "args",
    "dependsOn",
    "files",
    "hostnames",
    "setup",
  ]);
  for (const name of ["images", "args"]) input.get(name).optional((field) => field.fields(MEMBERS));
  for (const name of ["dependsOn", "files"]) input.get(name).list(() => {});
  const client = findClient();
  const program = (member: Member, name: string) => {
    const image = imageOr(input.get("images").get(member), UPSTREAM[member]);
    const args = input
      .get("args")
      .get(member)
      .list((arg) => arg.string());
    return (...flags: string[]) => ({ image, entrypoint: [name], command: [...flags, ...args] });
  };
  const etcd = program("etcd", "etcd");
  const apiServer = program("apiServer", "kube-apiserver");
  const controllers = program("controllers", "kube-controller-manager");
  const signingKey = { path: SIGNING_KEY, content: fixedKey() };
  const helpers = ({ service }: ServiceContext): KubernetesHelpers =>
    kubernetesHelpers(service, client, url(service), kubeconfig(service));

  const group: ServiceGroup<KubernetesHelpers> = {
    main: "api",
    services: (key) => ({
      etcd: {
        ...etcd(
          "--data-dir=/var/lib/etcd",
          `--listen-client-urls=http://0.0.0.0:${ETCD_PORT}`,
          `--advertise-client-urls=http://${key("etcd")}:${ETCD_PORT}`,
          "--unsafe-no-fsync",
          // A lone member waits out one election before it serves.
          "--heartbeat-interval=20",
          "--election-timeout=200",
        ),
        ports: [ETCD_PORT],
        readyCheck: { type: "http", port: ETCD_PORT, path: "/health" },
      },
      api: {
        ...apiServer(
          `--etcd-servers=http://${key("etcd")}:${ETCD_PORT}`,
          `--secure-port=${PORT}`,
          // A fork has no default route, from which it would take its own address.
          "--advertise-address=192.0.2.1",
          "--endpoint-reconciler-type=none",
          "--service-cluster-ip-range=10.96.0.0/16",
          "--authorization-mode=RBAC",
          `--token-auth-file=${TOKENS}`,
          "--service-account-issuer=https://kubernetes.default.svc",
          `--service-account-key-file=${SIGNING_KEY}`,
          `--service-account-signing-key-file=${SIGNING_KEY}`,
          "--allow-privileged=true",
        ),
        ports: [PORT],
        readyCheck: { type: "tcp", port: PORT },
        dependsOn: [key("etcd"), ...(options.dependsOn ?? [])],
        hostnames: options.hostnames,
        files: [
          signingKey,
          { path: TOKENS, content: `${TOKEN},admin,admin,system:masters\n` },
          ...(options.files ?? []),
        ],
        setup: builtIn((ctx: ServiceContext) => waitForOk(`${url(ctx.service)}/readyz`, requestInit()), {}),
      },
      controllers: {
        ...controllers(
          `--kubeconfig=${KUBECONFIG}`,
          `--service-account-private-key-file=${SIGNING_KEY}`,
          // A fork's clock jumps, which would cost it the lease and end it.
          "--leader-elect=false",
          "--secure-port=0",
          "--kube-api-qps=500",
          "--kube-api-burst=1000",
        ),
        dependsOn: [key("api")],
        files: [signingKey, { path: KUBECONFIG, content: kubeconfig(key("api")) }],
        setup: afterControllers(key("api"), options.setup),
      },
    }),
    helpers: builtInHelpers(helpers, { client }),
  };
  return withExtras(group, {
    token: TOKEN,
    url: byKey("url", url),
    kubeconfig: byKey("kubeconfig", kubeconfig),
  });
}

export interface K3sOptions {
  version?: string;
  extraArgs?: readonly string[];
  readyTimeoutSecs?: number;
}

/** Always throws. */
export function k3s(_options?: K3sOptions): KubernetesGroup {
  throw new SuiteError(
    "k3s() can't run on either engine: its pods are containers inside a service, which has no cgroups to give them",
    "use kubernetes(): a real API server with its controllers, which runs no pods",
  );
}

function afterControllers(service: string, own: Service["setup"]): Service["setup"] {
  const setup = async (ctx: ServiceContext): Promise<void> => {
    // The controllers make it, and pods are refused until they have.
    await waitForOk(`${url(service)}/api/v1/namespaces/default/serviceaccounts/default`, requestInit());
    await own?.({ ...ctx, service });
  };
  return builtIn(setup, { service, own });
}

function url(host: string): string {
  return `https://${host}:${PORT}`;
}

/** The server makes its own certificate as it starts, so no file written before can hold it. */
function kubeconfig(host: string): string {
  const name = "forkspec";
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: url(host), "insecure-skip-tls-verify": true } }],
    users: [{ name, user: { token: TOKEN } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  });
}

/** A suite must define the same environment each time, so the key can't be random. */
function fixedKey(): string {
  const curve = createECDH("prime256v1");
  const secret = createHash("sha256").update("forkspec service accounts").digest();
  curve.setPrivateKey(secret);
  const point = curve.getPublicKey();
  const [d, x, y] = [secret, point.subarray(1, 33), point.subarray(33)].map((part) =>
    part.toString("base64url"),
  );
  const key = createPrivateKey({ format: "jwk", key: { kty: "EC", crv: "P-256", d, x, y } });
  return key.export({ type: "sec1", format: "pem" }).toString();
}
