//! Turning one instruction into those that make buildah do what Docker would.

use forkspec_host::digest;
use forkspec_model::Result;

use super::mount::{self, Mount};
use super::{Inheritance, Planner, assignments};
use crate::dockerfile::Instruction;
use crate::dockerfile::words::{self, Variables};
use crate::image::in_shell;

/// Where a heredoc that starts with `#!` is while it runs.
const SCRIPT: &str = "/.forkspec-script";

impl Planner<'_> {
    /// Except for RUN, buildah looks a layer up by the instruction as written, so `ENV A=$B` would
    /// keep the first value that B ever had. A label before it puts the values into the lookup.
    pub(super) fn cache_breaker(
        &self,
        instruction: &Instruction,
        state: &Inheritance,
    ) -> Option<String> {
        if ["RUN", "CMD", "ENTRYPOINT", "HEALTHCHECK"].contains(&instruction.keyword) {
            return None;
        }
        let text = format!("{} {}", instruction.flags.join(" "), instruction.arguments);
        let is_used =
            |name: &str| text.contains(&format!("${name}")) || text.contains(&format!("${{{name}"));
        let mut used: Vec<_> =
            state.args.iter().chain(&self.globals).filter(|(name, _)| is_used(name)).collect();
        if used.iter().any(|(_, value)| value.contains('$')) {
            // We couldn't work that value out, so it may depend on any other.
            used.extend(self.given.iter().chain(&self.globals));
        }
        let values = used.iter().flat_map(|(name, value)| [name, value]);
        (!used.is_empty()).then(|| format!("LABEL forkspec.args={}\n", digest::of_list(values)))
    }

    pub(super) fn rewrite(
        &mut self,
        mut instruction: Instruction,
        state: &mut Inheritance,
    ) -> Result<Vec<Instruction>> {
        let variables: Variables =
            state.args.clone().into_iter().chain(state.env.clone()).collect();
        match instruction.keyword {
            "ARG" => {
                let in_scope = self.globals.clone().into_iter().chain(variables).collect();
                for (name, default) in assignments(&instruction, &in_scope, self.escape) {
                    let value =
                        self.given.get(&name).or(default.as_ref()).or(self.globals.get(&name));
                    state.args.extend(value.cloned().map(|value| (name, value)));
                }
            }
            "ENV" => {
                let assigned = assignments(&instruction, &variables, self.escape).into_iter();
                state.env.extend(assigned.filter_map(|(name, value)| Some((name, value?))));
            }
            "SHELL" => state.shell = instruction.json().unwrap_or_default(),
            // buildah would run these under /bin/sh, whatever SHELL says.
            "CMD" | "ENTRYPOINT" if !state.shell.is_empty() && instruction.json().is_none() => {
                let argv = in_shell(&state.shell, instruction.arguments);
                instruction.arguments = serde_json::Value::from(argv).to_string();
            }
            "ONBUILD" => state.has_triggers = true,
            "COPY" | "ADD" => return self.copy(instruction, &variables),
            "RUN" => {
                self.mounts(&mut instruction, &variables)?;
                self.inline_heredocs(&mut instruction, &state.shell);
                self.secret_mounts(&mut instruction, &state.shell)?;
            }
            _ => {}
        }
        Ok(vec![instruction])
    }

    fn copy(&mut self, mut copy: Instruction, variables: &Variables) -> Result<Vec<Instruction>> {
        // `--link` only changes how layers are cached, and buildah doesn't support it.
        copy.flags.retain(|flag| flag != "--link" && !flag.starts_with("--link="));
        if let Some(flag) = copy.flags.iter_mut().find(|flag| flag.starts_with("--from=")) {
            let from = words::expand(&flag["--from=".len()..], variables, self.escape);
            let from = from.map_err(|why| copy.origin.problem(why))?;
            *flag = format!("--from={}", self.source_of(&from, &copy.origin)?);
            return Ok(vec![copy]);
        }
        let split =
            || words::split(&copy.arguments, self.escape).into_iter().map(String::from).collect();
        let mut sources = copy.json().unwrap_or_else(split);
        sources.retain(|word| copy.heredocs.iter().all(|heredoc| heredoc.marker != *word));
        let destination = sources.pop().filter(|_| sources.len() + copy.heredocs.len() > 0);
        let Some(destination) = destination else {
            return Err(copy
                .origin
                .problem(format!("{} needs a source and a destination", copy.keyword)));
        };

        let mut has_files = false;
        for source in &sources {
            has_files |= source.contains("://") || self.note_source(source, variables)?;
        }
        let from_heredocs = self.heredocs_as_files(&copy, &destination, variables)?;
        if !std::mem::take(&mut copy.heredocs).is_empty() {
            copy.arguments = format!("{} {destination}", sources.join(" "));
        }
        Ok(has_files.then_some(copy).into_iter().chain(from_heredocs).collect())
    }

    /// False for a wildcard that matches nothing: Docker then copies nothing, where buildah fails.
    fn note_source(&mut self, source: &str, variables: &Variables) -> Result<bool> {
        // A `$` that is left comes from a value that we couldn't work out.
        let known =
            words::expand(source, variables, self.escape).ok().filter(|path| !path.contains('$'));
        let path = known.unwrap_or_else(|| ".".into());
        let is_quoted = source.contains([self.escape, '\'', '"']);
        // A name such as `[id]` may be meant as it stands.
        let may_be_empty = !is_quoted && (path.contains(['*', '?']) || is_optional(&path));
        let has_files = !may_be_empty || (self.lookups.has_match)(&path)?;
        self.plan.sources.push(path);
        self.plan.sources.extend(is_quoted.then(|| source.to_owned()));
        Ok(has_files)
    }

    /// buildah strips the quotes from a copied heredoc, so we write the file for it.
    fn heredocs_as_files(
        &mut self,
        copy: &Instruction,
        destination: &str,
        variables: &Variables,
    ) -> Result<Option<Instruction>> {
        let mut arguments = String::new();
        for heredoc in &copy.heredocs {
            let content = heredoc.content(variables).map_err(|why| copy.origin.problem(why))?;
            let name = heredoc.name.rsplit('/').next().unwrap_or_default();
            let path = format!("{}/{name}", digest::of_list([&content]));
            arguments += &format!("{path} ");
            self.plan.heredocs.insert(path, (content, 0o644));
        }
        let ownership = copy.flags.iter().filter(|flag| flag.starts_with("--ch")).cloned();
        Ok((!copy.heredocs.is_empty()).then(|| Instruction {
            origin: copy.origin.clone(),
            keyword: "COPY",
            flags: ownership.chain(["--from=heredocs".into()]).collect(),
            arguments: arguments + destination,
            heredocs: Vec::new(),
        }))
    }

    fn mounts(&mut self, run: &mut Instruction, variables: &Variables) -> Result<()> {
        for flag in &mut run.flags {
            let Some(mount) = flag.strip_prefix("--mount=") else { continue };
            let mount = words::expand(mount, variables, self.escape)
                .map_err(|why| run.origin.problem(why))?;
            let mount = Mount(mount.split(',').collect());
            let mut fields: Vec<_> = mount.0.iter().copied().map(String::from).collect();
            if let Some(from) = mount.value(&["from"]) {
                fields.retain(|field| !field.starts_with("from="));
                fields.push(format!("from={}", self.source_of(from, &run.origin)?));
            } else if mount.value(&["type"]).is_none_or(|kind| kind == "bind") {
                self.plan.sources.push(mount.value(&["source", "src"]).unwrap_or(".").to_owned());
            }
            // buildah's cache notices a change in what is mounted only with the type spelt out.
            if mount.value(&["type"]).is_none() {
                fields.insert(0, "type=bind".into());
            }
            *flag = mount::flag(&fields.join(","));
        }
        Ok(())
    }

    /// buildah's cache overlooks a heredoc's body, and it can't run one with `#!` in a chroot. So it
    /// gets the command that the heredoc stands for.
    fn inline_heredocs(&mut self, run: &mut Instruction, shell: &[String]) {
        let argv = match &std::mem::take(&mut run.heredocs)[..] {
            [] => return,
            [only] if only.marker == run.arguments && only.body.starts_with("#!") => {
                let path = format!("{}/script", digest::of_list(["script", &only.body]));
                run.flags
                    .push(format!("--mount=type=bind,from=heredocs,source={path},target={SCRIPT}"));
                self.plan.heredocs.insert(path, (only.body.clone(), 0o755));
                in_shell(shell, SCRIPT.into())
            }
            [only] if only.marker == run.arguments => in_shell(shell, only.body.clone()),
            heredocs => {
                let bodies: String =
                    heredocs.iter().map(|h| format!("{}{}\n", h.body, h.name)).collect();
                in_shell(shell, format!("{}\n{bodies}", run.arguments))
            }
        };
        run.arguments = serde_json::Value::from(argv).to_string();
    }
}

/// The idiom `yarn.loc[k]`, for a file that may not be there.
fn is_optional(path: &str) -> bool {
    path.split('[').skip(1).any(|rest| rest.chars().nth(1) == Some(']'))
}
