//! Finding a suite, its tests and its packages.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use crate::project::{Project, Run};
use crate::stack::bare;

/// Its image can't be built, so only a command that builds nothing succeeds with `services`.
fn shop(folder: &str, import: &str, services: &str) -> Project {
    let index = format!(
        "import {{ defineEnvironment }} from '{import}';
        import {{ postgres }} from '{import}/components';
        export const env = defineEnvironment({{ name: 'shop', services: {{ {services} }} }});
        export const kind: string = typeof postgres;
        export default env.project();"
    );
    let cart = format!(
        "import {{ expectRaw }} from '{import}';
        import {{ env, kind }} from '../../index';
        import {{ signUp }} from '../users';
        env.group('cart', () => {{
          const add = env.test('adds', {{ dependsOn: signUp, tags: ['slow'] }}, () => 2);
          env.group('payment', () => env.test('works', {{ dependsOn: add }}, (ctx) => {{
            expectRaw('results', [ctx.parent, ctx.of(signUp).get('name'), kind]).toEqual([2, 'Ada', 'function']);
          }}));
        }});"
    );
    let users = "import { env } from '../index';
        export const signUp = env.test('signs up', () => new Map([['name', 'Ada']]));
        env.test('works', { skip: true }, () => {});";
    Project::empty()
        .file(&format!("{folder}/index.ts"), &index)
        .file(&format!("{folder}/tests/cart/cart.ts"), &cart)
        .file(&format!("{folder}/tests/users.ts"), users)
        .file(&format!("{folder}/scratch.ts"), "throw new Error('not a test module');")
        .file(
            &format!("{folder}/package.json"),
            &json!({ "dependencies": { import: "1" } }).to_string(),
        )
}

#[test]
fn either_folder_works_with_either_import_and_ids_are_the_same() {
    let ids = |run: Run| {
        let run = run.exits(0);
        let expected =
            [("signs up", "passed"), ("adds", "passed"), ("works", "passed"), ("works", "skipped")];
        assert_eq!(run.statuses(), expected);
        run.tests().iter().map(|test| test["id"].to_string()).collect::<Vec<_>>()
    };
    let ours = shop("forkspec", "@specific.dev/spectest", "");
    let mut from_below = ours.command(&["test"]);
    from_below.current_dir(ours.path().join("forkspec/tests/cart"));
    let first = ids(ours.record(from_below));
    assert!(ours.path().join(".forkspec/runs/1/run.json").is_file());

    let theirs = shop("spectest", "forkspec", "");
    assert_eq!(ids(ours.test(&["--project", theirs.path().to_str().unwrap()])), first);
    assert!(theirs.path().join(".forkspec/runs/1/run.json").is_file());
    assert_ne!(first[2], first[3]);
}

#[test]
fn list_prints_the_tree_and_builds_nothing() {
    let unbuildable =
        "app: { image: { type: 'dockerfile', content: 'FROM forkspec/debian\\nRUN false' } }";
    let project = shop("forkspec", "forkspec", unbuildable);
    insta::assert_snapshot!(project.run(&["list"]).exits(0).stdout);
    let json = project.run(&["list", "--json", "--filter", "^ADDS"]).exits(0).stdout;
    let tests = serde_json::from_str::<Value>(&json).unwrap()["tests"].take();
    assert_eq!(tests[1]["parent"], tests[0]["id"]);
    insta::assert_snapshot!("list_as_json", json);
    assert!(!project.path().join(".forkspec").exists());
}

#[test]
fn a_listed_project_has_only_those_tests_and_their_ancestors() {
    let index = "import { defineEnvironment } from 'forkspec';
        const env = defineEnvironment({ name: 'listed', services: {} });
        const parent = env.test('parent', () => {});
        env.test('unlisted', () => {});
        export default env.project([env.test('child', { dependsOn: parent }, () => {})]);";
    let run = Project::empty().file("forkspec/index.ts", index).test(&[]).exits(0);
    assert_eq!(run.statuses(), [("parent", "passed"), ("child", "passed")]);
}

/// A registry on loopback with one package, `greeting`. Gives its URL.
fn serve_package() -> String {
    let files = Project::empty()
        .file("package/package.json", r#"{ "name": "greeting", "version": "1.0.0" }"#)
        .file("package/index.js", "module.exports = 'hello';");
    let mut tar = Command::new("tar");
    let archive = tar.args(["-cz", "package"]).current_dir(files.path()).output().unwrap().stdout;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let version = json!({ "name": "greeting", "version": "1.0.0", "dist": { "tarball": format!("{url}greeting.tgz") } });
    let manifest = json!({ "name": "greeting", "dist-tags": { "latest": "1.0.0" }, "versions": { "1.0.0": version } });
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let body = if request.contains(".tgz") {
                archive.clone()
            } else {
                manifest.to_string().into()
            };
            let head = format!(
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.into_bytes(), body].concat());
        }
    });
    url
}

#[test]
fn a_suite_s_own_packages_are_installed_outside_the_project() {
    let project = bare(
        "import greeting from 'greeting';
        for (const name of ['booted', 'restored']) env.test(name, () => expectRaw('import', greeting).toBe('hello'));",
    )
    .file("forkspec/package.json", r#"{ "dependencies": { "greeting": "^1", "forkspec": "*" } }"#)
    .file("forkspec/.npmrc", &format!("registry={}\n", serve_package()));
    let run = |args: &[&str]| {
        let mut command = project.command(args);
        // The host's own registry or proxy would take the place of the test's.
        for name in ["npm_config_registry", "bun_config_registry", "http_proxy", "all_proxy"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        project.record(command).passes(2)
    };
    run(&["test", "--engine", "criu"]);
    assert!(!run(&["test"]).output().contains("install the suite's packages"));
    assert_eq!(project.path().join("forkspec").read_dir().unwrap().count(), 3);
}
