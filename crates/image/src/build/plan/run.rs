//! What a RUN mounts, and the flags of it that can't be honoured.

use std::collections::HashMap;

use forkspec_model::Result;

use super::Planner;
use crate::build::step_network::HOST_MARK;
use crate::dockerfile::words::{self, Variables};
use crate::dockerfile::{Instruction, SourceLine};

/// Its fields by name, with `source` for `src` and `target` for `dst` and `destination`.
type Mount = HashMap<String, String>;

impl Planner<'_> {
    pub(super) fn run(
        &mut self,
        run: &Instruction,
        variables: &Variables,
    ) -> Result<Option<Vec<Instruction>>> {
        let origin = &run.origin;
        let mut flags = Vec::new();
        for written in &run.flags {
            let flag = words::unquote_flag(written, self.escape);
            let kept = match flag.split_once('=').unwrap_or((&flag, "")) {
                ("--mount", fields) => {
                    self.mount(written, &self.fields(fields, variables, origin)?, origin)?
                }
                ("--network", "host") => {
                    Some(format!("{written} --mount=type=tmpfs,target={HOST_MARK}"))
                }
                // It is the default, and the toolbox's BuildKit is built without the flag.
                ("--security", "sandbox") => None,
                ("--security" | "--device", _) => {
                    return Err(origin
                        .problem(format!("RUN {flag} is not supported"))
                        .help("build that image with Docker, and name it as the service's image"));
                }
                _ => Some(written.clone()),
            };
            flags.extend(kept);
        }
        let mut edited = run.clone();
        edited.flags = flags;
        Ok((edited != *run).then(|| vec![edited]))
    }

    fn fields(&self, text: &str, variables: &Variables, origin: &SourceLine) -> Result<Mount> {
        let mut is_quoted = false;
        let ends_field = |c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        };
        let field = |field: &str| {
            let field =
                field.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(field);
            let (name, value) = field.split_once('=').unwrap_or((field, "true"));
            let name = match name.to_lowercase().as_str() {
                "from" => return Ok(("from".into(), value.into())),
                "src" => "source".into(),
                "dst" | "destination" => "target".into(),
                name => name.to_owned(),
            };
            Ok((name, self.expand(value, variables, origin)?))
        };
        text.split(ends_field).map(field).collect()
    }

    /// Gives the flag for BuildKit. That names no secret which isn't given, or the step's layer
    /// would be reused once it is.
    fn mount(&mut self, flag: &str, mount: &Mount, origin: &SourceLine) -> Result<Option<String>> {
        let field = |name: &str| mount.get(name).map(String::as_str).filter(|it| !it.is_empty());
        let is_required = field("required").is_some_and(|it| it.starts_with(['t', 'T', '1']));
        let source = || field("source").unwrap_or(".").to_owned();
        match field("type").unwrap_or("bind").to_lowercase().as_str() {
            "bind" => self.read(field("from"), source(), origin)?,
            "cache" if field("from").is_some() => self.read(field("from"), source(), origin)?,
            "ssh" if is_required => {
                return Err(origin
                    .problem("RUN --mount=type=ssh is not supported")
                    .help("give the key as a secret, with --mount=type=secret"));
            }
            "secret" => {
                let named = field("source").or(field("id"));
                let Some(id) = named.or_else(|| field("target")?.rsplit('/').next()) else {
                    let problem = origin.problem("a secret's mount has no id");
                    return Err(problem.help("write --mount=type=secret,id=NAME"));
                };
                if self.build.secrets.contains_key(id) {
                    self.plan.secrets.insert(id.into());
                } else if is_required {
                    let problem = origin.problem(format!("the secret \"{id}\" is not given"));
                    return Err(problem.help(format!(
                        "add secrets: {{ \"{id}\": {{ env: \"VARIABLE\" }} }} to the image"
                    )));
                } else {
                    // The variable is still set, to nothing.
                    let empty = |name| format!("--mount=type=secret,id=:none,env={name}");
                    return Ok(field("env").map(empty));
                }
            }
            _ => {}
        }
        Ok(Some(flag.into()))
    }
}
