//! The example of a compose file with no Node or Ruby in it.

use std::path::Path;
use std::process::Command;

use crate::project::Project;

#[test]
fn stress_the_mediawiki_example() {
    let project = Project::empty();
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/mediawiki");
    let parts = ["compose.yaml", "db", "wiki", "forkspec"].map(|part| example.join(part));
    assert!(
        Command::new("cp").arg("-r").args(parts).arg(project.path()).status().unwrap().success()
    );
    let run = project.test(&["--engine", "criu", "--no-cache=snapshots"]).passes(7);
    assert_eq!([run.count("boot"), run.count("restore")], [1, 3], "\n{}", run.output());
    assert_eq!(run.record["warnings"], serde_json::json!([]));
}
