//! Suites and command lines that are refused before anything is built.

use insta::assert_snapshot;

use crate::project::Project;
use crate::stack::{bare, stack};

fn with_services(services: &str) -> String {
    let source = format!(
        "\nexport const env = defineEnvironment({{ name: 'wrong', services: {{\n{services}\n}} }});
        env.test('never runs', () => {{}});"
    );
    stack(&source).test(&[]).refusal()
}

#[test]
fn a_misspelt_or_unknown_field() {
    let services = ["app: { image: debian, dependOn: [] },", "app: { image: debian, colour: 1 },"];
    assert_snapshot!(services.map(with_services).join("\n"));
}

#[test]
fn a_cycle_or_a_missing_dependency() {
    let services = [
        "app: { ...idle, dependsOn: ['worker'] },\nworker: { ...idle, dependsOn: ['app'] },",
        "app: { ...idle, dependsOn: ['datbase'] },\ndatabase: idle,",
    ];
    assert_snapshot!(services.map(with_services).join("\n"));
}

#[test]
fn a_broken_test_module() {
    let project = bare("\nenv.test('logs in', () => {});");
    let modules = [
        "env.test('logs in', () => {});",
        "env.test('logs out', () => { const = 1; });",
        "import { login } from './helpres'; login();",
        "import pad from 'left-pad'; pad();",
        "throw new Error('no fixture');",
    ];
    let refusal = |module| {
        project.write(
            "forkspec/tests/account.ts",
            &format!("import {{ env }} from '../index';\n{module}\n"),
        );
        project.test(&[]).refusal()
    };
    assert_snapshot!(modules.map(refusal).join("\n"));
}

#[test]
fn no_suite_two_suites_or_no_tests() {
    let both = bare("").file("spectest/index.ts", "");
    let refusals = [Project::empty(), both, bare("")].map(|project| project.test(&[]).refusal());
    assert_snapshot!(refusals.join("\n"));
}

#[test]
fn wrong_flags() {
    let project = bare("env.test('logs in', () => {});");
    let flags: [&[&str]; 8] = [
        &["--filter", "logs out"],
        &["--filter", "(logs"],
        &["--env", "FORKSPEC_TEST_UNSET"],
        &["--jobs", "0"],
        &["--engine", "docker"],
        &["--project", "nowhere"],
        &["--junit", "forkspec"],
        &["--json", "report", "--junit", "./report"],
    ];
    let refusal = |flags: &[&str]| project.run(&[&["test"], flags].concat()).refusal();
    assert_snapshot!(flags.map(refusal).join("\n"));
}
