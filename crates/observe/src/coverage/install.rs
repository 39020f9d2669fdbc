//! What a service that opts in gets before it starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use forkspec_context::Project;
use forkspec_model::environment::{Adapter, Service};
use forkspec_sandbox::FilePlan;

use super::cache::Cache;
use super::listing::is_library;
use super::log::LOG;

pub const REPORTS: &str = "/spectest/coverage";
pub(super) const CLOCK: &str = "/.forkspec/coverage/clock";
const NODE_HOOK: &str = "/.forkspec/coverage/node.cjs";
const PYTHON_HOOK: &str = "/.forkspec/coverage/python";

/// A server and a page may load the same file, so either adapter watches both.
pub fn watches_scripts(service: &Service) -> bool {
    service.coverage.iter().any(|adapter| matches!(adapter, Adapter::Node | Adapter::Browser))
}

pub fn watches_python(service: &Service) -> bool {
    service.coverage.contains(&Adapter::Python)
}

/// The project's files that an image has among Python's libraries.
pub fn installed(
    service: &Service,
    image: &Path,
    cache: &Cache,
    project: &Project,
) -> Vec<PathBuf> {
    if !watches_python(service) {
        return Vec::new();
    }
    let listing = cache.image(image, project);
    listing.copies.keys().filter(|path| is_library(path)).cloned().collect()
}

/// Gives the hooks' files, and names them in `env`.
pub fn hooks(
    service: &Service,
    installed: &[PathBuf],
    env: &mut BTreeMap<String, String>,
) -> Vec<FilePlan> {
    let mut files = Vec::new();
    let mut add = |path: &str, content: &str, mode| {
        files.push(FilePlan { path: path.into(), content: content.into(), mode, owned: false });
    };
    if watches_scripts(service) {
        add(NODE_HOOK, include_str!("hooks/node.cjs"), 0o644);
    }
    if watches_python(service) {
        let installed: Vec<_> = installed.iter().map(|path| path.to_string_lossy()).collect();
        add(
            &format!("{PYTHON_HOOK}/sitecustomize.py"),
            include_str!("hooks/sitecustomize.py"),
            0o644,
        );
        add(&format!("{PYTHON_HOOK}/installed"), &installed.join("\0"), 0o644);
        add(CLOCK, "\0\0", 0o666);
    }
    if watches_scripts(service) || watches_python(service) {
        add(LOG, "", 0o666);
    }
    name_hooks(service, env);
    files
}

/// Puts each hook first in its variable, unless it is there.
pub fn name_hooks(service: &Service, env: &mut BTreeMap<String, String>) {
    let mut prepend = |name: &str, first: &str, separator: char| {
        let own = env.entry(name.into()).or_default();
        if own.is_empty() {
            *own = first.into();
        } else if own.split(separator).next() != Some(first) {
            *own = format!("{first}{separator}{own}");
        }
    };
    if watches_scripts(service) {
        prepend("NODE_OPTIONS", &format!("--require={NODE_HOOK}"), ' ');
    }
    if watches_python(service) {
        prepend("PYTHONPATH", PYTHON_HOOK, ':');
    }
}
