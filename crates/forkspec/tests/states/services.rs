//! Services that outlast an edit to others.

use std::collections::BTreeMap;

use crate::project::{Project, Run};

/// Its start has an id of its own. It counts the calls to `/hit` in its memory and, through a file
/// that it holds open, in its volume.
const STORE: &str = r#"const fs = require("fs");
const [id, log] = [String(Math.random()), fs.openSync("/data/hits", "a")];
let hits = 0;
const answer = ({ url }, response) => {
  if (url === "/hit") fs.writeSync(log, `${++hits}`);
  response.end(JSON.stringify({ id, hits: `${hits}:${fs.readFileSync("/data/hits")}` }));
};
setTimeout(() => require("http").createServer(answer).listen(80), 200);"#;

/// Calls each of its arguments until that answers, and then serves its word.
const APP: &str = r#"const hit = (name) => fetch(`http://${name}/hit`).catch(() => hit(name));
Promise.all(process.argv.slice(2).map(hit)).then(() => {
  require("http").createServer((_, response) => response.end(require("./word.js"))).listen(80);
});"#;

fn project(suite: &str) -> Project {
    let parts = r#"
        import { defineFake } from "forkspec";
        import { node } from "forkspec/coverage";
        const store = (more) => ({ image: { type: "registry", reference: "forkspec/node" }, ports: [80],
          command: ["node", "/store.js"], volumes: [{ source: "store.js", target: "/store.js" }, { target: "/data" }], ...more });
        const app = (calls, more) => ({ ports: [80], command: ["node", "/app/main.js", ...calls],
          image: { type: "dockerfile", context: "app", content: "FROM forkspec/node\nCOPY . /app" }, ...more });
        const ask = async (name) => (await fetch(`http://${name}`)).text();
        const tell = (facts) => console.log(`facts ${JSON.stringify(facts)}`);"#;
    Project::suite(&format!("{parts}{suite}"))
        .file("store.js", STORE)
        .file("app/main.js", APP)
        .file("app/word.js", "module.exports = 'old';")
}

/// What the one test has told.
fn facts(run: &Run) -> BTreeMap<String, String> {
    let lines = run.tests()[0]["lines"].as_array().unwrap().iter();
    let told = lines.filter_map(|line| line["text"].as_str()?.strip_prefix("facts ")).next();
    serde_json::from_str(told.unwrap()).unwrap()
}

fn kept(run: &Run) -> Vec<&str> {
    let notes = run.record["notes"].as_array().unwrap().iter();
    let mut lists = notes.filter_map(|it| it.as_str()?.strip_prefix("kept from an earlier boot: "));
    let mut names: Vec<_> = lists.next().into_iter().flat_map(|list| list.split(", ")).collect();
    names.sort_unstable();
    names
}

#[test]
fn each_kind_of_edit_keeps_what_it_can_and_ends_as_an_uncached_run_does() {
    let project = project(
        r#"
        const rates = defineFake({ name: "rates", hostnames: ["rates.test"], handler: () => new Response("trusted") });
        export const env = defineEnvironment({
          name: "kept",
          fakes: { rates },
          services: {
            db: postgres({ migrations: "migrations" }),
            queue: store(),
            app: app(["queue"], { dependsOn: ["db", "queue"], env: { MODE: "one" } }),
          },
          setup: (ctx) => ctx.svc.db.sql`insert into seen values ('setup')`,
        });
        env.test("sees", async (ctx) => {
          const queue = JSON.parse(await ask("queue"));
          const one = async (query) => String((await query).unwrap()[0].it);
          const call = "fetch('https://rates.test').then((it) => it.text()).then(console.log)";
          tell({
            word: await ask("app"),
            mode: (await ctx.exec("app", "echo $MODE")).stdout.unwrap(),
            hits: queue.hits,
            tls: (await ctx.exec("queue", ["node", "-e", call])).stdout.unwrap(),
            rows: await one(ctx.svc.db.sql`select string_agg(what, ' ') as it from seen`),
            clients: await one(ctx.svc.db.sql`select count(*) as it from pg_stat_activity where backend_type = 'client backend'`),
            "id of queue": queue.id,
            "id of db": await one(ctx.svc.db.sql`select pg_postmaster_start_time()::text as it`),
          });
        });"#,
    )
    .file("migrations/1.sql", "create table seen (what text); insert into seen values ('first');");
    let replace = |path: &str, old: &str, new: &str| {
        let text = std::fs::read_to_string(project.path().join(path)).unwrap();
        project.write(path, &text.replace(old, new));
    };
    let mut last = facts(&project.test(&[]).passes(1));
    assert_eq!([&last["hits"], &last["tls"], &last["rows"]], ["1:1", "trusted\n", "first setup"]);
    let edits = [
        (("app/word.js", "old", "new"), ("word", "new"), &["db", "queue"][..]),
        (("migrations/1.sql", "first", "second"), ("rows", "second setup"), &["queue"]),
        (("store.js", "++hits", "hits += 2"), ("hits", "2:2"), &["db"]),
        (("forkspec/index.ts", "\"one\"", "\"two\""), ("mode", "two\n"), &["db", "queue"]),
    ];
    for ((path, old, new), (fact, value), same) in edits {
        replace(path, old, new);
        let run = project.test(&[]).passes(1);
        assert_eq!(kept(&run), same, "{}", run.output());
        last.insert(fact.into(), value.into());
        let now = facts(&run);
        for (name, value) in &now {
            let is_same = name.strip_prefix("id of ").is_none_or(|service| same.contains(&service));
            assert_eq!(*value == last[name], is_same, "{name} is {value} after an edit to {path}");
        }
        last = now;
    }
    let uncached = project.test(&["--no-cache"]).passes(1);
    assert_eq!(kept(&uncached), [""; 0]);
    for (name, value) in facts(&uncached) {
        assert_eq!(value == last[&name], !name.starts_with("id of "), "{name}");
    }
}

