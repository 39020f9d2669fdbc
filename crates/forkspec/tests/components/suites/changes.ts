import { defineEnvironment } from "forkspec";
import { mysql, postgres, redis } from "forkspec/components";

const POSTGRES = `
create table users (id int primary key, name text, password text, avatar bytea, bio text);
insert into users values (1, 'ada', null, null, repeat('x', 3000)), (2, 'bob', null, null, null);
create table visits (page text);
insert into visits values ('/'), ('/'), ('/a');
create table old (a int);
create schema "o'dd";
create table "o'dd"."a""b :c \\q
d" ("x y" int, t text, primary key ("x y", t));
create table huge as select generate_series(1, 50001) as n;
create table still as select * from huge;
create database other;`;

const POSTGRES_TEST = `
insert into users values (10, 'it''s <b>', 'my dog is great', '\\x00ff', '');
update users set name = 'Ada L', bio = bio || 'y' where id = 1;
delete from users where id = 2;
update visits set page = '/b' where page = '/a';
insert into visits values ('/');
alter table visits add at date;
create index on visits (page);
drop table old;
insert into "o'dd"."a""b :c \\q
d" values (1, E'two\\nlines');
update huge set n = 0 where n = 7;
\\c other
create table many as select generate_series(1, 22) as n;`;

const MYSQL = `
create table posts (id binary(2) primary key, title text character set latin1, draft bit, tags json);
insert into posts values (0x0001, 'café', 1, '[]'), (0x0002, 'gone', 0, null);
create table \`a\`\`b; \\q\` (n int);
create table prices (id int key, price float) select 1 as id, 12345.67 as price;
create table huge as select seq from seq_1_to_50001;
create table still as select * from huge;`;

const MYSQL_TEST = `
update posts set title = 'thé', draft = 0, tags = '["a"]' where id = 0x0001;
delete from posts where id = 0x0002;
insert into \`a\`\`b; \\q\` values (1), (1);
alter table posts modify title varchar(20), add unique (title);
delete from huge where seq = 7;
update prices set price = 12345.71;
create database other;
create table other.sessions (id char(20) primary key) select 'Pq0LmN7vXy1Zk3Jd82hs' as id;
create table other.settings (name varchar(20) primary key, value text);
insert into other.settings values ('smtp_password', 'plum-42-tart'), ('theme', 'dark');`;

const REDIS = `
mset count 1 gone x same x
hset user:1 name ada city rome
rpush queue a b c
rpush ring a b
sadd tags a b`;

const REDIS_TEST = `
incr count
del gone
set sess:Zk3Jd82hsPq0LmN7vXy1 ada
hset user:1 city oslo api_key k3y-of-the-user
lpop queue
rpush queue d
rpoplpush ring ring
expire tags 5400
select 3
zadd scores 1.5 ada
xadd log 1-1 did it
set "bin\\x00" "\\xff"`;

const FILES = `
printf 'one\\ntwo\\nthree\\n' >/data/notes.txt; echo same >/data/touched; echo x >/scratch/gone
sqlite3 /data/app.db "create table todos (id integer primary key, text); insert into todos values (1, 'a')"
sqlite3 /opt/log.db "pragma journal_mode = wal; create table log (line)"`;

const FILES_TEST = `
sed -i s/two/2/ /data/notes.txt; touch /data/touched; rm /scratch/gone /usr/bin/yes; chmod 600 /etc/issue
mkdir -p /srv/a/b /srv/empty; printf '\\0\\1' >/srv/a/b/blob; ln -s /etc /srv/link; seq 100000 >/srv/long
echo "sent $KEY" >/dev/shm/out; echo pear-17-cake >/run/db_password
sqlite3 /data/app.db "update todos set text = x'00'; alter table todos add done real default 0.5"
sqlite3 /opt/log.db ".dbconfig no_ckpt_on_close on" "insert into log values ('only in the WAL')"
test -s /opt/log.db-wal`;

const content = `FROM forkspec/debian
RUN apt-get update && apt-get install -y --no-install-recommends sqlite3`;

const CLIENTS = {
  pg: "psql -v ON_ERROR_STOP=1",
  my: "mariadb --binary-mode",
  cache: "redis-cli -p 7000 -a 'a cache password'",
  app: "sh -e",
};

async function feed(ctx, scripts: Record<string, string>): Promise<void> {
  for (const [service, stdin] of Object.entries(scripts)) {
    const { exitCode, stderr } = await ctx.exec(service, CLIENTS[service], { stdin });
    if (exitCode !== 0) throw new Error(`${service}: ${stderr}`);
  }
}

export const env = defineEnvironment({
  name: "stores",
  services: {
    pg: postgres(),
    my: mysql(),
    // As a user would bring it: forkspec is told nothing of what runs in there.
    cache: {
      image: redis().image,
      command: "redis-server /etc/own.conf",
      files: [
        { path: "/etc/own.conf", content: 'port 7000\nappendonly yes\nrequirepass "a cache password"' },
      ],
      ports: [7000],
    },
    app: {
      image: { type: "dockerfile", content, exclude: ["**"] },
      command: ["sleep", "infinity"],
      env: { KEY: process.env.KEY ?? "" },
      volumes: [{ target: "/data" }],
      tmpfs: [{ target: "/scratch" }],
      readyCheck: { type: "exec", command: "true" },
    },
  },
});

const seeds = env.test("seeds", (ctx) => feed(ctx, { pg: POSTGRES, my: MYSQL, cache: REDIS, app: FILES }));

env.test("changes all", { dependsOn: seeds }, async (ctx) => {
  await ctx.attach("note.txt", { body: "tells that plum-42-tart" });
  console.log("only a column tells that plum-42-tart is a secret");
  await feed(ctx, { pg: POSTGRES_TEST, my: MYSQL_TEST, cache: REDIS_TEST, app: FILES_TEST });
  throw new Error("planted");
});

env.test("hides all", { dependsOn: seeds }, async (ctx) => {
  await ctx.svc.pg.sql`begin`;
  await ctx.svc.pg.sql`lock table users`;
  await ctx.svc.my.sql`lock tables posts write`;
  await feed(ctx, { cache: "config set requirepass another", app: "truncate -s 200 /data/app.db" });
  throw new Error("planted");
});

env.test("changes nothing", { dependsOn: seeds }, () => {});

export default env.project();
