//! `RUN --mount=type=secret`, as Docker has it.

use forkspec_model::Result;

use super::Planner;
use crate::disk;
use crate::dockerfile::Instruction;
use crate::records::in_shell;

/// Gives the program after it the file `$2` as the variable `$1`, final line breaks and all.
const EXPORT: &str = r#"set -e; forkspec_value=$(cat "$2"; echo .); export "$1=${forkspec_value%.}"; shift 2; exec "$@""#;

struct Mount<'a>(Vec<&'a str>);

impl<'a> Mount<'a> {
    /// From a flag whose variables are already expanded.
    fn of_secret(flag: &'a str) -> Option<Self> {
        let mount = Self(flag.strip_prefix("--mount=")?.trim_matches('"').split(',').collect());
        (mount.value("type") == Some("secret")).then_some(mount)
    }

    fn value(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
    }

    fn target(&self) -> Option<&'a str> {
        ["target", "dst", "destination"].into_iter().find_map(|key| self.value(key))
    }

    fn id(&self) -> Option<&'a str> {
        let named = ["id", "source", "src"].into_iter().find_map(|key| self.value(key));
        named.or_else(|| self.target()?.rsplit('/').next())
    }

    fn is_required(&self) -> bool {
        self.0.contains(&"required") || self.value("required").is_some_and(|it| it != "false")
    }

    fn as_file(&self, id: &str) -> String {
        let target = self.target().map_or(format!("/run/secrets/{id}"), String::from);
        let mut fields = format!("type=secret,id={id},target={target}");
        for key in ["mode", "uid", "gid"] {
            fields.extend(self.value(key).map(|value| format!(",{key}={value}")));
        }
        if fields.contains(' ') {
            format!("--mount=\"{fields}\"")
        } else {
            format!("--mount={fields}")
        }
    }
}

impl Planner<'_> {
    /// Leaves only the mounts of secrets that are given. buildah lacks `env=`, so a shell does that.
    pub(super) fn secret_mounts(&mut self, run: &mut Instruction, shell: &[String]) -> Result<()> {
        for flag in std::mem::take(&mut run.flags) {
            let Some(mount) = Mount::of_secret(&flag) else {
                run.flags.push(flag);
                continue;
            };
            let Some(id) = mount.id() else {
                let problem = run.origin.problem("a secret's mount has no id");
                return Err(problem.help("write --mount=type=secret,id=NAME"));
            };
            if !self.lookups.secrets.contains(&id) {
                if mount.is_required() {
                    let problem = run.origin.problem(format!("the secret \"{id}\" is not given"));
                    return Err(problem.help(format!(
                        "add secrets: {{ \"{id}\": {{ env: \"VARIABLE\" }} }} to the image"
                    )));
                }
                continue;
            }
            self.plan.secrets.insert(id.to_owned());
            if mount.target().is_some() || mount.value("env").is_none() {
                run.flags.push(mount.as_file(id));
            }
            if let Some(name) = mount.value("env") {
                let file = format!("/run/secrets/.env-{}", run.flags.len());
                run.flags.push(format!("--mount=type=secret,id={id},target={file},mode=0444"));
                let argv = run.json().unwrap_or_else(|| in_shell(shell, run.arguments.clone()));
                let start = ["/bin/sh", "-c", EXPORT, "sh", name, &file].map(String::from);
                run.arguments = serde_json::Value::from([&start[..], &argv].concat()).to_string();
            }
        }
        Ok(())
    }
}

/// buildah would reuse the layer of a step that ran without its secret. A label before it says
/// which it has. As in Docker, their values don't count.
pub(super) fn cache_breaker(step: &Instruction) -> Option<String> {
    let mounts: Vec<_> =
        step.flags.iter().filter(|flag| Mount::of_secret(flag).is_some()).collect();
    (!mounts.is_empty()).then(|| format!("LABEL forkspec.secrets={}\n", disk::digest(mounts)))
}
