/** `compare-compose.ts FOLDER`: checks `fromCompose` against `docker-compose config`, and runs nothing. */

import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { discover } from "./runner";

const folder = process.argv[2];
if (!folder) throw new Error("usage: compare-compose.ts FOLDER");
const sorted = (list) => [...new Set(list)].sort();
const given = (record) => Object.fromEntries(Object.entries(record ?? {}).filter(([, it]) => it !== null));
// `config` prints a compose file again, so each dollar is doubled.
const parse = (json) => JSON.parse(String(json).replaceAll("$$", () => "$"));

function ours({ image, readyCheck, ...service }) {
  return {
    image: image.reference ?? [image.context, image.dockerfile.path, image.target, image.args],
    command: [service.entrypoint, service.command, service.user, service.workdir],
    env: service.env,
    hostname: service.container?.hostname ?? undefined,
    ports: sorted(service.ports),
    dependsOn: sorted(service.dependsOn),
    check: readyCheck?.command,
    names: sorted([...service.hostnames, ...(service.network?.networks ?? []).flatMap((it) => it.aliases)]),
    mounts: sorted(
      service.volumes
        .filter(({ outside }) => !outside)
        .map(({ source, target }) => `${source ?? ""}:${target}`),
    ),
  };
}

function theirs(key, { build, hostname, ...service }, config, root) {
  const inside = (path) => relative(root, path) || ".";
  const [kind, ...words] = service.healthcheck?.test ?? [];
  const ports = (service.ports ?? [])
    .filter(({ protocol }) => protocol === "tcp")
    .map(({ target }) => target);
  const aliases = Object.values(service.networks ?? {}).flatMap((network) => network?.aliases ?? []);
  const mounts = [
    ...(service.volumes ?? []).filter(({ type, source }) => type !== "bind" || source.startsWith(root)),
    ...(service.secrets ?? []).map(({ source, target }) => ({ source: config.secrets[source].file, target })),
  ];
  const source = ({ source = "" }) => (source.startsWith(root) && existsSync(source) ? inside(source) : "");
  return {
    image: build
      ? [
          inside(build.context),
          inside(join(build.context, build.dockerfile)),
          build.target ?? null,
          given(build.args),
        ]
      : service.image,
    command: [service.entrypoint, service.command, service.user, service.working_dir].map((it) => it ?? null),
    env: given(service.environment),
    hostname,
    ports: sorted([
      ...ports,
      ...(/^(mysql|mariadb):/.test(service.image) ? [3306] : []),
      ...(service.expose ?? []).map(Number),
    ]),
    dependsOn: sorted(Object.keys(service.depends_on ?? {})),
    check: kind && (kind === "CMD" ? words : ["/bin/sh", "-c", ...words]),
    names: sorted([service.container_name, hostname, ...aliases].filter((name) => name && name !== key)),
    mounts: sorted(mounts.map((mount) => `${source(mount)}:${mount.target}`)),
  };
}

async function load(root, file, ignore) {
  const index = `import { defineEnvironment } from "forkspec"; import { fromCompose } from "forkspec/components";
    export default defineEnvironment({ name: "a", services: fromCompose("${file}", { ignore: ${JSON.stringify(ignore)} }) }).project();`;
  writeFileSync(`${root}/forkspec/index.ts`, index);
  const { suite, problem } = await discover(root);
  const accept = problem?.help?.match(/ignore: \["(.+?)"\]/)?.[1];
  if (accept && !ignore.includes(accept)) return load(root, file, [...ignore, accept]);
  if (problem) throw new Error(problem.message);
  return { services: suite.environment.services, ignore };
}

const counts = { files: 0, services: 0, refused: 0, differences: 0 };
for (const file of [...new Bun.Glob("**/compose.{yaml,yml}").scanSync(folder)].sort()) {
  const root = mkdtempSync(join(tmpdir(), "compose-"));
  cpSync(join(folder, dirname(file)), root, { recursive: true });
  mkdirSync(`${root}/forkspec`);
  const command = ["docker-compose", "config", "--format", "json"];
  const config = parse(
    Bun.spawnSync(command, { cwd: root, env: { PATH: process.env.PATH, HOME: "/home" } }).stdout,
  );
  const { services, ignore } = await load(root, basename(file), []);
  if (ignore.length > 0) console.log(`${file}: loads only with ${ignore.join(", ")} ignored`);
  counts.files += 1;
  counts.refused += Number(ignore.length > 0);
  for (const [key, service] of Object.entries(config.services)) {
    const actual = ours(services.find(({ name, network }) => (network?.replicaOf ?? name) === key));
    // `config` doesn't print the names that Docker makes up.
    const isMadeUp = (name) => name === `${config.name}-${key}-1` || name.startsWith(`${key}.`);
    actual.names = actual.names.filter((name) => !isMadeUp(name) || JSON.stringify(service).includes(name));
    counts.services += 1;
    for (const [field, expected] of Object.entries(theirs(key, service, config, root))) {
      if (Bun.deepEquals(actual[field], expected)) continue;
      console.log(
        `${file}: ${key}: ${field} is ${JSON.stringify(actual[field])}, not ${JSON.stringify(expected)}`,
      );
      counts.differences += 1;
    }
  }
  rmSync(root, { recursive: true });
}
console.log(counts);
process.exit(counts.files > 0 && counts.differences === 0 ? 0 : 1);
