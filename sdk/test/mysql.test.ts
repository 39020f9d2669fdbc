import { expect, test } from "bun:test";
import { splitStatements } from "../src/features/components/mysql/statements";
import { cleanUpAfterEach, Harness, project } from "./runner";
import { seeded } from "./seeded";

cleanUpAfterEach();

test("a script is split at its delimiters, and nowhere else", () => {
  const { pick, some } = seeded(5);
  const pieces = [
    ...["'a;''$$'", String.raw`'\';//'`, String.raw`"x\\"`, "`a;\\`", "1--1", "2/2", "é", "delimiter x"],
    ...["/* ; ' $$ */ 1", "-- ;'$$\n1", "# ;'//\n1", "/*!50003 1 */"],
  ];
  const gaps = ["", " ", "\n", "--a;\n", "# it's\n", "/* ; */", "/*M!999999\\- enable the sandbox mode */\n"];
  for (let round = 0; round < 1000; round++) {
    let delimiter = ";";
    let script = "";
    const statements = some(5, () => {
      const next = pick([delimiter, delimiter, ";", "$$", "//", ";;"]);
      if (next !== delimiter)
        script += `\n${pick(["DELIMITER ", "delimiter\t"])}${pick([next, `'${next}'`])} \n`;
      delimiter = next;
      const inner = delimiter === ";" ? pieces : [...pieces, "; end"];
      const statement = ["select", ...some(5, () => pick(inner))].join(" ");
      script += pick(gaps) + statement + pick(["", " ", " -- a\n"]) + pick([delimiter, delimiter, "\\G"]);
      return statement;
    });
    const found = splitStatements(script + pick(gaps));
    expect(found.map(({ text }) => text)).toEqual(statements);
    for (const { text, offset } of found) expect(script.startsWith(text, offset)).toBe(true);
  }
});

test("a long literal stays whole, and what never ends goes to the server", () => {
  const long = `select '${"a;b\\\\".repeat(1_000_000)}'`;
  for (const last of ["select 'a; b", "/* a; b", "select 1"]) {
    expect(splitStatements(`${long}; ${last}`).map(({ text }) => text)).toEqual([long, last]);
  }
});

const APP = "MYSQL_DATABASE: shop, MYSQL_USER: ann, MYSQL_PASSWORD: a@b";
const SERVERS = {
  official: [
    `image: "mysql:8.4", environment: { ${APP}, MYSQL_ROOT_PASSWORD: r }`,
    "ann:a%40b@HOST:3306/shop",
  ],
  root: [`image: "mariadb:11@sha256:0a", environment: { MARIADB_ROOT_PASSWORD: r }`, "root:r@HOST:3306/"],
  both: [`image: mariadb, environment: { ${APP}, MARIADB_USER: bo }`, "bo:a%40b@HOST:3306/shop"],
  empty: [
    `image: mysql, environment: { MYSQL_ALLOW_EMPTY_PASSWORD: 1, MYSQL_DATABASE: d }`,
    "root@HOST:3306/d",
  ],
  file: [
    `image: percona/percona-server, secrets: [pw], environment: { MYSQL_ROOT_PASSWORD_FILE: /run/secrets/pw }`,
    "root:from%20a%20file@HOST:3306/",
  ],
  random: [
    `image: percona, environment: { MYSQL_RANDOM_ROOT_PASSWORD: 1, MYSQL_USER: ann, MYSQL_PASSWORD: a }`,
    "ann:a@HOST:3306/",
  ],
  bitnami: [
    `image: docker.io/bitnami/mariadb, environment:
      { ALLOW_EMPTY_PASSWORD: "yes", MARIADB_USER: bn, MARIADB_DATABASE: d, MARIADB_PORT_NUMBER: 3310 }`,
    "bn@HOST:3310/d",
  ],
  flag: [`image: mysql, command: --port=3311 --skip-name-resolve`, "root@HOST:3311/"],
  script: [
    `image: mariadb, command: [sh, -c, "exec docker-entrypoint.sh mariadbd -P 3312"]`,
    "root@HOST:3312/",
  ],
  folder: [`image: mysql, volumes: ["./conf:/etc/mysql/conf.d"]`, "root@HOST:3313/"],
  client: [`image: mysql, command: mysql -h official -e "select 1"`, null],
  dump: [`image: mariadb, entrypoint: [sh, -c, "mariadb-dump -h root shop"]`, null],
  chown: [`image: mysql, command: chown mysql /var/run/mysqld`, null],
  socket: [`image: mysql, command: --skip-networking`, null],
  mongo: [`image: "percona:psmdb-4.4"`, null],
  other: [`image: prom/mysqld-exporter`, null],
};

test("fromCompose knows the servers by their images, and logs in by their variables", async () => {
  const services = Object.entries(SERVERS).map(([key, [fields]]) => `  ${key}: { ${fields} }`);
  const harness = await Harness.start(
    project({
      "compose.yaml": `services:\n${services.join("\n")}\nsecrets: { pw: { file: pw.txt } }`,
      "pw.txt": "from a file\n",
      "conf/my.cnf": "[mysqld]\nport = 3313\n[client]\nport = 1\n",
      "forkspec/index.ts": `import { defineEnvironment } from "forkspec"; import { fromCompose } from "forkspec/components";
        const env = defineEnvironment({ name: "shop", services: fromCompose("compose.yaml") });
        env.test("urls", (ctx) => { throw new Error(Object.keys(ctx.svc).map((key) => ctx.svc[key].url).join(" ")); });
        export default env.project();`,
    }),
  );
  const urls = Object.entries(SERVERS).flatMap(([key, [, url]]) =>
    url ? `mysql://${url.replace("HOST", key)}` : [],
  );
  expect((await harness.run("urls")).failure.message.match(/mysql:\S+/g).sort()).toEqual(urls.sort());
});
