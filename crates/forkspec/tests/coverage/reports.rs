use crate::{hits, selected_by, suite};

const SOURCE: &str = "def one():\n    return 'in one'\n\ndef two():\n    return 'in two'\n";

/// A cumulative report: each of its counts is the size of a file.
const FLUSH: &str = r#"cd /spectest/coverage; touch /tmp/2 /tmp/5; echo junk > .hidden
[ ! -e /tmp/broken ] || { echo "no counters" >&2; exit 3; }
printf 'SF:app.py\nDA:1,1\nDA:2,%s\nDA:4,1\nDA:5,%s\nend_of_record\n' $(wc -c </tmp/2) $(wc -c </tmp/5) > all.info"#;

#[test]
fn a_tool_s_own_reports_count_and_a_bad_one_means_unknown() {
    let project = suite(&format!(
        r#"const idle = {{ image: {{ type: "registry", reference: "forkspec/debian" }}, command: ["sleep", "1000"], readyCheck: {{ type: "exec", command: "true" }} }};
        export const env = defineEnvironment({{ name: "reports", services: {{
            app: {{ ...idle, user: "nobody", workdir: "/app", volumes: [{{ source: "app", target: "/app" }}], coverage: lcov({{ flush: {FLUSH:?} }}) }},
            empty: {{ ...idle, coverage: node() }},
        }} }});
        const run = (command) => async (ctx) => {{ expect((await ctx.exec("app", command)).exitCode).toBe(0); }};
        const one = env.test("one", run("echo >> /tmp/2"));
        env.test("after", {{ dependsOn: one }}, run("true"));
        env.test("two", run("echo >> /tmp/5"));
        env.test("!broken", run("touch /tmp/broken"));
        env.test("!garbled", run("echo garbage > /spectest/coverage/more"));
        env.test("!huge", run("truncate -s 65M /spectest/coverage/more"));
        env.test("!restarted", async (ctx) => {{ await ctx.restartService("app"); await run("true")(ctx); }});"#
    ))
    .file("app/app.py", SOURCE);
    let run = project.test(&["--coverage", ".forkspec/lcov"]).passes(7);
    let warning = r#"the coverage of service "empty" mentions no source file of the project"#;
    assert!(run.output().contains(warning), "{}", run.output());

    let notes = run.record["notes"].as_array().unwrap().iter();
    let mut notes: Vec<_> =
        notes.filter_map(|note| note.as_str()?.strip_prefix("A test's")).collect();
    notes.sort_unstable();
    insta::assert_snapshot!(notes.join("\n").replace(" coverage of service ", ""), @r#"
    "app" is unknown: it was stopped, perhaps before it reported.
    "app" is unknown: its flush command exited with code 3: no counters.
    "app" is unknown: its reports are over the cap of 64 MiB.
    "app" is unknown: the report "/spectest/coverage/more" can't be read: line 1 is neither lcov nor V8's JSON.
    "#);

    let unknown = "!broken !garbled !huge !restarted";
    assert_eq!(selected_by(&project, "app/app.py", "in one"), format!("{unknown} after one"));
    assert_eq!(selected_by(&project, "app/app.py", "in two"), format!("{unknown} two"));
    assert_eq!(hits(&project, "app/app.py", "in one"), Some(1));
}
