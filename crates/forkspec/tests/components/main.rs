//! The components, on their real programs. Each suite is a tree whose siblings check that they
//! see their parent's state and not each other's.

mod changes;
mod mediawiki;
mod mysql;
#[path = "../project/mod.rs"]
mod project;
mod registry;

use project::{Project, Run};
use registry::Registry;

const SUPABASE_CONFIG: &str = r#"
project_id = "shop"
api = { enabled = false }
realtime = { enabled = false }
storage = { enabled = false }

[auth]
enabled = false
jwt_expiry = 900

[db.seed]
sql_paths = ["./seed.sql", "./seeds/*.sql"]
"#;

const NOTES: &str = "
create table notes (id serial primary key, owner uuid, body text);
alter table notes enable row level security;
create policy own on notes to authenticated using (owner = auth.uid());
grant select on notes to auditor;
";

const IN_TRANSACTIONS: &str = "
lock table notes;
create table steps as select 1 as step, txid_current() as tx;
savepoint s; rollback to s;
insert into steps values (2, txid_current());
create index concurrently on notes (owner);
lock table notes;
insert into steps values (3, txid_current());
";

const NO_TRANSACTION: &str = "-- pg-delta: transaction=false
insert into steps values (4, txid_current());
insert into steps values (5, txid_current());
";

fn run(project: &Project, programs: &[&str], tests: usize) -> Run {
    let registry = Registry::start(programs);
    let mut command =
        project.command(&["test", "--no-check", "--engine", "criu", "--env", "REGISTRY"]);
    // The registry has a new port each time, so a stored boot would never be used.
    command.arg("--no-cache=snapshots").env("REGISTRY", &registry.address);
    let run = project.record(command).passes(tests);
    assert!(run.count("restore") > 0, "nothing was forked\n{}", run.output());
    run
}

/// Each helper's row in a test's timeline, and whether an assertion links to it.
fn rows(run: &Run, test: &str) -> String {
    let events = run.test(test)["events"].as_array().unwrap();
    let rows = events.iter().filter(|event| event["kind"] != "assertion").map(|event| {
        let linked = events.iter().any(|other| other["sourceSeq"] == event["seq"]);
        let mark = if linked { " <- expect" } else { "" };
        format!("{} {} {}{mark}", event["service"], event["name"], event["args"])
    });
    rows.collect::<Vec<_>>().join("\n")
}

#[test]
fn mail_and_s3() {
    let project = Project::empty()
        .file("forkspec/index.ts", include_str!("suites/stores.ts"))
        .file("forkspec/tests/mail.ts", include_str!("suites/mail.ts"))
        .file("forkspec/tests/s3.ts", include_str!("suites/s3.ts"));
    let run = run(&project, &["mailpit", "minio"], 8);
    insta::assert_snapshot!([rows(&run, "a message"), rows(&run, "an object")].join("\n"));
}

#[test]
fn kubernetes() {
    let package = r#"{ "dependencies": { "@kubernetes/client-node": "2.0.2" } }"#;
    let project = Project::empty()
        .file("forkspec/package.json", package)
        .file("forkspec/index.ts", include_str!("suites/kubernetes.ts"));
    let run = run(&project, &["etcd", "kube-apiserver", "kube-controller-manager"], 4);
    insta::assert_snapshot!(rows(&run, "a deployment"));
}

#[test]
fn the_database_of_supabase() {
    let project = Project::empty()
        .file("forkspec/index.ts", include_str!("suites/supabase.ts"))
        .file("db/Dockerfile", include_str!("suites/supabase.Dockerfile"))
        .file("supabase/config.toml", SUPABASE_CONFIG)
        .file("supabase/roles.sql", "create role auditor;")
        .file(
            "supabase/migrations/20240102_by.sql",
            "alter table notes add by text default current_user;",
        )
        .file("supabase/migrations/20240101_notes.sql", NOTES)
        .file("supabase/migrations/20240103_.sql", IN_TRANSACTIONS)
        .file(
            "supabase/migrations/20240104_own.sql",
            "begin; lock table notes; commit; vacuum notes;",
        )
        .file("supabase/migrations/20240105_none.sql", NO_TRANSACTION)
        .file("supabase/migrations/20240106_folder.sql/README", "")
        .file("supabase/migrations/20200101000000_init.sql", "an early CLI wrote this")
        .file("supabase/migrations/20240107-dash.sql", "drop table notes;")
        .file("supabase/migrations/scratch.sql", "drop table notes;")
        .file("supabase/seed.sql", "insert into notes (body) values ('seed');")
        .file("supabase/seeds/b.sql", "insert into notes (body) values ('b');")
        .file("supabase/seeds/a.sql", "lock notes; insert into notes (body) values ('a');");
    let output = run(&project, &["mailpit"], 4).output();
    assert!(output.contains("scratch.sql") && !output.contains("_own.sql"), "{output}");
}
