/** `mysql()`: a MariaDB or MySQL server tuned for tests, with migrations and `sql`. */

import { builtIn, builtInHelpers, connectsEarly } from "../../../api/define/setups";
import type { ServiceContext } from "../../../api/types/context";
import type { Service } from "../../../api/types/environment";
import { findMigrations } from "../migrations";
import { type Addressable, type ComponentOptions, readServer, readSettings, withUrl } from "../options";
import type { Login, Sql } from "../sql";
import { applyMigration } from "./migrations";
import { connect, sqlTag } from "./sql";

export interface MysqlOptions extends ComponentOptions {
  /** A folder of `.sql` files, applied in name order. */
  migrations?: string;
  /** Default: `test`. */
  database?: string;
  /** It has every privilege. Default: `root`. */
  user?: string;
  /** Also that of `root`. Default: `mysql`. */
  password?: string;
}

export interface MysqlHelpers {
  sql: Sql;
  url: string;
}

export type MysqlService = Service<MysqlHelpers> & Addressable;

/** An empty `database` is none. */
export type Account = Omit<Login, "hostname">;

/** No option goes into this, so that every suite shares one image. `root` starts with no password. */
const DOCKERFILE = `FROM forkspec/debian
RUN export DEBIAN_FRONTEND=noninteractive \\
 && apt-get update \\
 && apt-get install -y --no-install-recommends mariadb-server \\
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /var/lib/mysql /var/lib/mariadb \\
 && install -d -o mysql -g mysql /var/lib/mysql /run/mysqld
RUN printf '%s\\n' '[mariadbd]' datadir=/var/lib/mysql 'bind-address=*' innodb-log-file-size=16M \\
      aria-pagecache-buffer-size=8M key-buffer-size=8M > /etc/mysql/mariadb.conf.d/90-forkspec.cnf
USER mysql
WORKDIR /var/lib/mysql
RUN mariadb-install-db --skip-test-db --skip-name-resolve --auth-root-authentication-method=normal \\
 && mariadbd --bootstrap <<END
FLUSH PRIVILEGES;
DELETE FROM mysql.global_priv WHERE user = 'root' AND host <> 'localhost';
CREATE USER root@'%';
GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
END
ENV LANG=C.UTF-8
ENTRYPOINT ["mariadbd"]
`;

/** A fork needs no durability, and every page of memory is copied into each fork. Both servers know these. */
const SETTINGS = {
  innodb_flush_log_at_trx_commit: "2",
  innodb_doublewrite: "OFF",
  innodb_buffer_pool_size: "32M",
  sync_binlog: "0",
  performance_schema: "OFF",
  skip_name_resolve: "ON",
  default_time_zone: "+00:00",
};

const OWN_OPTIONS = ["migrations", "database", "user", "password", "settings"];
const ROOT = "root";

export function mysql(options: MysqlOptions = {}): MysqlService {
  const { input, port, ownImage, passedOn } = readServer("mysql", options, 3306, OWN_OPTIONS);
  const text = (name: string): string | null => input.get(name).optional((field) => field.string());
  const [username, password, database] = [
    text("user") ?? ROOT,
    text("password") ?? "mysql",
    text("database") ?? "test",
  ];
  const account = { port, username, password, database };
  const migrations = input.get("migrations").optional(findMigrations) ?? [];
  const settings = Object.entries({ ...SETTINGS, ...readSettings(input, "ON", "OFF"), port: String(port) });

  const setup = async (ctx: ServiceContext): Promise<void> => {
    const login = { ...account, hostname: ctx.service };
    await createAccount(login, ownImage ? password : "");
    for (const file of migrations) await applyMigration(login, file);
    await options.setup?.(ctx);
  };

  const service: Service<MysqlHelpers> = {
    image: ownImage ?? { type: "dockerfile", content: DOCKERFILE, exclude: ["**"] },
    // The official images put their server's name before a command that begins with a flag.
    command: settings.map(flag),
    env: {
      ...(ownImage && { MYSQL_ROOT_PASSWORD: password, MYSQL_ROOT_HOST: "%", MYSQL_DATABASE: database }),
      ...options.env,
    },
    ports: [port],
    // Their entrypoints first run a server on the Unix socket alone, then restart it.
    readyCheck: { type: "tcp", port },
    ...passedOn,
    // Those entrypoints log in without a password at first, so they must not find one here.
    files: ownImage ? passedOn.files : [clientSettings(account), ...(passedOn.files ?? [])],
    setup: connectsEarly(builtIn(setup, { account, migrations, ownImage, setup: options.setup })),
    helpers: mysqlHelpers(account),
  };
  return withUrl(service, (host) => url(account, host));
}

export function mysqlHelpers(account: Account): (ctx: ServiceContext) => MysqlHelpers {
  const helpers = ({ service }: ServiceContext): MysqlHelpers => ({
    sql: sqlTag(service, connect({ ...account, hostname: service })),
    url: url(account, service),
  });
  return builtInHelpers(helpers, { account });
}

function url({ username, password, database, port }: Account, host: string): string {
  const [user, secret, path] = [username, password, database].map(encodeURIComponent);
  return `mysql://${user}${secret && `:${secret}`}@${host}:${port}/${path}`;
}

function flag([name, value]: [string, string]): string {
  // Its value is the log's name, so OFF would turn it on.
  if (/^log[-_]bin$/.test(name) && /^(ON|OFF)$/.test(value))
    return value === "ON" ? "--log-bin" : "--skip-log-bin";
  return `--${name}=${value}`;
}

/** So that `mariadb -e ...` in the service needs no flags. */
function clientSettings({ username, password, database }: Account): { path: string; content: string } {
  const [user, secret, name] = [username, password, database].map(
    (text) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`,
  );
  const content = `[client]\nuser=${user}\npassword=${secret}\n[mysql]\ndatabase=${name}\n`;
  return { path: "/etc/mysql/conf.d/forkspec-client.cnf", content };
}

/** These statements take no parameters. */
async function createAccount(login: Login, rootPassword: string): Promise<void> {
  const name = (text: string): string => `\`${text.replaceAll("`", "``")}\``;
  const password = `'${login.password.replaceAll("'", "''")}'`;
  const user = `${name(login.username)}@'%'`;
  await using root = connect({ ...login, username: ROOT, password: rootPassword, database: "mysql" });
  await root.unsafe("SET sql_mode = 'NO_BACKSLASH_ESCAPES'");
  await root.unsafe(`CREATE DATABASE IF NOT EXISTS ${name(login.database)}`);
  if (login.username !== ROOT) {
    await root.unsafe(`CREATE USER IF NOT EXISTS ${user} IDENTIFIED BY ${password}`);
    await root.unsafe(`GRANT ALL ON *.* TO ${user} WITH GRANT OPTION`);
  }
  if (rootPassword === login.password) return;
  await root.unsafe(
    `ALTER USER root@'%' IDENTIFIED BY ${password}, root@localhost IDENTIFIED BY ${password}`,
  );
}
