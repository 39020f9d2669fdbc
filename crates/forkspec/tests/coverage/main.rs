//! What each adapter sees, judged by the tests that an edit then selects.

#[path = "../project/mod.rs"]
mod project;

mod browser;
mod go;
mod jvm;
mod node;
mod php;
mod python;
mod reports;
mod ruby;
mod texts;

use std::collections::BTreeSet;

use project::Project;

/// A suite with the adapters, and with `get(url)`: a test's body that expects a 200.
fn suite(source: &str) -> Project {
    Project::suite(&format!(
        r#"import {{ browser, go, jvm, lcov, node, php, python, ruby }} from "forkspec/coverage";
        const get = (url) => async (ctx) => {{ expect((await ctx.fetch(url)).status).toBe(200); }};
        {source}"#
    ))
}

/// The tests that have a reason to run while `marker` in `file` is edited, in order of name.
fn selected_by(project: &Project, file: &str, marker: &str) -> String {
    let text = std::fs::read_to_string(project.path().join(file)).unwrap();
    assert!(text.contains(marker), "{file} lacks {marker}");
    project.write(file, &text.replace(marker, &format!("{marker} edited")));
    let listed = project.run(&["list", "--affected", "--json"]).exits(0);
    project.write(file, &text);
    let listed: serde_json::Value = serde_json::from_str(&listed.stdout).unwrap();
    let tests = listed["tests"].as_array().unwrap().iter();
    let mut names: Vec<_> = tests.map(|test| test["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

/// Makes an edit, and gives the tests that `--affected` runs and those that fail in a full run.
/// Each of the latter must be among the former.
fn ran_and_failed(project: &Project, file: &str, from: &str, to: &str) -> [String; 2] {
    let text = std::fs::read_to_string(project.path().join(file)).unwrap();
    assert!(text.contains(from), "{file} lacks {from}");
    let index = |name: &str| project.path().join(".forkspec").join(name);
    std::fs::copy(index("index.sqlite"), index("affected.sqlite")).unwrap();
    project.write(file, &text.replace(from, to));
    let names = |args: &[&str], statuses: &[&str]| {
        let run = project.test(args);
        let tests = run.statuses().into_iter().filter(|test| statuses.contains(&test.1));
        BTreeSet::from_iter(tests.map(|test| test.0.to_owned()))
    };
    let ran = names(&["--affected", "--index", ".forkspec/affected.sqlite"], &["passed", "failed"]);
    let failed = names(&["--index", ".forkspec/full.sqlite"], &["failed"]);
    project.write(file, &text);
    assert!(failed.is_subset(&ran), "{failed:?} failed, and only {ran:?} ran");
    [ran, failed].map(|names| Vec::from_iter(names).join(" "))
}

/// The hits of the line with `marker`, in the report that `--coverage .forkspec/lcov` wrote.
fn hits(project: &Project, file: &str, marker: &str) -> Option<u64> {
    let read = |path: &str| std::fs::read_to_string(project.path().join(path)).unwrap();
    let line = read(file).lines().position(|line| line.contains(marker)).unwrap() + 1;
    let report = read(".forkspec/lcov/lcov.info");
    let record =
        report.split("end_of_record").find(|record| record.contains(&format!("{file}\n")))?;
    record.lines().find_map(|entry| entry.strip_prefix(&format!("DA:{line},"))?.parse().ok())
}
