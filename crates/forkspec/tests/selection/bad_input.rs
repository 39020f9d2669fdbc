//! An index that can't be used selects every test, and says why.

use std::fs;

use crate::editing::each;
use crate::project::Project;

#[test]
fn an_index_of_no_use_selects_everything() {
    let project = Project::suite(
        r#"const app = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity" };
        export const env = defineEnvironment({ name: "index", services: { app } });
        env.test("one", () => {});
        env.test("two", () => {});"#,
    );
    let own = project.path().join(".forkspec/index.sqlite");
    for shard in [1, 2] {
        let flags =
            format!("test --no-check --shard {shard}/2 --index {shard}.sqlite --json {shard}.json");
        project.run(&Vec::from_iter(flags.split(' '))).exits(0);
    }
    let half = project.listed(&["--affected", "--index", "1.sqlite"]);
    assert_eq!(&half[3..], ": no pass of it is known");
    project.run(&["merge", "1.json", "2.json", "1.sqlite", "2.sqlite"]).exits(0);
    assert_eq!(project.listed(&["--affected"]), "");

    let good = fs::read(&own).unwrap();
    let newer = [&good[..63], &[99], &good[64..]].concat();
    fs::write(&own, &newer).unwrap();
    let run = project.test(&["--affected"]).passes(2);
    assert_eq!(
        run.selected(),
        each("one two", "the index at .forkspec/index.sqlite is from a newer forkspec")
    );
    assert_eq!(fs::read(&own).unwrap(), newer);

    for damaged in [&good[..good.len() / 2], b"not a database"] {
        fs::write(&own, damaged).unwrap();
        let run = project.test(&["--affected"]).passes(2);
        assert_eq!(
            run.selected(),
            each("one two", "the index at .forkspec/index.sqlite is damaged")
        );
        assert_eq!(project.listed(&["--affected"]), "");
    }

    project.write("notes.txt", "my notes");
    let run = project.test(&["--affected", "--index", "notes.txt"]).passes(2);
    assert_eq!(fs::read_to_string(project.path().join("notes.txt")).unwrap(), "my notes");
    insta::assert_snapshot!(run.record["warnings"][0]["help"], @r#""it is left as it is: give --index an index, or a file that doesn't exist yet""#);
    let run = project.test(&["--coverage", "notes.txt"]).exits(2);
    insta::assert_snapshot!(run.record["error"]["help"], @r#""give --coverage a folder, which need not exist""#);
}
