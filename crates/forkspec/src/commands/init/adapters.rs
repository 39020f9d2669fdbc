//! Guesses the coverage adapter that fits each service which runs the project's code.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use yaml_rust2::{Yaml, YamlLoader};

use crate::stack::{self, Adapters, Stack};

/// Each adapter, with the images and programs that point to it.
const SIGNS: [(&str, &[&str]); 6] = [
    ("node", &["node", "nodejs", "npm", "npx", "pnpm", "yarn"]),
    ("python", &["python", "gunicorn", "uvicorn", "flask", "celery", "uv"]),
    ("ruby", &["ruby", "bundle", "rails", "puma", "rackup", "sidekiq"]),
    ("php", &["php", "php-fpm", "wordpress"]),
    ("go", &["golang"]),
    ("jvm", &["java", "openjdk", "eclipse-temurin", "amazoncorretto", "maven", "gradle", "tomcat"]),
];

pub fn find(root: &Path, stack: &Stack) -> Adapters {
    let files = match stack {
        Stack::Compose(files) => files,
        Stack::Dockerfile { path, .. } => {
            let adapter = of_dockerfile(&root.join(path), None);
            return adapter.map(|adapter| ("app".into(), adapter)).into_iter().collect();
        }
    };
    let load = |file| YamlLoader::load_from_str(&read(&root.join(file))).ok()?.into_iter().next();
    let documents: Vec<_> = files.iter().filter_map(load).collect();
    let mut services = BTreeMap::<&str, Vec<&Yaml>>::new();
    for document in documents.iter().rev() {
        for (key, service) in document["services"].as_hash().into_iter().flatten() {
            let layers = [service].into_iter().chain(list(&service["<<"]));
            key.as_str().into_iter().for_each(|key| {
                services.entry(key).or_default().extend(layers.clone());
            });
        }
    }
    let first = root.join(&files[0]);
    let folder = first.parent().unwrap_or(root);
    let adapter = |(key, layers): (&str, Vec<_>)| Some((key.into(), of_service(folder, &layers)?));
    services.into_iter().filter_map(adapter).collect()
}

/// `layers` are its definitions, the one that wins first.
fn of_service(folder: &Path, layers: &[&Yaml]) -> Option<&'static str> {
    let fields = |name: &'static str| layers.iter().map(move |layer| &layer[name]);
    let field = |name| fields(name).find(|value| !value.is_badvalue());
    let of_field =
        |name| list(field(name)?).iter().find_map(|word| of_words(word.as_str().unwrap_or("")));
    let of_command = of_field("entrypoint").or(of_field("command"));
    let Some(build) = field("build") else {
        let is_mount = |volume: &Yaml| {
            volume.as_str().or(volume["source"].as_str()).is_some_and(|it| it.starts_with('.'))
        };
        let has_code = fields("volumes").flat_map(list).any(is_mount);
        return of_command.or(of_field("image")).filter(|_| has_code);
    };
    let context = folder.join(build.as_str().or(build["context"].as_str()).unwrap_or("."));
    let dockerfile = context.join(build["dockerfile"].as_str().unwrap_or("Dockerfile"));
    of_command.or_else(|| of_dockerfile(&dockerfile, build["target"].as_str()))
}

fn of_dockerfile(path: &Path, target: Option<&str>) -> Option<&'static str> {
    let text = read(path);
    let stage = stack::stage(&text, target)?;
    // The stage that runs a Go program tells nothing of it.
    let builds_go = |line: &str| !line.trim_start().starts_with('#') && line.contains(" go build ");
    let of_build = text.lines().any(builds_go).then_some("go");
    of_words(&stage.command).or(of_words(&stage.base)).or(of_build)
}

/// By a word's name without its folder, version or tag: `/usr/bin/php8.4`, `library/ruby:3`.
fn of_words(text: &str) -> Option<&'static str> {
    text.split([' ', '"', '\'', ',', ';']).find_map(|word| {
        let name = word.rsplit('/').next()?.split([':', '@']).next()?;
        let name = name.trim_end_matches(|last| matches!(last, '0'..='9' | '.'));
        SIGNS.iter().find(|(_, signs)| signs.contains(&name)).map(|(adapter, _)| *adapter)
    })
}

fn list(value: &Yaml) -> &[Yaml] {
    value.as_vec().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// The first run says what is wrong with a file.
fn read(path: &Path) -> String {
    forkspec_host::text::decode(&fs::read(path).unwrap_or_default()).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_service_with_the_projects_code_gets_the_adapter_of_its_language() {
        let compose = "x-app: &app { build: . }
services:
  assets: { build: { context: ., target: assets } }
  web: { <<: *app }
  worker: { <<: *app, command: [sh, -c, 'exec /usr/bin/python3.13 work.py'] }
  blog: { image: 'php:8-fpm', volumes: ['./blog:/var/www'] }
  tool: { image: 'node:22', volumes: ['data:/data'] }
  db: { image: postgres, volumes: ['./sql:/sql'] }
  api: { build: { context: ., dockerfile: go.Dockerfile } }
  bank: { build: ., entrypoint: [java, -jar, bank.jar] }
  lost: { build: nowhere }";
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("compose.yaml"), compose).unwrap();
        let dockerfile = "FROM node:22 AS assets\nFROM ruby:3.3-slim AS base\nFROM base\nCMD ./go";
        fs::write(root.path().join("Dockerfile"), dockerfile).unwrap();
        let dockerfile = "FROM golang\nRUN CGO_ENABLED=0 go build -o /api\nFROM scratch\nCMD /api";
        fs::write(root.path().join("go.Dockerfile"), dockerfile).unwrap();
        let found = find(root.path(), &Stack::find(root.path()).unwrap());
        let found = Vec::from_iter(found.iter().map(|(key, adapter)| format!("{key} {adapter}")));
        assert_eq!(
            found,
            ["api go", "assets node", "bank jvm", "blog php", "web ruby", "worker python"]
        );
    }
}
