/** `postgres()`: a PostgreSQL server tuned for tests, with migrations and `sql`. */

import { builtIn, builtInHelpers, connectsEarly } from "../../api/define/setups";
import type { ServiceContext } from "../../api/types/context";
import type { Service } from "../../api/types/environment";
import { findMigrations } from "./migrations";
import { type Addressable, type ComponentOptions, readServer, readSettings, withUrl } from "./options";
import { applyMigration } from "./postgres-migrations";
import { connect, sqlTag } from "./postgres-sql";
import type { Login, Sql } from "./sql";

export interface PostgresOptions extends ComponentOptions {
  /** A folder of `.sql` files, applied in name order. */
  migrations?: string;
  /** Default: `postgres`. */
  database?: string;
  /** A superuser. Default: `postgres`. */
  user?: string;
  /** Default: `postgres`. */
  password?: string;
}

export interface PostgresHelpers {
  sql: Sql;
  url: string;
}

export type PostgresService = Service<PostgresHelpers> & Addressable;

/** No option goes into this, so that every suite shares one image. */
const DOCKERFILE = `FROM forkspec/debian
RUN mkdir -p /usr/share/man/man1 /usr/share/man/man7 \\
 && export DEBIAN_FRONTEND=noninteractive \\
 && apt-get update \\
 && apt-get install -y --no-install-recommends postgresql-common \\
 && echo 'create_main_cluster = false' >> /etc/postgresql-common/createcluster.conf \\
 && apt-get install -y --no-install-recommends postgresql-17 \\
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb
ENV PATH=/usr/lib/postgresql/17/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \\
    PGDATA=/var/lib/postgresql/data PGHOST=/tmp LANG=C.UTF-8
USER postgres
WORKDIR /var/lib/postgresql
RUN initdb --auth=trust --username=postgres --encoding=UTF8 --locale=C.UTF-8 --no-sync \\
 && echo 'host all all all trust' >> "$PGDATA/pg_hba.conf" \\
 && echo "unix_socket_directories = '/tmp'" >> "$PGDATA/postgresql.conf"
STOPSIGNAL SIGINT
CMD ["postgres"]
`;

/** A fork needs no durability, and every process and page of memory is copied into each fork. */
const SETTINGS = {
  listen_addresses: "*",
  fsync: "off",
  synchronous_commit: "off",
  full_page_writes: "off",
  shared_buffers: "16MB",
  autovacuum: "off",
  max_logical_replication_workers: "0",
  jit: "off",
  timezone: "UTC",
};

const OWN_OPTIONS = ["migrations", "database", "user", "password", "settings"];
const BUILT_IN = "postgres";

export function postgres(options: PostgresOptions = {}): PostgresService {
  const { input, port, ownImage, passedOn } = readServer("postgres", options, 5432, OWN_OPTIONS);
  const text = (name: string): string => input.get(name).optional((field) => field.string()) ?? BUILT_IN;
  const account = { port, username: text("user"), password: text("password"), database: text("database") };
  const migrations = input.get("migrations").optional(findMigrations) ?? [];
  const settings = Object.entries({ ...SETTINGS, ...readSettings(input, "on", "off"), port });

  const url = (host: string): string => {
    const [user, password, database] = [account.username, account.password, account.database].map(
      encodeURIComponent,
    );
    return `postgres://${user}:${password}@${host}:${port}/${database}?sslmode=disable`;
  };
  // Asking as a role that doesn't exist yet would put an error in the service's log.
  const [probeUser, probeDatabase] = ownImage ? [account.username, account.database] : [BUILT_IN, BUILT_IN];

  const setup = async (ctx: ServiceContext): Promise<void> => {
    const login = { ...account, hostname: ctx.service };
    if (!ownImage) await createAccount(login);
    await migrate(login, migrations);
    await options.setup?.(ctx);
  };
  const helpers = ({ service }: ServiceContext): PostgresHelpers => ({
    sql: sqlTag(service, connect({ ...account, hostname: service })),
    url: url(service),
  });

  const service: Service<PostgresHelpers> = {
    image: ownImage ?? { type: "dockerfile", content: DOCKERFILE, exclude: ["**"] },
    command: ["postgres", ...settings.flatMap(([name, value]) => ["-c", `${name}=${value}`])],
    env: {
      // The entrypoint of Docker's official image creates the account from these.
      ...(ownImage && {
        POSTGRES_USER: account.username,
        POSTGRES_PASSWORD: account.password,
        POSTGRES_DB: account.database,
      }),
      PGUSER: account.username,
      PGDATABASE: account.database,
      PGPORT: String(port),
      ...options.env,
    },
    ports: [port],
    // Over TCP: that entrypoint first runs a server on the Unix socket alone, then restarts it.
    readyCheck: {
      type: "exec",
      command: ["pg_isready", "-h", "127.0.0.1", "-p", String(port), "-U", probeUser, "-d", probeDatabase],
    },
    ...passedOn,
    setup: connectsEarly(builtIn(setup, { account, migrations, ownImage, setup: options.setup })),
    helpers: builtInHelpers(helpers, { account }),
  };
  return withUrl(service, url);
}

async function migrate(login: Login, files: string[]): Promise<void> {
  await using connection = connect(login);
  // With no file, a wrong login should still fail here.
  await connection`select 1`;
  for (const file of files) await applyMigration(connection, file);
}

/** The built-in image trusts every connection, so the role needs no password. */
async function createAccount(login: Login): Promise<void> {
  const quote = (name: string): string => `"${name.replaceAll('"', '""')}"`;
  const [role, database] = [login.username, login.database].map(quote);
  await using admin = connect({ ...login, username: BUILT_IN, database: BUILT_IN });
  if (login.username !== BUILT_IN) await admin.unsafe(`CREATE ROLE ${role} LOGIN SUPERUSER`);
  if (login.database !== BUILT_IN) await admin.unsafe(`CREATE DATABASE ${database} OWNER ${role}`);
}
