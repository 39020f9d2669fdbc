import { defineEnvironment, expect } from "forkspec";
import { kubernetes, mail, s3, supabase } from "forkspec/components";

const image = { type: "registry", reference: "forkspec/debian" } as const;
const stack = supabase({ dir: "supabase" });

const env = defineEnvironment({
  name: "shop",
  services: {
    smtp: mail(),
    files: s3(),
    k8s: kubernetes(),
    backend: stack.group,
    app: { image, env: stack.appEnv, dependsOn: [stack.ready] },
    search: {
      main: "api",
      services: (key) => ({ db: { image }, api: { image, dependsOn: [key("db")] } }),
      helpers: (ctx) => ({ host: ctx.service }),
    },
  },
});

env.test("helpers keep their types", async ({ svc, fetch }) => {
  svc.search.host satisfies string;
  // @ts-expect-error
  svc.search.port;

  const message = await svc.smtp.waitFor({ to: "ann@shop.test" });
  await fetch(message.links[0]);
  // @ts-expect-error
  message.subject satisfies string;
  await svc.backend.mail.waitFor({ subject: message.subject });

  const [row] = await svc.backend.sql<{ id: number }>`select 1 as id`;
  row.id satisfies number;

  const object = await svc.files.get("uploads", message.id);
  expect(object?.text).toBe("");
  // @ts-expect-error
  object.text;

  (await svc.k8s.apply("kind: List")).length satisfies number;
  (await svc.k8s.apply(message.text)).length satisfies number;
  const made = await svc.k8s.apply({ kind: "ConfigMap" });
  const name = { apiVersion: made.apiVersion, kind: made.kind, name: made.metadata.name };
  const found = await svc.k8s.wait<{ data: { a: string } }>(name, ({ data }) => data.a === "b");
  found.data.a.unwrap() satisfies string;
});
