import { defineEnvironment, expect, expectRaw } from "forkspec";
import { kubernetes } from "forkspec/components";

const image = (name: string) => `${process.env.REGISTRY}/${name}:1`;

const WIDGETS = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: widgets.shop.test }
spec:
  group: shop.test
  scope: Namespaced
  names: { kind: Widget, plural: widgets }
  versions:
    - name: v1
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, properties: { size: { type: integer, default: 3 } } } }
--- # nothing
---
apiVersion: shop.test/v1
kind: Widget
metadata: { name: first }
`;

const WEB = `apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 2
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers: [{ name: web, image: web }]
      volumes: [{ name: keys, secret: { secretName: keys, defaultMode: 0400 } }]
`;

const cluster = kubernetes({
  images: {
    etcd: image("etcd"),
    apiServer: image("kube-apiserver"),
    controllers: image("kube-controller-manager"),
  },
  setup: (ctx) => ctx.svc[ctx.service].apply(WIDGETS),
});

export const env = defineEnvironment({ name: "cluster", services: { k8s: cluster } });

const web = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
const pods = { apiVersion: "v1", kind: "Pod", labelSelector: "app=web" };
const settings = (name: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, labels: { by: "test" } },
});

const deployed = env.test("a deployment", async (ctx) => {
  const { k8s } = ctx.svc;
  const [applied] = await k8s.apply(WEB);
  expectRaw("an octal mode", applied?.spec.template.spec.volumes[0].secret.defaultMode).toBe(0o400);
  expect((await k8s.wait(web, (found) => found.status.replicas === 2)).kind).toBe("Deployment");
  expect((await k8s.list(pods)).map((pod) => pod.status.phase)).toEqual(["Pending", "Pending"]);
  expect((await k8s.get({ apiVersion: "shop.test/v1", kind: "Widget", name: "first" }))?.size).toBe(3);
});

env.test("pods that are said to be ready", { dependsOn: deployed }, async (ctx) => {
  const { k8s } = ctx.svc;
  await k8s.apply(settings("ready"));
  await expect(k8s.wait(web, "Available", { timeout: 50 })).rejects.toThrow(
    /^Deployment web was not Available within 50 ms\nits status: .*MinimumReplicasUnavailable.*runs no pods/s,
  );
  for (const { apiVersion, kind, metadata } of await k8s.list(pods)) {
    const conditions = [{ type: "Ready", status: "True" }];
    await k8s.setStatus({ apiVersion, kind, name: metadata.name }, { phase: "Running", conditions });
  }
  expect((await k8s.wait(web, "Available")).status.readyReplicas).toBe(2);
  const maps = await k8s.list({ apiVersion: "v1", kind: "ConfigMap", labelSelector: "by=test" });
  expect(maps.map((map) => map.metadata.name)).toEqual(["ready"]);
});

env.test("a deleted deployment", { dependsOn: deployed }, async (ctx) => {
  const { k8s } = ctx.svc;
  await k8s.apply([settings("deleted")]);
  await k8s.delete(web);
  expect(await k8s.get(web)).toBeNull();
  await ctx.poll("its pods are collected", async () => (await k8s.list(pods)).length === 0);
  const maps = await k8s.list({ apiVersion: "v1", kind: "ConfigMap", labelSelector: "by=test" });
  expect(maps.map((map) => map.metadata.name)).toEqual(["deleted"]);
});

env.test("objects go and come as they are", { dependsOn: deployed }, async (ctx) => {
  const { k8s } = ctx.svc;
  expect((await k8s.get(web))?.status.readyReplicas).toBeUndefined();
  const ingress = [{ from: [{ podSelector: { matchLabels: { app: "web" } } }] }];
  const policy = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "web" } };
  expect((await k8s.apply({ ...policy, spec: { podSelector: {}, ingress } })).spec.ingress).toEqual(ingress);
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" };
  expect((await k8s.apply({ ...role, metadata: { name: "shop:Reader" } })).metadata.name).toBe("shop:Reader");

  await expect(k8s.apply({ ...settings("typo"), dat: {} })).rejects.toThrow(".dat: field not declared");
  await expect(k8s.get({ ...web, kind: "Deploymnet" })).rejects.toThrow(`no kind "Deploymnet" in "apps/v1"`);
  await expect(k8s.get({ ...web, apiVersion: "app/v1" })).rejects.toThrow(`no kind "Deployment" in "app/v1"`);
  await expect(k8s.delete({ ...web, name: "other" })).rejects.toThrow(`"other" not found`);
  await expect(k8s.wait(web, async () => false)).rejects.toThrow("would always hold");
  expectRaw("a path", () => k8s.apply("deploy/web.yaml")).toThrow("must be YAML");

  const url = `${cluster.url("k8s")}/api/v1/secrets`;
  const init = { tls: { rejectUnauthorized: false }, headers: {} };
  expect((await ctx.fetch(url, init)).status).toBe(403);
  expect(
    (await ctx.fetch(url, { ...init, headers: { Authorization: `Bearer ${cluster.token}` } })).status,
  ).toBe(200);
});

export default env.project();
