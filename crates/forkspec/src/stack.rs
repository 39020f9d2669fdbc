//! What a project runs on, and the `index.ts` that says so.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use forkspec_model::{Context, Result, problem};
use serde_json::json;

/// Both in Compose's order of preference.
const COMPOSE: [&str; 4] =
    ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const OVERRIDES: [&str; 4] = [
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
];
const DOCKERFILES: [&str; 2] = ["Dockerfile", "Containerfile"];

/// By the service: the name of its coverage adapter.
pub type Adapters = BTreeMap<String, &'static str>;

pub enum Stack {
    Compose(Vec<String>),
    Dockerfile { path: String, port: Option<u16> },
}

impl Stack {
    pub fn compose(root: &Path) -> Option<Self> {
        let files = [first(root, &COMPOSE)?].into_iter().chain(first(root, &OVERRIDES));
        Some(Self::Compose(files.collect()))
    }

    pub fn find(root: &Path) -> Result<Self> {
        if let Some(compose) = Self::compose(root) {
            return Ok(compose);
        }
        let path = first(root, &DOCKERFILES).ok_or_else(|| {
            problem!("there is no compose file or Dockerfile in {}", root.display())
                .help("run this in the project's root, or name the file with --from")
        })?;
        Self::dockerfile(root, path)
    }

    pub fn named(root: &Path, file: &Path) -> Result<Self> {
        let found = root.join(file).canonicalize().ok().filter(|path| path.is_file());
        let path = found.as_deref().and_then(|path| path.strip_prefix(root).ok()?.to_str());
        let path = path.map(str::to_owned).ok_or_else(|| {
            problem!("--from {}: the project has no such file", file.display())
                .help(format!("give a path from {}", root.display()))
        })?;
        if path.ends_with(".yaml") || path.ends_with(".yml") {
            return Ok(Self::Compose(vec![path]));
        }
        Self::dockerfile(root, path)
    }

    fn dockerfile(root: &Path, path: String) -> Result<Self> {
        let text = fs::read_to_string(root.join(&path))
            .with_context(|| format!("could not read {path}"))?;
        let Some(stage) = stage(&text, None) else {
            return Err(problem!("{path} is no Dockerfile: it has no FROM")
                .help("give a Dockerfile, or a compose file that ends in .yaml or .yml"));
        };
        Ok(Self::Dockerfile { path, port: stage.port })
    }

    pub fn files(&self) -> &[String] {
        match self {
            Self::Compose(files) => files,
            Self::Dockerfile { path, .. } => std::slice::from_ref(path),
        }
    }

    pub fn index(&self, root: &Path, adapters: &Adapters) -> String {
        let quoted: Vec<_> = self.files().iter().map(|file| json!(file).to_string()).collect();
        let files = quoted.join(", ");
        let names = Vec::from_iter(BTreeSet::from_iter(adapters.values().copied())).join(", ");
        let import = match names.as_str() {
            "" => String::new(),
            names => format!("\nimport {{ {names} }} from \"forkspec/coverage\";"),
        };
        let services = match self {
            Self::Compose(_) => {
                let files = if quoted.len() == 1 { files } else { format!("[{files}]") };
                let line = |(key, name)| format!("\n    {}: {{ coverage: {name}() }},", json!(key));
                let mut overrides: String = adapters.iter().map(line).collect();
                overrides += if adapters.is_empty() { "" } else { "\n  " };
                format!(
                    r#"import {{ defineEnvironment }} from "forkspec";
import {{ fromCompose }} from "forkspec/components";{import}

export const services = fromCompose({files}, {{
  // More fields by service, such as: web: {{ tls: [{{ hostname: "app.test", port: 3000 }}] }}
  overrides: {{{overrides}}},
}});"#
                )
            }
            Self::Dockerfile { port, .. } => {
                let ports = match port {
                    Some(port) => format!("ports: [{port}],"),
                    None => "// Name the port that it listens on.\n    ports: [],".into(),
                };
                let coverage: String =
                    adapters.values().map(|name| format!("\n    coverage: {name}(),")).collect();
                format!(
                    r#"import {{ defineEnvironment, type Service }} from "forkspec";{import}

export const services = {{
  app: {{
    image: {{ type: "dockerfile", path: {files} }},
    {ports}{coverage}
  }},
}} satisfies Record<string, Service>;"#
                )
            }
        };
        let name = json!(root.file_name().map_or("app".into(), |name| name.to_string_lossy()));
        format!(
            "{services}\n\nexport const env = defineEnvironment({{ name: {name}, services }});\n\n\
             export default env.project();\n"
        )
    }
}

