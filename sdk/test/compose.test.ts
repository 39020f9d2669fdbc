// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are Compose's variables

import { expect, test } from "bun:test";
import { readFileSync, symlinkSync } from "node:fs";
import { cleanUpAfterEach, discover, Harness, project, show } from "./runner";

cleanUpAfterEach();

const folder = `${import.meta.dir}/compose-project`;
const SHOP = Object.fromEntries(
  [...new Bun.Glob("**").scanSync(folder)].map((path) => [
    path === "variables.env" ? ".env" : path,
    readFileSync(`${folder}/${path}`, "utf8"),
  ]),
);
const BOTH = `["compose.yaml", "override.yaml"]`;

function index(call, more = "") {
  return `import { defineEnvironment, expectRaw } from "forkspec"; import { fromCompose } from "forkspec/components";
const services = fromCompose(${call});
export const env = defineEnvironment({ name: "shop", services }); ${more}
export default env.project();`;
}

/** What a service has, without what is empty. */
function brief({ name, location, lifecycle, container, ...fields }) {
  const isGiven = ([, value]) => value && (typeof value !== "object" || Object.keys(value).length > 0);
  return [name, Object.fromEntries(Object.entries(fields).filter(isGiven))];
}

async function load(files, call = `"compose.yaml"`, under = "", prepare = (_root) => {}) {
  const all = Object.entries({ ...files, "forkspec/index.ts": index(call) });
  const root = project(Object.fromEntries(all.map(([path, text]) => [under + path, text])));
  prepare(root);
  const { suite, problem } = await discover(`${root}/${under}`);
  if (problem) return { problem: show(problem) };
  const warnings = suite.warnings.map((warning) => [show(warning), ...warning.details].join("\n"));
  return { services: Object.fromEntries(suite.environment.services.map(brief)), warnings };
}

test("a stack with an override file, which Windows and an odd path don't change", async () => {
  const clean = await load(SHOP, BOTH);
  expect(clean).toMatchSnapshot();
  const saved = Object.entries(SHOP).map(([path, text]) => [path, `\ufeff${text.replaceAll("\n", "\r\n")}`]);
  expect(await load(Object.fromEntries(saved), BOTH, "Café shop/")).toEqual(clean);
});

test("options choose services and add to them", async () => {
  const overrides = `{ db: { env: { A: "1" }, hostnames: ["pg"], tls: [{ hostname: "db.test", port: 1 }] } }`;
  const options = `{ profiles: ["tools"], without: ["migrate"], envFile: "other.env", overrides: ${overrides} }`;
  const { services } = await load({ ...SHOP, "other.env": "GREETING=hi" }, `"compose.yaml", ${options}`);
  expect(Object.keys(services)).toEqual(["api", "db", "cache", "debug"]);
  expect(services.api).toMatchObject({ dependsOn: ["db", "debug"], env: { GREETING: "hi" } });
  expect(services.db).toMatchObject({
    env: { A: "1", POSTGRES_USER: "shop" },
    hostnames: ["shop-db-1", "pg"],
  });
  expect(services.db.routes).toHaveLength(1);
  expect(services.debug.ports).toBeUndefined();
});

test("helpers log in as the file says, and each file counts as read", async () => {
  const body = `env.test("urls", (ctx) => expectRaw("urls", [ctx.svc.db.url, ctx.svc.cache.url]).toEqual([
    "postgres://shop:se%20cret@db:5432/shop?sslmode=disable", "redis://default:p%20w@cache:6380"]));`;
  const harness = await Harness.start(project({ ...SHOP, "forkspec/index.ts": index(BOTH, body) }));
  await harness.pass("urls");
  const reads = harness.journal().map((line) => Object.entries(line)[0].join(" "));
  expect(reads).toEqual(
    expect.arrayContaining([...Object.keys(SHOP).map((path) => `file ${path}`), "status local.env"]),
  );
});

const web = (fields, rest = "") => ({
  "compose.yaml": `services:\n  web:\n    image: x\n    ${fields}\n${rest}`,
});

test("a key that can't be honoured is refused, until it is accepted", async () => {
  const files = web(`privileged: true\n    deploy: { mode: global }`, "  db: { image: y, privileged: true }");
  const loaded = (ignore) => load(files, `"compose.yaml", { ignore: ${JSON.stringify(ignore)} }`);
  expect((await loaded([])).problem).toContain("services.web.privileged");
  expect((await loaded(["web.privileged"])).problem).toContain("services.db.privileged");
  expect((await loaded(["privileged"])).warnings).toEqual([]);
});

