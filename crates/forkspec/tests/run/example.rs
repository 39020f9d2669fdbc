//! examples/guestbook, whose tests break each other on a shared stack. It has no suite folder.

use std::path::Path;
use std::process::Command;

use crate::project::{Project, Run};
use crate::{command, link_packages, run};

#[test]
fn stress_the_examples_tests_fail_on_one_stack_and_pass_with_a_fork_each() {
    let (project, source) =
        (Project::empty(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/guestbook"));
    let copy = "tar -C \"$0\" --exclude=node_modules --exclude=.forkspec -cf - . | tar -xf -";
    assert!(
        Command::new("sh")
            .args(["-c", copy])
            .arg(source)
            .current_dir(project.path())
            .status()
            .unwrap()
            .success()
    );
    link_packages(&project, "playwright", "playwright");
    let within = |folder: &str, line: &str| {
        Run::from(
            command(&project, folder, line)
                .current_dir(project.path().join(folder))
                .output()
                .unwrap(),
        )
    };

    within("playwright", "-- npx playwright test --workers 2").exits(0).says("4 passed");
    within("pytest", "-- pytest -n 2").exits(0).says("3 passed");
    run(&project, "pytest", "--each shell/*.sh -j 2 -- sh {}").exits(0).says("2 passed");

    // One fork for the whole file is a shared stack.
    within("playwright", "--isolate file -- npx playwright test -g signs")
        .exits(1)
        .says("1 failed");
    within("pytest", "--isolate file -- pytest -k Grace\tor\temptying").exits(1).says("1 failed");
    project.write("all.sh", "set -e; sh shell/ada.sh; sh shell/grace.sh");
    run(&project, "pytest", "-- sh all.sh").exits(1).says("the command had one throughout");

    let init = project.run(&["init"]).exits(0);
    let init = init.says("run: cd playwright && forkspec run -- npx playwright test");
    init.says("run: cd pytest && forkspec run -- pytest");
}
