//! Keeps build secrets from the suite, which is also what names them.

use std::fs;
use std::path::Path;

use forkspec_context::Project;
use forkspec_host::settings::Setting;
use forkspec_host::text;
use forkspec_model::environment::{BuildSecret, ImageSource, Service};
use forkspec_model::suite::Suite;
use forkspec_model::{Annotate, Result, problem};
use forkspec_secret::mask::{self, Place};
use tree_sitter::{Node, Parser};

use super::harness::Harness;
use super::workspace::Workspace;

const MODULES: [&str; 6] = ["ts", "mts", "tsx", "js", "mjs", "jsx"];

/// The paths that the modules in a folder write as `file: "path"` under `secrets`. Not even the
/// first load gets these. The loaded suite then has the last word.
pub fn foresee(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
        if kind.is_dir() && entry.file_name() != "node_modules" {
            found.extend(foresee(&path));
        } else if kind.is_file() && MODULES.iter().any(|it| path.extension() == Some(it.as_ref())) {
            let module = fs::read(&path).unwrap_or_default();
            let has_jsx = path.extension().is_some_and(|it| it != "ts" && it != "mts");
            found.extend(spelt_out(&text::decode(&module), has_jsx).unwrap_or_default());
        }
    }
    found
}

fn spelt_out(module: &str, has_jsx: bool) -> Option<Vec<String>> {
    use tree_sitter_typescript::{LANGUAGE_TSX, LANGUAGE_TYPESCRIPT};
    let mut parser = module.contains("secrets").then(Parser::new)?;
    parser.set_language(&if has_jsx { LANGUAGE_TSX } else { LANGUAGE_TYPESCRIPT }.into()).ok()?;
    let tree = parser.parse(module, None)?;
    let bare = |node: Node| module[node.byte_range()].trim_matches(['"', '\'', '`']);
    let (mut found, mut rest) = (Vec::new(), vec![(tree.root_node(), false)]);
    while let Some((node, is_secret)) = rest.pop() {
        let name = ["key", "name", "left"].iter().find_map(|field| node.child_by_field_name(field));
        let name = name.map_or("", bare);
        let path = node.child_by_field_name("value").filter(|_| is_secret && name == "file");
        found.extend(path.filter(|it| it.kind().ends_with("string")).map(|it| bare(it).into()));
        let is_secret = is_secret || name.ends_with("secrets");
        rest.extend(node.named_children(&mut node.walk()).map(|child| (child, is_secret)));
    }
    Some(found)
}

/// Loads the suite. If that shows other secret files than were expected, it is loaded again
/// without them, so nothing that it learnt from them is kept.
pub fn discover(workspace: &mut Workspace, harness: &Harness) -> Result<Suite> {
    let mut suite = load(workspace, harness)?;
    if workspace.project.withhold(files(&suite))? {
        workspace.freeze_again()?;
        harness.make_room(&workspace.project)?;
        suite = load(workspace, harness)?;
    }
    workspace.project.confirm()?;
    Ok(suite)
}

fn load(workspace: &Workspace, harness: &Harness) -> Result<Suite> {
    let suite = harness.discover(&workspace.machine.sandbox);
    workspace.project.check_opens()?;
    let why = "which it names, or last named, as a build secret";
    let withheld = workspace.project.withheld();
    let hints =
        withheld.iter().map(|file| format!("the suite can't read {}, {why}", file.display()));
    suite.map_err(|problem| problem.details(hints))
}

fn files(suite: &Suite) -> impl Iterator<Item = &str> {
    let secrets = suite.environment.services.iter().flat_map(|service| service.image.secrets());
    let named = secrets.filter_map(|(_, secret)| match secret {
        BuildSecret::File(file) => Some(file.as_str()),
        BuildSecret::Env(_) => None,
    });
    named.chain(suite.secret_files.iter().map(String::as_str))
}

/// Refuses a secret that the suite can see.
pub fn check(service: &Service, workspace: &Workspace) -> Result<()> {
    tell_masker(service, &workspace.project);
    // Most of the `tagged` images are never built. One that is needs its secrets only then.
    let mut image = service.image.clone();
    if let ImageSource::Dockerfile(build) = &mut image {
        build.tagged.clear();
    }
    image.secrets().try_for_each(|(id, secret)| {
        let checked = match secret {
            BuildSecret::File(file) => workspace.project.check_secret(file),
            BuildSecret::Env(name) if workspace.source.env.contains_key(name) => {
                Err(problem!("--env gives the variable {name} to the suite")
                    .help("leave that flag out: a build gets its secrets without it"))
            }
            BuildSecret::Env(_) => Ok(()),
        };
        checked.within(format!("secret {id:?}"))
    })
}

/// A step may have copied a build secret into the image, also in an earlier run.
fn tell_masker(service: &Service, project: &Project) {
    for (id, secret) in service.image.secrets() {
        let value = match secret {
            BuildSecret::File(file) => project.read_secret(file).ok(),
            BuildSecret::Env(name) => Setting(name).text().map(String::into_bytes),
        };
        mask::shared().give(id, &String::from_utf8_lossy(&value.unwrap_or_default()));
    }
    for (name, value) in &service.env {
        mask::shared().learn(Some(name), value, Place::Text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_in_an_object_of_secrets_are_foreseen() {
        let module = r#"const other = { file: "no" };
            // secrets: { old: { file: "no" } },
            /* secrets: { old: { file: "no" } } */
            const image = { secrets: { a: { env: "A" }, b: { file: "b b.txt" }, "c": {
              file: 'keys/c',
            }, d: { file: "no" + name } }, more: { file: "no" } };
            const secrets: Secrets = { e: { file: `e` } };"#;
        for has_jsx in [false, true] {
            assert_eq!(spelt_out(module, has_jsx).unwrap(), ["e", "keys/c", "b b.txt"]);
        }
    }
}
