use std::process::Command;

use crate::project::Project;

#[test]
fn bash_completes_commands_flags_and_values() {
    let project = Project::empty();
    project.write("script", &project.run(&["completions", "bash"]).exits(0).stdout);
    let offers = |line: &str| {
        let complete = r#". ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _forkspec forkspec "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", complete, "bash"]).args(line.split(' ')).current_dir(project.path());
        String::from_utf8(bash.output().unwrap().stdout).unwrap()
    };
    assert_eq!(offers("forkspec sh"), "shell\n");
    assert_eq!(offers("forkspec _"), "\n");
    assert_eq!(offers("forkspec test --last"), "--last-failed\n");
    assert_eq!(offers("forkspec test --engine "), "criu replay\n");
    for shell in ["zsh", "fish"] {
        assert!(project.run(&["completions", shell]).exits(0).stdout.contains("last-failed"));
    }
}
