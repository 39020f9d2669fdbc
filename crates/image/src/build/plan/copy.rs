//! What a COPY or an ADD reads.

use std::sync::LazyLock;

use forkspec_model::Result;
use regex::Regex;
use serde_json::json;

use super::Planner;
use crate::dockerfile::Instruction;
use crate::dockerfile::words::{self, Variables};

static REMOTE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^(https?|git)://").expect("it is valid"));
static OVER_SSH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(ssh://|[\w-]+@[\w.-]+:)").expect("it is valid"));
/// A repository with a commit.
static PINNED: LazyLock<Regex> = LazyLock::new(|| {
    let pinned = r"(^git://.*|\.git)(#[0-9a-f]{40}(:|$)|\?(.*&)?(checksum|commit)=)";
    Regex::new(pinned).expect("it is valid")
});

impl Planner<'_> {
    pub(super) fn copy(
        &mut self,
        copy: &Instruction,
        variables: &Variables,
    ) -> Result<Option<Vec<Instruction>>> {
        let Instruction { origin, keyword, .. } = copy;
        let mut sources = copy.paths();
        let Some(destination) = sources.pop().filter(|_| !sources.is_empty()) else {
            return Err(origin.problem(format!("{keyword} needs a source and a destination")));
        };
        sources.retain(|word| copy.heredocs.iter().all(|heredoc| heredoc.marker != *word));
        let from = copy.flag("from", self.escape);
        let parents = copy.flag("parents", self.escape).filter(|_| *keyword == "COPY");
        let keeps_parents = parents.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case("false"));
        let mut plain = copy.clone();
        plain.flags.retain(|flag| !flag.starts_with("--parents"));

        if sources.is_empty() && from.is_some() {
            self.read(from.as_deref(), ".".into(), origin)?;
        }
        let mut parts = Vec::new();
        for source in &sources {
            let source = self.expand(source, variables, origin)?;
            if OVER_SSH.is_match(&source) {
                return Err(origin
                    .problem(format!("{keyword} of a Git repository over SSH is not supported"))
                    .help("give its https:// address, and a token as the secret GIT_AUTH_TOKEN"));
            }
            if REMOTE.is_match(&source) {
                let is_pinned =
                    copy.flag("checksum", self.escape).is_some() || PINNED.is_match(&source);
                self.plan.has_unpinned_source |= !is_pinned;
                // BuildKit logs in with these.
                let is_login =
                    |id: &&String| id.starts_with("GIT_AUTH_") || id.starts_with("HTTP_AUTH_");
                self.plan.secrets.extend(self.build.secrets.keys().filter(is_login).cloned());
                continue;
            }
            if keeps_parents {
                parts.push(self.with_parents(&plain, &source, &destination)?);
            }
            self.read(from.as_deref(), source, origin)?;
        }
        if keeps_parents && !sources.is_empty() && !copy.heredocs.is_empty() {
            return Err(origin
                .problem("COPY --parents of both files and heredocs is not supported")
                .help("copy the heredocs in an instruction of their own"));
        }
        Ok(parents.map(|_| if parts.is_empty() { vec![plain] } else { parts }))
    }

    /// The toolbox's BuildKit is built without `--parents`, which it defines as a copy of the top
    /// folder that includes only the source. This one excludes all but the source.
    fn with_parents(
        &mut self,
        copy: &Instruction,
        source: &str,
        destination: &str,
    ) -> Result<Instruction> {
        let origin = &copy.origin;
        let (top, pattern) = source.split_once("/./").unwrap_or(("", source));
        let pattern = forkspec_context::clean(&format!("/{pattern}"));
        // BuildKit reads a flag byte by byte.
        if !pattern.is_ascii() {
            return Err(origin
                .problem(format!("COPY --parents of \"{pattern}\" is not supported"))
                .help("write ? in place of each character that is not ASCII"));
        }
        // Without wildcards it must be there, which patterns alone don't ask.
        let is_required = pattern != "." && !source.contains(['*', '?', '[']);
        let from = copy.flag("from", self.escape).filter(|from| !from.is_empty());
        if let Some(from) = from.as_ref().filter(|_| is_required) {
            let mut check = copy.clone();
            check.flags = vec![format!("--from={from}"), "--exclude=**".into()];
            let own = format!("/{}", self.plan.checks.len());
            check.arguments = json!([words::quote(source, self.escape), own]).to_string();
            self.plan.checks.push(check);
        } else if is_required && !(self.lookups.has_match)(source)? {
            return Err(origin
                .problem(format!("\"{source}\" is not in the build context"))
                .help("sources are relative to `context`; check .dockerignore and `exclude` too"));
        }
        let mut part = copy.clone();
        for flag in copy.flags.iter().map(|flag| words::unquote_flag(flag, self.escape)) {
            let Some(excluded) = flag.strip_prefix("--exclude=") else { continue };
            if excluded.starts_with('!') {
                return Err(origin
                    .problem(format!("COPY --parents with {flag} is not supported"))
                    .help("copy what is not to be excluded in an instruction of its own"));
            }
            // BuildKit doesn't note that a pattern matches a folder which an earlier one excludes.
            let inside = format!("{}/**", excluded.trim_end_matches('/'));
            part.flags.push(format!("--exclude={}", words::quote(&inside, self.escape)));
        }
        if pattern != "." {
            let only = format!("--exclude=!{}", words::quote(&pattern, self.escape));
            part.flags.splice(0..0, ["--exclude=**".into(), only]);
        }
        let top = words::quote(&format!("{top}/"), self.escape);
        part.arguments = json!([top, destination]).to_string();
        Ok(part)
    }
}
