//! `RUN --mount=type=secret`, as Docker has it.

use forkspec_model::Result;

use super::Planner;
use super::mount::{self, Mount};
use crate::dockerfile::Instruction;
use crate::image::in_shell;

/// Gives the program after it the file `$2` as the variable `$1`, final line breaks and all.
const EXPORT: &str = r#"set -e; forkspec_value=$(cat "$2"; echo .); export "$1=${forkspec_value%.}"; shift 2; exec "$@""#;

impl Planner<'_> {
    /// Leaves only the mounts of secrets that are given. buildah lacks `env=`, so a shell does that.
    pub(super) fn secret_mounts(&mut self, run: &mut Instruction, shell: &[String]) -> Result<()> {
        for flag in std::mem::take(&mut run.flags) {
            let Some(mount) = Mount::of_secret(&flag) else {
                run.flags.push(flag);
                continue;
            };
            let target = mount.value(&["target", "dst", "destination"]);
            let named = mount.value(&["id", "source", "src"]);
            let Some(id) = named.or_else(|| target?.rsplit('/').next()) else {
                let problem = run.origin.problem("a secret's mount has no id");
                return Err(problem.help("write --mount=type=secret,id=NAME"));
            };
            if !self.lookups.secrets.contains(&id) {
                let required = mount.value(&["required"]);
                if mount.0.contains(&"required") || required.is_some_and(|it| it != "false") {
                    let problem = run.origin.problem(format!("the secret \"{id}\" is not given"));
                    return Err(problem.help(format!(
                        "add secrets: {{ \"{id}\": {{ env: \"VARIABLE\" }} }} to the image"
                    )));
                }
                continue;
            }
            self.plan.secrets.insert(id.to_owned());
            let variable = mount.value(&["env"]);
            if target.is_some() || variable.is_none() {
                let target = target.map_or(format!("/run/secrets/{id}"), String::from);
                let mut fields = format!("type=secret,id={id},target={target}");
                for key in ["mode", "uid", "gid"] {
                    fields.extend(mount.value(&[key]).map(|value| format!(",{key}={value}")));
                }
                run.flags.push(mount::flag(&fields));
            }
            if let Some(name) = variable {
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
