import { expect, test } from "bun:test";
import { cleanUpAfterEach, discover, project, show } from "./runner";

cleanUpAfterEach();

const OWN = process.arch === "arm64" ? "arm64" : "amd64";

/** Each service's image, or the error. */
async function load(services: string, ignore: string[] = [], top = "") {
  const index = `import { defineEnvironment } from "forkspec"; import { fromCompose } from "forkspec/components";
export default defineEnvironment({ name: "a", services: fromCompose("compose.yaml", ${JSON.stringify({ ignore })}) }).project();`;
  const files = {
    "compose.yaml": `services:\n  ${services}\n${top}`,
    "lib/a": "",
    "forkspec/index.ts": index,
  };
  const { suite, problem } = await discover(project(files));
  if (problem) return show(problem);
  expect(suite.warnings).toEqual([]);
  return Object.fromEntries(suite.environment.services.map(({ name, image }) => [name, image]));
}

test("a build gets other services' images, its contexts and its steps' settings", async () => {
  const { app, runs } = await load(
    `app:
    platform: linux/${OWN}
    build:
      additional_contexts: { tools: "service:tools", lib: lib, os: "docker-image://debian:13" }
      platforms: [linux/s390x, linux/${OWN}/v8]
      network: none
      extra_hosts: ["db=192.0.2.1"]
      shm_size: 1m
      ulimits: { nofile: { soft: 1, hard: 2 }, core: -1 }
      no_cache_filter: [assets]
      pull: true
      privileged: true
      labels: [a=b]
  tools: { build: { target: tools, network: host, tags: ["docker.io/library/tools:latest"] }, profiles: [off] }
  broken: { build: missing, image: broken, profiles: [off] }
  keyed: { build: { secrets: [key] }, image: keyed, profiles: [off] }
  runs: { image: tools, secrets: [key] }`,
    [],
    "secrets: { key: { file: lib/a } }",
  );
  expect(app.contexts).toMatchObject({
    tools: { image: { target: "tools", steps: { hostNetwork: true } } },
    lib: { folder: "lib" },
    os: { image: { type: "registry", reference: "debian:13" } },
  });
  expect([Object.keys(app.tagged), runs.target, app.pull]).toEqual([["tools"], "tools", { afterSecs: 0 }]);
  expect(app.steps).toEqual({
    offline: true,
    extraHosts: { db: ["192.0.2.1"] },
    shmSize: 2 ** 20,
    ulimits: { nofile: "1:2", core: "-1:-1" },
    noCache: ["assets"],
  });
});

test("a pull policy is read, and what is ignored has no effect", async () => {
  const policies = ["always", "never", "missing", "weekly", "every_1h30m", "refresh, pull_refresh_after: 2d"];
  const services = policies.map((policy, index) => `s${index}: { image: x, pull_policy: ${policy} }`);
  const ignored = "ignored: { build: { no_cache: true, network: mine }, platform: linux/s390x }";
  const images = await load([...services, ignored].join("\n  "), [
    "build.no_cache",
    "build.network",
    "ignored.platform",
  ]);
  const secs = (afterSecs: number) => ({ afterSecs });
  expect(policies.map((_, index) => images[`s${index}`].pull)).toEqual([
    secs(0),
    "never",
    null,
    secs(604800),
    secs(5400),
    secs(172800),
  ]);
  expect(images.ignored.steps.noCache).toBeNull();
});

test.each([
  ["image: x, platform: linux/s390x", `platform is linux/s390x, and this machine is linux/${OWN}`],
  ["build: { platforms: [windows/amd64] }", `ignore: ["app.build.platforms"]`],
  ["image: x, pull_policy: constructor", "pull_policy must be always, never"],
  ["build: { network: mine }", "build.network is not supported"],
  ["build: { additional_contexts: [a=https://a.test/a.git] }", "no folder, service: or docker-image://"],
  ["build: { additional_contexts: [a=service:ap] }", `did you mean "app"`],
  ["build: { additional_contexts: [a=service:app] }", "makes a cycle"],
])("%s is refused", async (keys, words) => {
  expect(await load(`app: { ${keys} }`)).toContain(words);
});
