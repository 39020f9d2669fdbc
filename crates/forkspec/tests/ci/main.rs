//! More than one machine: shards, `merge`, the merge base, and the files under deploy/.

mod action;
mod completions;
mod kubernetes;
mod preexisting;
#[path = "../project/mod.rs"]
mod project;
mod shards;
#[path = "../command/stack.rs"]
#[allow(dead_code)]
mod stack;

use std::path::{Path, PathBuf};

use project::Project;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// A program that scripts/setup installs.
fn tool(path: &str) -> PathBuf {
    let tool = repository().join("target/tools").join(path);
    assert!(tool.exists(), "{} is missing: run scripts/setup", tool.display());
    tool
}

/// One root, whose two subtrees two shards have to split.
fn shop() -> Project {
    stack::bare(
        r#"
        const root = env.test("signs up", () => {});
        const cart = env.test("fills a cart", { dependsOn: root }, () => {});
        env.test("pays", { dependsOn: cart }, () => {});
        const list = env.test("lists", { dependsOn: root }, () => {});
        env.test("sorts: up, <down>", { dependsOn: list }, () => {
          console.log("sorted by hand");
          if (!process.env.FIXED) throw new Error("100% wrong\n\n::error::</pre>");
        });"#,
    )
}

#[test]
fn the_sdk_s_package_has_the_command_s_version() {
    let manifest = std::fs::read(repository().join("sdk/package.json")).unwrap();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}
