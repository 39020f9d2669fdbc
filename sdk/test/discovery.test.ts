import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { cleanUpAfterEach, discover, IMAGE, INDEX, project, show } from "./runner";

cleanUpAfterEach();

const ENV = `import { env } from "../index";\n`;

test("an environment's shorthands are expanded", async () => {
  const index = `import { defineEnvironment } from "@specific.dev/spectest";
const job = { image: ${IMAGE}, command: ["a", ""], readyCheck: { type: "exit" } };
export const env = defineEnvironment({
  name: "shop",
  setup() {},
  services: {
    // web: {
    web_1: {
      image: { type: "dockerfile", path: "Dockerfile", context: "web", exclude: ["*.md"], args: { A: "" }, target: "t" },
      command: "serve | tee", entrypoint: [], env: { job: "1" }, ports: [80], dependsOn: ["job"],
      readyCheck: { type: "http", port: 80, path: "/é x?a=%20", timeoutSecs: 0.5 },
      volumes: [{ source: "data", target: "/data" }, { name: "shared", target: "/s" }],
      files: [{ path: "/run.sh", content: "", mode: 0o755 }], user: "1:1", workdir: "/srv", setup() {},
    },
    job,
    "my-db": { image: { type: "dockerfile", content: \`FROM x\nRUN echo {\` }, readyCheck: { type: "exec", command: "true" } },
    log: { image: ${IMAGE}, readyCheck: { type: "log", pattern: /up [{]/i }, tls: undefined },
  },
});
setInterval(() => {}, 1000);
export default env.project();`;
  expect(await discover(project({ "spectest/index.ts": index }), "spectest")).toMatchSnapshot();
});

test("tests are found under tests/, parents first, each with the module that defines it", async () => {
  const { suite } = await discover(
    project({
      "forkspec/index.ts": INDEX,
      "forkspec/make.ts": `import { env } from "./index";
        export const make = (name) => env.test(name, () => {});
        export async function later(name) { await Bun.sleep(1); make(name); }`,
      "forkspec/tests/a.ts": `${ENV}import { parent } from "./z/[id]";
        env.group("outer", () => env.group("inner", () => {
          env.test("child", { dependsOn: parent, timeout: 5, retries: 2, skip: true, only: true, fails: true, always: true, tags: ["x"] }, () => {});
        }));`,
      "forkspec/tests/b.ts": `import { make, later } from "../make"; ["made"].forEach(make); await later("late");`,
      "forkspec/tests/z/[id].ts": `\ufeffimport { env } from "../../index";\r\n\r\nexport const parent = env.test("parent", {}, () => {});\r\n`,
      "forkspec/tests/types.d.ts": "throw 1",
      "forkspec/tests/node_modules/x/index.ts": "throw 1",
      "forkspec/tests/.#a.ts": "throw 1",
      "forkspec/tests/fixture.js": "throw 1",
      "forkspec/tests/probe.mjs": `import { URL } from "../index"; /a/.test(URL);`,
      "forkspec/tests/data.json": "{",
    }),
  );
  expect(
    suite.tests.map(({ name, module, parent, location }) => [name, module, parent, location.line]),
  ).toEqual([
    ["parent", "forkspec/tests/z/[id].ts", null, 3],
    ["child", "forkspec/tests/a.ts", 0, 4],
    ["made", "forkspec/tests/b.ts", null, 2],
    ["late", "forkspec/tests/b.ts", null, 2],
  ]);
  const flags = { skip: true, only: true, fails: true, always: true };
  expect(suite.tests[1]).toMatchObject({
    group: ["outer", "inner"],
    timeoutMs: 5,
    retries: 2,
    tags: ["x"],
    ...flags,
  });
});

test("a listed project has the listed tests and their ancestors", async () => {
  const { suite } = await discover(
    project({
      "forkspec/env.ts": INDEX,
      "forkspec/index.ts": `import { env } from "./env"; import { child } from "./tests/a";
        export default env.project([child]);`,
      "forkspec/tests/a.ts": `import { env } from "../env";
        env.test("unlisted", () => {});
        export const child = env.test("child", { dependsOn: env.test("parent", () => {}) }, () => {});`,
      "forkspec/tests/b.ts": "throw 1",
    }),
  );
  expect(suite.tests.map(({ name, parent }) => [name, parent])).toEqual([
    ["parent", null],
    ["child", 0],
  ]);
});

