import { expect, test } from "bun:test";
import { parseCpuset, parseSize } from "../src/api/define/kernel";
import { cleanUpAfterEach, discover, project, show } from "./runner";
import { seeded } from "./seeded";

cleanUpAfterEach();

async function define(services, files = {}) {
  const index = `import { defineEnvironment } from "forkspec"; import { fromCompose } from "forkspec/components";
export default defineEnvironment({ name: "a", services: ${services} }).project();`;
  const { suite, problem } = await discover(project({ ...files, "forkspec/index.ts": index }));
  return problem
    ? { problem: show(problem) }
    : { ...suite.environment.services[0], warnings: suite.warnings };
}

/** `keys` are those of the service `app`. */
function load(keys, ignore = [], top = "") {
  const text = `services:\n  app: { image: x, ${keys} }\n  db: { image: x, container_name: the-db }\n${top}`;
  return define(`fromCompose("compose.yaml", ${JSON.stringify({ ignore })})`, {
    "compose.yaml": text,
    "data/a": "",
  });
}

test("each spelling of a limit is read, and 0 is none", async () => {
  const limits = async (keys) => {
    const { container, warnings } = await load(keys);
    expect(warnings).toEqual([]);
    return [container.memoryBytes, container.cpus, container.pidsLimit];
  };
  expect(await limits("mem_limit: 1.5gb, cpu_quota: 50000, pids_limit: 9")).toEqual([3 << 29, 0.5, 9]);
  const deploy = (limit) => `deploy: { resources: { limits: { ${limit} }, reservations: { memory: 1g } } }`;
  expect(await limits(`mem_limit: 1g, ${deploy("memory: 64M, cpus: '2', pids: 5")}`)).toEqual([
    64 << 20,
    2,
    5,
  ]);
  const silent =
    "logging: { driver: syslog }, cpu_shares: 2, userns_mode: host, security_opt: [label:disable]";
  expect(await limits(`pids_limit: -1, ${deploy("memory: 0, cpus: '0'")}, ${silent}`)).toEqual([
    null,
    null,
    null,
  ]);
}, 60_000);

test("what would reach the host is refused by name, until it is ignored", async () => {
  for (const [keys, name] of [
    ["privileged: true", "privileged"],
    ["cap_add: [SYS_ADMIN]", "cap_add"],
    ["devices: ['/dev/fuse:/dev/fuse']", "devices"],
    ["pid: host", "pid"],
    ["ipc: 'service:db'", "ipc"],
    ["security_opt: ['seccomp=own.json']", "security_opt"],
    ["network_mode: 'container:other'", "network_mode"],
    ["volumes_from: ['container:other']", "volumes_from"],
    ["volumes: ['/var/run/docker.sock:/s']", "volumes.outside"],
    [
      "deploy: { resources: { reservations: { devices: [{ count: 1 }] } } }",
      "deploy.resources.reservations.devices",
    ],
  ]) {
    expect((await load(keys)).problem).toContain(`ignore: ["app.${name}"]`);
    expect((await load(keys, [name])).problem).toBeUndefined();
  }
}, 60_000);

test("a key that the suite ignores has no effect", async () => {
  const keys = "tty: true, mem_limit: 1g, shm_size: 1g, tmpfs: [/a], volumes: ['./data:/data:ro']";
  const { container, volumes } = await load(keys, [
    "tty",
    "app.mem_limit",
    "shm_size",
    "tmpfs",
    "volumes.read_only",
  ]);
  expect([container, volumes]).toEqual([undefined, [{ name: "./data", source: "data", target: "/data" }]]);
}, 60_000);

test("volumes of other kinds become copies, new volumes or tmpfs mounts", async () => {
  const top = `volumes:
  bound: { driver_opts: { type: none, o: bind, device: ./data } }
  quick: { driver_opts: { type: tmpfs, device: tmpfs } }`;
  const keys = `volumes: ["bound:/a", "quick:/b", "~/.app/:/c", "/dev/shm:/dev/shm"], tmpfs: "/d:ro,size=2m,mode=700",
    network_mode: "container:the-db"`;
  const { container, volumes } = await load(keys, [], top);
  expect(volumes).toMatchObject([{ source: "data" }, { name: "quick", source: null }, { outside: "~/.app" }]);
  expect(container).toMatchObject({
    shmBytes: null,
    network: { type: "shared", with: "db" },
    tmpfs: [{ target: "/d", bytes: 2 << 20, mode: 0o700, readOnly: true, exec: false }],
  });
}, 60_000);

test("a bad value is named, with its fix", async () => {
  for (const [keys, said] of [
    ["mem_limit: 512", "is less than 6 MiB"],
    ["shm_size: lots", `shm_size must be a size such as "512m"`],
    ["ulimits: { nofiles: 1 }", `did you mean "nofile"?`],
    ["ulimits: { nofile: { soft: 2, hard: 1 } }", "has soft above hard"],
    ["sysctls: [vm.max_map_count=1]", "which is the whole host's"],
    ["stop_signal: SIGNOPE", "must be a signal"],
    ["tmpfs: ['/a:mode=999']", "has mode=999"],
    ["cap_drop: [NET_RAWW]", `did you mean "NET_RAW"?`],
  ]) {
    expect((await load(keys)).problem).toContain(said);
  }
  for (const [fields, said] of [
    [`capAdd: ["ALL"]`, "would let the service change the host"],
    [`sysctls: { "net.../../kernel.x": 1 }`, "is a setting of the whole host"],
    [`volumes: [{ target: "/a", subpath: "a/../.." }]`, "must be a path inside the volume"],
    [`tmpfs: [{ target: "/a", mode: 1777 }]`, "write 0o1777"],
  ]) {
    const image = `{ type: "registry", reference: "x" }`;
    expect((await define(`{ app: { image: ${image}, ${fields} } }`)).problem).toContain(said);
  }
}, 60_000);

test("sizes and lists of processors are read back as they were written, and junk is no size", () => {
  const { below, pick, some } = seeded(15);
  for (let round = 0; round < 500; round++) {
    const [count, power] = [below(5000), below(4)];
    const unit = power === 0 ? pick(["", "b"]) : `${"kmg"[power - 1]}${pick(["", "b", "ib"])}`;
    expect(parseSize(`${count}${pick([unit, unit.toUpperCase()])}`)).toBe(count * 1024 ** power);
    expect(parseSize(`${count}${pick(["x", "mm", "-", "e3", "m1"])}`)).toBeUndefined();
    const runs = [[below(9), below(4)], ...some(3, () => [below(60), below(4)])];
    const all = runs.flatMap(([first, more]) => Array.from({ length: more + 1 }, (_, n) => first + n));
    const text = runs.map(([first, more]) => (more ? `${first}-${first + more}` : first)).join(",");
    expect(parseCpuset(text)).toEqual([...new Set(all)].sort((a, b) => a - b));
  }
  expect(["", "2-1", "1,", "a", "0-99999"].map(parseCpuset)).toEqual(Array(5).fill(undefined));
});
