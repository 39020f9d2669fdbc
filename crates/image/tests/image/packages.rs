//! Installing a suite's dependencies, from a registry on loopback.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::*;

const TOKEN: &str = "token-canary";

/// Serves `tiny` 1.0.0 and 1.1.0 to callers with the token, and points the suite at it.
fn start_registry(fixture: &Fixture) -> String {
    for version in ["1.0.0", "1.1.0"] {
        write(
            &fixture.path("package/package.json"),
            json!({ "name": "tiny", "version": version }).to_string(),
        );
        let tarball = format!("tiny-{version}.tgz");
        stdout(
            Command::new("tar").args(["-czf", &tarball, "package"]).current_dir(fixture.path("")),
        );
    }
    let folder = fixture.path("");
    let (url, _) = serve(move |head| {
        let path = head.split(' ').nth(1).filter(|_| head.contains(&format!("Bearer {TOKEN}")))?;
        if path != "/tiny" {
            return fs::read(folder.join(path.rsplit('/').next()?)).ok();
        }
        let host = head.lines().find_map(|line| line.strip_prefix("Host: "))?;
        let release = |version: &str| {
            let tarball = format!("http://{host}/tiny/-/tiny-{version}.tgz");
            json!({ "name": "tiny", "version": version, "dist": { "tarball": tarball } })
        };
        let versions = json!({ "1.0.0": release("1.0.0"), "1.1.0": release("1.1.0") });
        Some(
            json!({ "name": "tiny", "dist-tags": { "latest": "1.1.0" }, "versions": versions })
                .to_string()
                .into(),
        )
    });
    let host = url.trim_start_matches("http:");
    fixture.write("forkspec/.npmrc", &format!("registry={url}/\n{host}/:_authToken={TOKEN}\n"));
    url
}

fn install(fixture: &Fixture) -> forkspec_model::Result<Option<std::path::PathBuf>> {
    fixture.images.install_packages(&fixture.path("project/forkspec"), &|_| ())
}

#[test]
fn dependencies_go_to_the_cache_and_follow_the_lockfile() {
    let fixture = Fixture::new();
    let url = start_registry(&fixture);
    let manifest = json!({
        "scripts": { "postinstall": "exit 1" },
        "dependencies": { "@specific.dev/spectest": "^1" },
        "devDependencies": { "forkspec": "*", "tiny": "^1.0.0" },
    });
    fixture.write("forkspec/package.json", &manifest.to_string());
    let version = || {
        let manifest =
            fs::read(install(&fixture).unwrap().unwrap().join("tiny/package.json")).unwrap();
        serde_json::from_slice::<Value>(&manifest).unwrap()["version"].clone()
    };
    assert_eq!(version(), "1.1.0");
    assert_eq!(names(&fixture.path("project/forkspec")), [".npmrc", "package.json"]);
    let again = fixture
        .images
        .install_packages(&fixture.path("project/forkspec"), &|line| panic!("{line}"));
    assert_eq!(names(&again.unwrap().unwrap()), ["tiny"]);

    let packages = json!({
        "": { "dependencies": manifest["dependencies"], "devDependencies": manifest["devDependencies"] },
        "node_modules/@specific.dev/spectest": { "version": "1.0.0", "resolved": format!("{url}/spectest.tgz") },
        "node_modules/forkspec": { "version": "1.0.0", "resolved": format!("{url}/forkspec.tgz"), "dev": true },
        "node_modules/tiny": { "version": "1.0.0", "resolved": format!("{url}/tiny/-/tiny-1.0.0.tgz"), "dev": true },
    });
    fixture.write(
        "forkspec/package-lock.json",
        &json!({ "lockfileVersion": 3, "packages": packages }).to_string(),
    );
    assert_eq!(version(), "1.0.0");

    let search = Command::new("grep").args(["-rF", TOKEN]).arg(fixture.path("home")).output();
    assert_eq!(search.unwrap().status.code(), Some(1));
}

#[test]
fn the_sdk_alone_is_nothing_to_install() {
    let fixture = Fixture::new();
    assert_eq!(install(&fixture).unwrap(), None);
    fixture.write(
        "forkspec/package.json",
        "\u{feff}{ \"dependencies\": { \"forkspec\": \"file:../sdk\" } }",
    );
    assert_eq!(install(&fixture).unwrap(), None);
}

#[test]
fn mistakes_are_named() {
    let fixture = Fixture::new();
    let url = start_registry(&fixture);
    let manifests = [
        r#"{ "dependencies": { "tiny": "1", } }"#,
        r#"{ "dependencies": ["tiny"] }"#,
        r#"{ "dependencies": { "shared": "file:../shared" } }"#,
        r#"{ "dependencies": { "tnyi": "1" } }"#,
    ];
    let messages = manifests.map(|manifest| {
        fixture.write("forkspec/package.json", manifest);
        install(&fixture).unwrap_err().to_string().replace(&url, "http://registry")
    });
    insta::assert_snapshot!(messages.join("\n\n"));
}
