import { defineEnvironment, expect } from "forkspec";
import { fromCompose, mysql } from "forkspec/components";

const db = mysql({
  image: `${process.env.REGISTRY}/mysql:1`,
  user: "o'w`ner",
  password: "p@ss/word of more than twenty bytes",
  database: "my shop",
  port: 3307,
  migrations: "db",
  settings: { max_connections: 33 },
});

export const env = defineEnvironment({ name: "shop", services: { ...fromCompose("compose.yaml"), db } });

for (const title of ["left", "right"]) {
  env.test(`a server with default settings forks to the ${title}`, async (ctx) => {
    const { sql } = ctx.svc.composed;
    await sql`create table posts as select ${title} as title`;
    expect(await sql`select title, current_user() as who from posts`).toEqual([{ title, who: "ann@%" }]);
    const plugins = await ctx.svc.db.sql`select distinct plugin from mysql.user`;
    expect(plugins).toEqual([{ plugin: "caching_sha2_password" }]);
  });
}

export default env.project();
