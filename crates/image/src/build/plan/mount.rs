//! The `--mount` flag of a RUN.

use forkspec_host::digest;

use crate::dockerfile::Instruction;

/// Its fields, such as `type=bind`.
pub struct Mount<'a>(pub Vec<&'a str>);

impl<'a> Mount<'a> {
    /// From a flag whose variables are already expanded.
    pub fn of_secret(flag: &'a str) -> Option<Self> {
        let mount = Self(flag.strip_prefix("--mount=")?.trim_matches('"').split(',').collect());
        (mount.value(&["type"]) == Some("secret")).then_some(mount)
    }

    /// Of the first of these synonyms that it has.
    pub fn value(&self, keys: &[&str]) -> Option<&'a str> {
        let of = |key| self.0.iter().find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
        keys.iter().copied().find_map(of)
    }
}

pub fn flag(fields: &str) -> String {
    let quote = if fields.contains(' ') { "\"" } else { "" };
    format!("--mount={quote}{fields}{quote}")
}

/// buildah would reuse the layer of a step that ran without its secret. A label before it says
/// which it has. As in Docker, their values don't count.
pub fn cache_breaker(step: &Instruction) -> Option<String> {
    let mounts: Vec<_> =
        step.flags.iter().filter(|flag| Mount::of_secret(flag).is_some()).collect();
    (!mounts.is_empty()).then(|| format!("LABEL forkspec.secrets={}\n", digest::of_list(mounts)))
}