test("a name with no value is not left out in silence", async () => {
  const files = web(`environment: [KEY, GIVEN, "A=$WHO"]`);
  const call = (ignore) =>
    `"compose.yaml", { overrides: { web: { env: { GIVEN: "1" } } }, ignore: ${ignore} }`;
  const { services, warnings } = await load(files, call("[]"));
  expect(services.web.env).toEqual({ GIVEN: "1", A: "" });
  expect(warnings).toMatchSnapshot();
  expect((await load(files, call(`["KEY", "WHO"]`))).warnings).toEqual([]);
});

test("a file of variables that is a link out of the project is named", async () => {
  const link = (root) => symlinkSync("../gone.env", `${root}/.env`);
  const loaded = (fields, call = `"compose.yaml", { envFile: [] }`) => load(web(fields), call, "", link);
  const why = "a link that leads nowhere, or out of the project";
  const warnings = [`compose.yaml: .env is not read, since it is ${why}`];
  expect(await loaded("", `"compose.yaml"`)).toMatchObject({ warnings });
  expect(await loaded("env_file: [{ path: .env, required: false }]")).toMatchObject({ warnings });
  expect((await loaded("env_file: .env")).problem).toContain(`names .env, ${why}`);
});

test("a value is made from the latest line that sets its variable", async () => {
  const files = {
    ...web(`env_file: [a.env, b.env]\n    user: $WHO`),
    "a.env": "HOST=dev\nPORT=1",
    "b.env": "HOST=test\nURL=$HOST:$PORT",
    "c.env": "NAME=dev",
    "d.env": "NAME=test\nWHO=$NAME",
  };
  const { services } = await load(files, `"compose.yaml", { envFile: ["c.env", "d.env"] }`);
  expect(services.web).toMatchObject({ env: { URL: "test:1" }, user: "test" });
});

test("a service comes after one that it waits for and shares a volume with", async () => {
  const compose = `services:
  proxy: { image: p, depends_on: [other, cache], volumes: ["static:/srv"] }
  other: { image: o }
  cache: { image: c, depends_on: [app] }
  app: { image: a, volumes: ["static:/app/static"] }
volumes: { static: }`;
  const { services } = await load({ "compose.yaml": compose });
  expect(Object.keys(services)).toEqual(["app", "proxy", "other", "cache"]);
});

test("an image that a build's tags name is built, not pulled", async () => {
  const { services } = await load(web("", "  app: { build: { context: ., tags: [x:latest] } }"));
  expect(services.web.image).toMatchObject({ type: "dockerfile", context: "." });
});

test("mistakes name their place and their fix", async () => {
  const cases = [
    [{}],
    [{ "compose.yaml": "" }],
    [{ "compose.yaml": Buffer.from("\ufeffservices:", "utf16le") }],
    [web("image: twice")],
    [web("enviroment: {}")],
    [web("privileged: true")],
    [web("volumes: [/var/run/docker.sock:/s]")],
    [web("volumes: [data:/data]")],
    [web("ports: [http]")],
    [web("user: ${WHO:?who runs it}")],
    [web("env_file: gone.env")],
    [web("extends: web")],
    [web("labels: &a [*a]")],
    [web("depends_on: [db]", "  db: { image: y, profiles: [data] }")],
    [{ ...web(""), ".env": 'A=1\nKEY="hunter2' }],
    [web(""), `"compose.yaml", { overrides: { wbe: {} } }`],
    [web(""), `"compose.yaml", { overrides: { web: { volumes: "a" } } }`],
    [web(`ports: ["$PORT:$PORT"]`)],
    [web("", "  db: { image: $IMAGE }")],
    [{ ...web("build: { secrets: [s] }", "secrets: { s: { file: .env } }"), ".env": "A=1" }],
    [{ ...web("build: { secrets: [s] }\n    env_file: ./e", "secrets: { s: { file: e } }"), e: "A=1" }],
  ];
  const problems = await Promise.all(cases.map(async (given) => (await load(...given)).problem));
  expect(problems.join("\n\n")).toMatchSnapshot();
}, 60_000);