fn first(root: &Path, names: &[&str]) -> Option<String> {
    names.iter().find(|name| root.join(name).is_file()).map(|&name| name.to_owned())
}

#[derive(Clone, Default)]
pub struct Stage {
    /// The image that it starts from.
    pub base: String,
    /// Its last `CMD` or `ENTRYPOINT`.
    pub command: String,
    /// The first TCP port that it exposes. A later one often has no listener.
    port: Option<u16>,
    variables: HashMap<String, String>,
}

impl Stage {
    fn expand(&self, word: &str) -> String {
        let word = word.trim_matches(['"', '\'']);
        let Some(reference) = word.strip_prefix('$') else { return word.into() };
        let reference = reference.trim_matches(['{', '}']);
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        self.variables.get(name).map_or(default, String::as_str).into()
    }
}

/// The one named `target`, or else the last.
///
/// Only a guess for the user to read and correct: the build is what really parses the file.
pub fn stage(dockerfile: &str, target: Option<&str>) -> Option<Stage> {
    let text =
        forkspec_host::text::decode(dockerfile.as_bytes()).replace('\r', "").replace("\\\n", " ");
    let (mut global, mut stages) = (Stage::default(), Vec::<(String, Stage)>::new());
    for line in text.lines() {
        let words: Vec<_> = line.split_whitespace().filter(|it| !it.starts_with("--")).collect();
        let Some((keyword, words)) = words.split_first() else { continue };
        let stage = stages.last_mut().map_or(&mut global, |(_, stage)| stage);
        match (keyword.to_ascii_uppercase().as_str(), words) {
            ("FROM", [base] | [base, _, _]) if words.get(1) != Some(&"import") => {
                let earlier = stages.iter().find(|(name, _)| name.eq_ignore_ascii_case(base));
                let first = || Stage { base: global.expand(base), ..global.clone() };
                let stage = earlier.map_or_else(first, |(_, stage)| stage.clone());
                stages.push((words.get(2).copied().unwrap_or_default().into(), stage));
            }
            ("ENV", [name, value]) if !name.contains('=') => {
                stage.variables.insert((*name).into(), stage.expand(value));
            }
            ("ENV" | "ARG", _) => {
                for (name, value) in words.iter().filter_map(|word| word.split_once('=')) {
                    stage.variables.insert(name.into(), stage.expand(value));
                }
            }
            ("CMD" | "ENTRYPOINT", _) => stage.command = words.join(" "),
            ("EXPOSE", _) => {
                let port = |word: &&str| stage.expand(word.trim_end_matches("/tcp")).parse().ok();
                stage.port = stage.port.or_else(|| words.iter().find_map(port));
            }
            _ => {}
        }
    }
    let is_target = |name: &str| target.is_none_or(|target| target.eq_ignore_ascii_case(name));
    stages.into_iter().rfind(|(name, _)| is_target(name)).map(|(_, stage)| stage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_is_the_first_that_the_last_stage_exposes() {
        for (text, port) in [
            ("\u{feff}FROM a\r\nexpose 53/udp \\\r\n 80/tcp 443\r\n", Some(80)),
            ("FROM a AS build\nEXPOSE 1\nFROM b\n# EXPOSE 2\n", None),
            ("FROM --platform=x a AS base\nEXPOSE 1\nFROM b\nEXPOSE 2\nFROM base", Some(1)),
            ("ARG P=81\nFROM a\nENV A=b PORT=\"$P\"\nEXPOSE ${PORT}/tcp", Some(81)),
            ("FROM a\nENV PORT 82\nEXPOSE $PORT", Some(82)),
            ("FROM a\nEXPOSE $NONE ${NONE:-83}", Some(83)),
            ("FROM a\nEXPOSE 84\nRUN python <<E\nfrom os import path\nE", Some(84)),
        ] {
            assert_eq!(stage(text, None).unwrap().port, port, "{text}");
        }
        assert!(stage("services: {}", None).is_none());
    }
}
