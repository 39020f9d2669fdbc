use crate::project::Project;

#[test]
fn a_child_inherits_and_siblings_do_not_share_on_either_engine() {
    let project = Project::suite(
        r#"
        const counter = `let count = 0;
            require("http").createServer((request, response) => response.end(String(++count))).listen(80);`;
        export const env = defineEnvironment({
          name: "inheritance",
          services: {
            db: postgres(),
            cache: redis(),
            app: {
              image: { type: "registry", reference: "forkspec/node" },
              command: ["node", "-e", counter],
              volumes: [{ target: "/volume" }],
              ports: [80],
            },
          },
          // A temporary table lasts only as long as its connection.
          async setup(ctx) {
            await ctx.svc.db.sql`create table marks (id serial, name text)`;
            await ctx.svc.db.sql`create temporary table session_marks (id serial, name text)`;
          },
        });

        const variable = [];
        function mark(name, parent) {
          return env.test(name, parent ? { dependsOn: parent } : {}, async (ctx) => {
            const path = [...(ctx.parent ?? []), name];
            const names = (rows) => rows.map((row) => row.name);
            const { sql } = ctx.svc.db;

            await sql`insert into marks (name) values (${name})`;
            expect(names(await sql`select name from marks order by id`)).toEqual(path);
            await sql`insert into session_marks (name) values (${name})`;
            expect(names(await sql`select name from session_marks order by id`)).toEqual(path);

            await ctx.svc.cache.command("APPEND", "marks", name);
            expect(await ctx.svc.cache.command("GET", "marks")).toBe(path.join(""));
            for (const file of ["/marks", "/volume/marks", "/dev/shm/marks"]) {
              const written = await ctx.exec("app", `printf ${name} >> ${file}; cat ${file}`);
              expect(written.stdout).toBe(path.join(""));
            }
            expect(await (await ctx.fetch("http://app/")).text()).toBe(String(path.length));
            variable.push(name);
            expectRaw("the module's variable", variable).toEqual(path);
            return path;
          });
        }
        const a = mark("a");
        const b = mark("b", a);
        mark("c", mark("d", b));
        mark("e", b);
        mark("f", a);
        mark("g", a);
        mark("h");
        "#,
    );
    let live = project.test(&["--engine", "criu", "--jobs", "3"]).passes(8);
    assert_eq!(["boot", "dump", "restore", "replay"].map(|step| live.count(step)), [1, 3, 4, 0]);
    assert_eq!(live.tests().iter().filter(|test| test["forkMs"].is_number()).count(), 4);

    let replayed = project.test(&["--engine", "replay"]).passes(8);
    assert_eq!(
        ["boot", "dump", "restore", "replay"].map(|step| replayed.count(step)),
        [5, 0, 0, 4]
    );
    assert_eq!(replayed.statuses(), live.statuses());
}

#[test]
fn siblings_draw_different_random_values() {
    let project = Project::suite(
        r#"
        import { randomBytes, randomUUID } from "node:crypto";
        export const env = defineEnvironment({ name: "random", services: {} });
        const draw = () => [
          Math.random(),
          crypto.randomUUID(),
          crypto.getRandomValues(new Uint32Array(2)).join("-"),
          randomUUID(),
          randomBytes(8).toString("hex"),
        ];
        const parent = env.test("parent", () => void draw());
        for (const name of ["a", "b", "c"]) {
          env.test(name, { dependsOn: parent }, () => {
            for (const value of draw()) expectRaw(String(value), value).toBeDefined();
          });
        }
        "#,
    );
    let run = project.test(&["--engine", "criu"]).passes(4);
    let events = run.tests().iter().flat_map(|test| test["events"].as_array().unwrap());
    let values: std::collections::HashSet<_> =
        events.map(|event| event["message"].as_str().unwrap()).collect();
    assert_eq!(values.len(), 15, "{values:?}");
}