test("the suite's own dependencies resolve, and never replace the SDK", async () => {
  const { suite } = await discover(
    project({
      "forkspec/index.ts": INDEX.replace('"forkspec"', '"@specific.dev/spectest"'),
      "forkspec/node_modules/@specific.dev/spectest/index.js": "throw 1",
      "forkspec/node_modules/names/index.js": `module.exports = "from a package";`,
      "forkspec/tests/a.ts": `${ENV}import name from "names"; import { Wrapped } from "forkspec"; env.test(name, () => {});`,
    }),
  );
  expect(suite.tests[0].name).toBe("from a package");
});

const environment = (fields) => ({
  "forkspec/index.ts": `import { defineEnvironment } from "forkspec";
import { postgres, redis } from "forkspec/components";
export default defineEnvironment({
  name: "shop",
  ${fields}
}).project();`,
});
const services = (entries) =>
  environment(`services: {\n    other: { image: ${IMAGE}, ports: [1] },\n    ${entries},\n  },`);
const service = (fields) => services(`app: {\n      image: ${IMAGE},\n      ${fields},\n    }`);
const image = (value) => services(`app: { image: ${value} }`);
const module = (source, files) => ({
  "forkspec/index.ts": INDEX,
  "forkspec/tests/a.ts": ENV + source,
  ...files,
});

