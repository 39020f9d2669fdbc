// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Compose's variables

import { expect, test } from "bun:test";
import { cleanUpAfterEach, discover, project, show } from "./runner";

cleanUpAfterEach();

async function load(files, options = "{}") {
  const index = `import { defineEnvironment } from "forkspec"; import { fromCompose } from "forkspec/components";
export const env = defineEnvironment({ name: "shop", services: fromCompose("compose.yaml", ${options}) });
export default env.project();`;
  const { suite, problem } = await discover(project({ ...files, "forkspec/index.ts": index }));
  if (problem) return show(problem);
  expect(suite.warnings).toEqual([]);
  return Object.fromEntries(suite.environment.services.map((service) => [service.name, service]));
}

test("restarts, times and conditions become a lifecycle", async () => {
  const compose = `services:
  db: { image: x, restart: "on-failure:2", healthcheck: { start_period: 1m30s, interval: 0s, retries: 9 } }
  job: { image: x, restart: always, deploy: { restart_policy: { condition: none } }, healthcheck: { disable: true } }
  web: { image: x, ports: [80], restart: unless-stopped, depends_on: { db: { condition: service_healthy }, job: } }`;
  const { db, job, web } = await load({ "compose.yaml": compose });
  expect(db.lifecycle).toMatchObject({
    mayFinish: false,
    restart: { always: false, most: 2 },
    healthTimes: { startPeriodMs: 90_000, intervalMs: null, retries: 9 },
  });
  expect(job).toMatchObject({ readyCheck: { type: "ports" }, lifecycle: { mayFinish: true, restart: null } });
  expect(web.lifecycle).toMatchObject({
    mayFinish: false,
    optionalPorts: true,
    looseDependencies: ["job"],
    restart: { always: true },
  });
  const options = `{ ignore: ["restart"], overrides: { web: { ports: [81] } } }`;
  const other = await load({ "compose.yaml": compose }, options);
  expect(other.web.lifecycle).toMatchObject({ optionalPorts: false, restart: null });
  expect(await load({ "compose.yaml": "services: { a: { image: x, restart: often } }" })).toContain(
    "services.a.restart must be",
  );
});

test("an included project has its own folder and variables, and the includer overrides it", async () => {
  const { web, db, cache, twin } = await load({
    ".env": "WHO=outer",
    "compose.yaml": `include: [db/compose.yaml, { path: [cache/a.yaml, cache/b.yaml], env_file: cache.env }]
services:
  web: { image: x, depends_on: [db], environment: ["OWN=\${OWN-unset}"], volumes: [data:/data] }
  db: { user: ada }
  twin: { extends: base }`,
    "db/.env": "WHO=inner\nOWN=db",
    "db/compose.yaml": `include: [../base/compose.yaml]
services: { db: { build: ., environment: [WHO, OWN], volumes: [./seed:/seed] } }`,
    "db/Dockerfile": "",
    "db/seed": "",
    "base/compose.yaml": "services: { base: { image: x, post_start: [{ command: a }] } }\nvolumes: { data: }",
    "cache.env": "TAG=7",
    "cache/a.yaml": "include: [../base/compose.yaml]\nservices: { cache: { image: old } }",
    "cache/b.yaml": `services: { cache: { image: "store:\${TAG}" } }`,
  });
  expect(twin.lifecycle.postStart).toHaveLength(1);
  expect(web.env).toEqual({ OWN: "unset" });
  expect(db).toMatchObject({
    env: { WHO: "outer", OWN: "db" },
    user: "ada",
    image: { context: "db", dockerfile: { path: "db/Dockerfile" } },
    volumes: [{ source: "db/seed" }],
  });
  expect(cache.image).toMatchObject({ reference: "store:7" });
});

test("develop.watch becomes rules from the project's root", async () => {
  const watching = (rules) =>
    load({ "compose.yaml": `services: { web: { image: x, develop: { watch: [${rules}] } } }` });
  const { web } =
    await watching(`{ action: sync+exec, path: ./src/, target: /app, ignore: tmp, exec: { command: kill 1 } },
    { action: rebuild, path: ., target: /unused, include: ["*.json"] }, { action: sync, path: ../other, target: /other }`);
  expect(web.lifecycle.watch).toMatchObject([
    { action: "sync+exec", path: "src", target: "/app", ignore: ["tmp"], exec: { command: ["kill", "1"] } },
    { action: "rebuild", path: ".", target: null, include: ["*.json"], exec: null },
  ]);
  expect(await watching("{ action: synk, path: src }")).toContain("must be one of rebuild, restart, sync,");
});

test("an include that can't be followed is named", async () => {
  const refusal = (path) =>
    load({ "compose.yaml": `include: ["${path}"]`, "a.yaml": "include: [compose.yaml]" });
  expect(await refusal("a.yaml")).toContain("a.yaml: include[0] makes a cycle");
  expect(await refusal("b.yaml")).toContain("names b.yaml, which is not a file");
  expect(await refusal("../b.yaml")).toContain("outside the project");
  expect(await refusal("oci://example.test/stack")).toContain("is a URL");
});
