use std::process::Command;

use crate::editing::each;
use crate::project::Project;

#[test]
fn selects_the_tests_whose_file_or_helpers_differ_from_the_base() {
    let module = |body: &str| format!("import {{ env }} from '../index';\n{body}");
    let project = Project::suite(
        r#"const app = { image: { type: "registry", reference: "forkspec/debian" }, command: "sleep infinity" };
        export const env = defineEnvironment({ name: "changed", services: { app } });"#,
    )
    .file("forkspec/tests/a.ts", &module("export const a = env.test('a', () => {});"))
    .file("forkspec/tests/b.ts", &module("import { a } from './a'; import '../near'; env.test('b', { dependsOn: a }, () => {});"))
    .file("forkspec/tests/c.ts", &module("env.test('c', () => {});"))
    .file("forkspec/near.ts", "import './far é';")
    .file("forkspec/far é.ts", "export {};");
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=A", "-c", "user.email=a@example.test"]).args(words.split(' '));
        assert!(git.current_dir(project.path()).output().unwrap().status.success(), "{words}");
    };
    let listed = || project.listed(&["--changed-only"]);

    git("init --initial-branch=main");
    assert_eq!(listed(), each("a b c", "the branch's base is not known"));
    ["add .", "commit -m base", "checkout -b work"].into_iter().for_each(git);
    project.write("app.rb", "the application is not looked at");
    let run = project.test(&["--changed-only"]).exits(0);
    assert_eq!(run.statuses(), [("a", "unaffected"), ("b", "unaffected"), ("c", "unaffected")]);
    assert!(!run.has_booted());

    project.write("forkspec/far é.ts", "export const more = 1;");
    git("commit -am more");
    project.write("forkspec/tests/d.ts", &module("env.test('d', () => {});"));
    insta::assert_snapshot!(listed(), @r"
    a: a descendant needs it
    b: forkspec/far é.ts differs from the branch's base
    d: forkspec/tests/d.ts differs from the branch's base
    ");
}