const BAD_SUITES = {
  "no index": { "forkspec/tests/a.ts": "" },
  "no default export": { "forkspec/index.ts": INDEX.replace("export default ", "") },
  "the environment as the default export": { "forkspec/index.ts": INDEX.replace(".project()", "") },
  "a syntax error": module(`import "../helper";`, {
    "forkspec/helper.ts": "const a: number = 1;\nf(a,, a);",
  }),
  "several syntax errors": module("const a = 1;\nconst a = 2;\nconst a = 3;"),
  "a misspelt import": module(`import "./sign-pu";`, { "forkspec/tests/sign-up.ts": "" }),
  "a missing package": module(`import { z } from "zod"; z();`),
  "a misspelt SDK module": module(`import "forkspec/component";`),
  "a missing export": module(`import "../b";`, {
    "forkspec/b.ts": `import {\n  signup,\n} from "./c";\nsignup();`,
    "forkspec/c.ts": "export const signUp = 1;",
  }),
  "a missing default import": module(`import c from "../c"; c();`, {
    "forkspec/c.ts": "export const d = 1;",
  }),
  "a component from the wrong module": module(`import { postgres } from "forkspec"; postgres();`),
  "a module that throws": module(`\nJSON.parse("{");`),
  "a module that rejects": module(`Promise.reject(new Error("lost"));`),
  "tests in a .js file": module("", { "forkspec/tests/b.js": `${ENV}env.test("b", () => {});` }),
  "tests in an .mjs file, under other names": module("", {
    "forkspec/tests/b.mjs": `import { env as shop } from "../index";\nconst { test: it } = shop;\nit("b", () => {});`,
  }),
  "a test that is defined late": module(
    `const define = async () => {\n  await Bun.sleep(20);\n  env.test("late", () => {});\n};\ndefine().catch(() => {});`,
  ),
  "a parent that is expected to fail": module(
    `const b = env.test("b", { fails: true }, () => {});\nenv.test("a", { dependsOn: b }, () => {});`,
  ),
  "a module that exits": module("process.exit(0);"),
  "a module that never ends": module("await new Promise(() => {});"),
  "an import cycle": module(
    `import { b } from "./b";\nexport const a = env.test("a", { dependsOn: b }, () => {});`,
    {
      "forkspec/tests/b.ts": `${ENV}import { a } from "./a";\nexport const b = env.test("b", { dependsOn: a }, () => {});`,
    },
  ),
  "an index that imports its tests": module(`export const a = env.test("a", () => {});`, {
    "forkspec/index.ts": `import { a } from "./tests/a";\n${INDEX.replace("project()", "project([a])")}`,
  }),
  "an undefined parent": module(
    `env.test("a", {\n  dependsOn: b,\n}, () => {});\nvar b = env.test("b", () => {});`,
  ),
  "two parents": module(
    `const b = env.test("b", () => {});\nenv.test("a", { dependsOn: [b, b] }, () => {});`,
  ),
  "a parent by name": module(`env.test("a", { dependsOn: "b" }, () => {});`),
  "a parent as the options": module(`env.test("a", env.test("b", () => {}), () => {});`),
  "options after the body": module(`env.test("a", () => {}, { skip: true });`),
  "a misspelt test option": module(`env.test("a", { timeuot: 5 }, () => {});`),
  "an ill-typed test option": module(`env.test("a", { skip: "yes" }, () => {});`),
  "a generator body": module(`env.test("a", function* () {});`),
  "an empty test name": module(`env.test("", () => {});`),
  "an async group": module(`env.group("g", async () => {});`),
  "a second environment": module(`import { defineEnvironment } from "forkspec";
defineEnvironment({ name: "b", services: {} }).test("stray", () => {});`),
  "no services": environment(""),
  "a misspelt environment field": environment("service: {},"),
  "a route that is none": environment("services: {},\n  routes: [{}],"),
  "a bad key": services(`"my app": { image: ${IMAGE} }`),
  "a numeric key": services(`1: { image: ${IMAGE} }`),
  "keys that differ in case": services(`Other: { image: ${IMAGE} }`),
  "an undefined service": services("app: undefined"),
  "no image": services("app: {}"),
  "an image as a string": image(`"nginx"`),
  "a misspelt image type": image(`{ type: "Dockerfile", path: "x" }`),
  "an archive": image(`{ type: "archive", file: "x.tar" }`),
  "build secrets": image(`{ type: "dockerfile", path: "x", secrets: { npm: "TOKEN" } }`),
  "two Dockerfiles": image(`{ type: "dockerfile", path: "x", content: "y" }`),
  "a misspelt service field": service("depends_on: []"),
  "a field like no other": service("restart: true"),
  coverage: service("coverage: {}"),
  "a name on localhost": service(`hostnames: ["app.localhost"]`),
  "a port as a string": service(`ports: [80, "81"]`),
  "a number in env": service("env: { PORT: 80 }"),
  "an unset host variable": service("env: { KEY: process.env.KEY }"),
  "one dependency without brackets": service(`dependsOn: "other"`),
  "a misspelt ready check field": service(`readyCheck: { type: "tcp", prot: 80 }`),
  "a ready check as null": service("readyCheck: null"),
  "a look-ahead": service(`readyCheck: { type: "log", pattern: /a(?=b)/ }`),
  "a relative volume target": service(`volumes: [\n{ target: "/a" },\n{ target: "b" }]`),
  "a decimal mode": service(`files: [{ path: "/a", content: "", mode: 755 }]`),
  "a service from another module": {
    "forkspec/index.ts": `import { app } from "./app";\n${services("app")["forkspec/index.ts"]}`,
    "forkspec/app.ts": `export const app = {\n  image: ${IMAGE},\n  comand: "x",\n};`,
  },
  "a component that is not called": services("db: postgres"),
  "a misspelt component option": services(`db: postgres({\n migration: "db" })`),
  "an ill-typed component option": services(`db: redis({ port: "1" })`),
  "no migrations folder": services(`db: postgres({ migrations: "db" })`),
  "no migrations": { ...services(`db: postgres({ migrations: "db" })`), "db/1/migration.sql": "" },
};

test.each(Object.keys(BAD_SUITES))("%s", async (name) => {
  const { problem } = await discover(project(BAD_SUITES[name]));
  expect(show(problem)).toMatchSnapshot();
});

test.each(["tests/x.ts", "tests/deep/folder", "tests"])("a dangling link at %s", async (path) => {
  const root = project({ "forkspec/index.ts": INDEX });
  const link = join(root, "forkspec", path);
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync("../../../elsewhere", link);
  expect(show((await discover(root)).problem)).toMatchSnapshot();
});

test("an editor's lock, a fixture's link and work that fails later are no concern of discovery", async () => {
  const root = project(module(`env.test("a", () => {}); setTimeout(() => { throw 1; }, 400);`));
  for (const name of [".#a.ts", "data.json"]) symlinkSync("nowhere", join(root, "forkspec/tests", name));
  expect((await discover(root)).suite.tests).toHaveLength(1);
});
