import { expect, test } from "bun:test";
import { parsePort } from "../src/features/compose/ports";
import { cleanUpAfterEach, discover, project, show } from "./runner";
import { seeded } from "./seeded";

cleanUpAfterEach();

async function load(services: string, options = "{}", more = "") {
  const index = `import { defineEnvironment } from "forkspec"; import { fromCompose } from "forkspec/components";
export default defineEnvironment({ name: "a", services: fromCompose("compose.yaml", ${options}), ${more} }).project();`;
  const files = { "compose.yaml": `services:\n  ${services}`, "forkspec/index.ts": index };
  const { suite, problem } = await discover(project(files));
  if (problem) return { problem: show(problem).replace(/\nat .*/, "") };
  const networks = suite.environment.services.map(({ name, network }) => [name, network]);
  return { ...suite.environment, of: Object.fromEntries(networks), warnings: suite.warnings };
}

test("a port is read as it was written, and no other text is taken for one", () => {
  const { below, pick, some } = seeded(15);
  for (let round = 0; round < 500; round++) {
    const [width, first, inner] = [below(3), 1 + below(65000), 1 + below(65000)];
    const range = (from: number, more: number) => [
      more ? `${from}-${from + more}` : `${from}`,
      [from, from + more],
    ];
    const [[outer, published], [own, target]] = [range(first, width), range(inner, pick([0, width]))];
    const [prefix, address] = pick([[""], ["127.0.0.1:", "127.0.0.1"], ["[::1]:", "::1"], ["::1:", "::1"]]);
    const protocol = pick(["", "/tcp", "/udp"]);
    const isTcp = protocol !== "/udp";
    expect(parsePort(`${prefix}${outer}:${own}${protocol}`)).toEqual({ address, published, target, isTcp });
    expect(parsePort(`${prefix && `${prefix}:`}${own}${protocol}`)).toEqual({ address, target, isTcp });

    const found = parsePort(
      some(6, () => pick([":", "-", "0", "80", "70000", "[", "]", "a", "/tcp"])).join(""),
    );
    for (const port of [found?.target, found?.published].flat().filter((it) => it !== undefined)) {
      expect(port >= 1 && port <= 65535).toBe(true);
    }
  }
  expect(["1-3:1-2", "host:80:80", "9-8", "80/icmp", ""].map(parsePort)).toEqual(Array(5).fill(undefined));
});

test("each form of a port is published once, unless Docker would pick its number", async () => {
  const long = `{ target: 1, published: "11" }, { target: 2, host_ip: "::1", published: 12-13 }, { target: 3 }`;
  const { of } = await load(`a: { image: x, ports: [${long}, "0.0.0.0:11:1", "4", "0:5", "6:6/udp"] }`);
  expect(of.a.published).toEqual([
    { address: null, ports: [11, 11], target: 1 },
    { address: "::1", ports: [12, 13], target: 2 },
  ]);
});

test("a service's place is its line in the compose file", async () => {
  const { services } = await load("a: { image: x }\n  b: { image: x, scale: 2 }");
  expect(services.map(({ location }) => `${location.file}:${location.line}`)).toEqual(
    [2, 3, 3].map((line) => `compose.yaml:${line}`),
  );
});

test("a key that is ignored has no effect", async () => {
  const services = `a: { image: x, scale: 2, networks: [n], ports: ["1:1"], dns: 10.0.0.1, extra_hosts: { b: "::1" } }
networks: { n: { enable_ipv6: true, ipam: { config: [{ subnet: "fd00::/64" }] } } }`;
  const honoured = await load(services);
  expect(Object.keys(honoured.of)).toEqual(["a-1", "a-2"]);
  expect(honoured.of["a-2"].extraHosts).toEqual([{ hostname: "b", address: "::1" }]);
  expect(honoured.warnings).toEqual([]);
  const ignore = `["a.scale", "networks", "ports", "dns", "extra_hosts"]`;
  expect((await load(services, `{ ignore: ${ignore} }`)).of).toEqual({ a: undefined });
});

test("what can't be honoured is refused by name", async () => {
  const on = (attachment: string, network = "{}") =>
    `a: { image: x, networks: { n: ${attachment} } }\nnetworks: { n: ${network} }`;
  const allowing = (entry: string) => ["a: { image: x }", "{}", `allowedHosts: [${entry}]`];
  const cases = [
    ["a: { image: x, networks: [n] }"],
    [on(`{ ipv6_address: "fd00::2" }`)],
    [on("{ ipv6_address: 10.0.0.2 }", "{ enable_ipv6: true }")],
    [on("{}", `{ enable_ipv6: true, ipam: { config: [{ subnet: "fd00::/64" }, { subnet: "fd01::/64" }] } }`)],
    [on("{ ipv4_address: 10.0.0 }")],
    [on("{}", "{ driver: weave }")],
    [on("{}", `{ driver_opts: { com.docker.network.bridge.enable_icc: "false" } }`)],
    ["a: { image: x, external_links: [other_db] }"],
    ["a: { image: x, extra_hosts: [b] }"],
    ["a: { image: x, scale: 2, container_name: b }"],
    ["a: { image: x, scale: 2 }\n  a-2: { image: x }"],
    ["a: { image: x }", `{ overrides: { a: { publish: ["8080:80"] } } }`],
    ...[`"*"`, `"https://a.test"`, `"192.0.2.1"`, `"a.test:0"`, `{ hostname: "a.test", address: "b" }`].map(
      allowing,
    ),
  ];
  const problems = await Promise.all(cases.map(async (given) => (await load(...given)).problem));
  expect(problems.join("\n\n")).toMatchSnapshot();
}, 60_000);
