//! The traffic of real clients and servers, on connections that were opened before the fork.

#[path = "../project/mod.rs"]
mod project;
mod shop;

use project::{Project, Run};
use serde_json::Value;

fn project() -> Project {
    Project::empty()
        .file("forkspec/index.ts", include_str!("stack/index.ts"))
        .file("Dockerfile", include_str!("stack/Dockerfile"))
        .file("app.py", include_str!("stack/app.py"))
}

/// Each exchange under its op and its cause.
fn tree(run: &Run, test: &str) -> Vec<String> {
    let test = run.test(test);
    let (events, all) =
        (test["events"].as_array().unwrap(), test["traffic"]["exchanges"].as_array().unwrap());
    let name = |it: &Value| it["url"].as_str().or(it["to"].as_str()).unwrap().to_owned();
    let line = |it: &Value| {
        let op = events.iter().find(|event| event["seq"] == it["op"]).unwrap();
        let parent = all.iter().find(|other| other["id"] == it["parent"]).map(name);
        let op = op["action"].as_str().or(op["kind"].as_str()).unwrap();
        format!("{op}: {} > {}", parent.unwrap_or_default(), name(it))
    };
    all.iter().map(line).collect()
}

fn failure<'a>(run: &'a Run, test: &str) -> &'a str {
    let (_, report) = run
        .stdout
        .rsplit_once(&format!("FAIL {test}"))
        .unwrap_or_else(|| panic!("{}", run.output()));
    report
}

fn check(run: &Run) {
    let failed =
        Vec::from_iter(run.statuses().into_iter().filter(|it| it.1 != "passed").map(|it| it.0));
    assert_eq!(failed, ["a swallowed error", "a loop"], "{}", run.output());

    let expected = [
        "goto:  > https://api.test/",
        "click:  > https://api.test/each",
        "click: https://api.test/each > pg",
        "click: https://api.test/each > my",
        "click: https://api.test/each > cache",
        "http:  > http://app:3000/outer",
        "http: http://app:3000/outer > http://api.test/each",
        "http: http://api.test/each > pg",
        "http: http://api.test/each > my",
        "http: http://api.test/each > cache",
    ];
    assert_eq!(tree(run, "a click"), expected);

    let first =
        Vec::from_iter(failure(run, "a swallowed error").lines().skip(1).take(8)).join("\n");
    assert!(first.contains("GET http://app:3000/swallow → 200"), "{first}");
    assert!(first.contains(r#"column "nickname" of relation "users" does not exist"#), "{first}");
    let loop_report = failure(run, "a loop");
    assert!(
        loop_report.contains("7 × app → pg  select generate_series(?, ?::int)"),
        "{loop_report}"
    );

    let (secrets, record) = (run.test("secrets"), run.record.to_string());
    let printed = secrets["lines"][0]["text"].as_str().unwrap();
    let tokens =
        Vec::from_iter(printed.split(' ').skip(1).map(|it| String::from_iter(it.chars().rev())));
    assert!(tokens.len() == 3 && tokens.iter().all(|it| !record.contains(it)), "{secrets}");
    assert_eq!(secrets["traffic"].to_string().matches("[secret:").count(), 3, "{secrets}");
}

#[test]
fn traffic_is_read_in_forks_and_in_a_stored_boot() {
    let project = project();
    check(&project.test(&["--engine", "criu"]).exits(1));
    let again = project.test(&["--engine", "criu", "--filter", "inherited"]).exits(0);
    assert_eq!(again.count("boot"), 0);
}

#[test]
fn stress_traffic_is_the_same_on_replay() {
    check(&project().test(&["--engine", "replay"]).exits(1));
}