#[test]
fn a_service_in_which_another_may_have_left_a_trace_starts_afresh() {
    let project = project(
        r#"
        const shared = { volumes: [...store().volumes, { name: "common", target: "/common" }] };
        const rates = defineFake({ name: "rates", hostnames: ["rates.test"], handler: () => new Response() });
        let setups = 0;
        const first = ["called", "calling", "sharing", "covered", "base"];
        export const env = defineEnvironment({
          name: "traces",
          fakes: { rates },
          services: {
            called: store({ readyCheck: { type: "exec", command: "test -s /data/hits" } }),
            caller: app(["called"]),
            calling: store({ command: `node -e 'fetch("http://rates.test")'; exec node /store.js` }),
            sharing: store(shared),
            covered: store({ coverage: node() }),
            base: store(),
            app: app(["sharing"], { ...shared, dependsOn: first, setup: () => fetch("http://base/hit").then(() => setups++) }),
          },
        });
        env.test("sees", async () => {
          const hits = async (name) => JSON.parse(await ask(name)).hits;
          tell({ hits: String(await Promise.all(["called", "sharing", "base"].map(hits))), setups: `${setups}` });
        });"#,
    );
    let first = facts(&project.test(&[]).passes(1));
    assert_eq!([&first["hits"], &first["setups"]], ["1:1,1:1,1:1", "1"]);
    project.write("app/word.js", "module.exports = 'new';");
    let run = project.test(&[]).passes(1);
    assert_eq!((kept(&run), facts(&run)), (vec!["base"], first), "{}", run.output());
}

#[test]
fn a_service_is_kept_from_before_its_own_setup_and_hides_no_race() {
    let project = project(
        r#"
        let setups = 0;
        export const env = defineEnvironment({
          name: "raced",
          services: {
            db: store({ command: "sleep 2; exec node /store.js", setup: () => fetch("http://db/hit").then(() => setups++) }),
            app: app([], { dependsOn: ["db"] }),
            eager: app([], { command: "node /app/eager.js && exec node /app/main.js" }),
          },
        });
        env.test("sees", async () => tell({ hits: JSON.parse(await ask("db")).hits, setups: `${setups}` }));"#,
    )
    .file("app/eager.js", "");
    let first = facts(&project.test(&[]).passes(1));
    project.write("app/word.js", "module.exports = 'new';");
    let run = project.test(&[]).passes(1);
    assert_eq!((kept(&run), facts(&run)), (vec!["db"], first));

    // The kept service would answer it, but no cold one does.
    project.write("app/eager.js", "fetch('http://db');");
    let output = project.test(&[]).exits(2).output();
    assert!(
        output.contains(r#"service "eager" may use "db", and doesn't depend on it"#),
        "{output}"
    );
    assert!(output.contains("ECONNREFUSED"), "{output}");
}
