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
const RUBY_HOOK: &str = "/.forkspec/coverage/ruby.rb";
const PHP_HOOK: &str = "/.forkspec/coverage/php";

/// A server and a page may load the same file, so either adapter watches both.
pub fn watches_scripts(service: &Service) -> bool {
    service.coverage.iter().any(|adapter| matches!(adapter, Adapter::Node | Adapter::Browser))
}

pub fn watches_python(service: &Service) -> bool {
    service.coverage.contains(&Adapter::Python)
}

pub fn watches_ruby(service: &Service) -> bool {
    service.coverage.contains(&Adapter::Ruby)
}

pub fn watches_php(service: &Service) -> bool {
    service.coverage.contains(&Adapter::Php)
}

/// Whether any of its adapters has a hook, which writes to the log.
pub fn has_log(service: &Service) -> bool {
    service.coverage.iter().any(|adapter| !matches!(adapter, Adapter::Reports { .. }))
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
    if watches_ruby(service) {
        add(RUBY_HOOK, include_str!("hooks/ruby.rb"), 0o644);
    }
    if watches_php(service) {
        add(&format!("{PHP_HOOK}/prepend.php"), include_str!("hooks/prepend.php"), 0o644);
        add(&format!("{PHP_HOOK}/forkspec.ini"), include_str!("hooks/php.ini"), 0o644);
    }
    if has_log(service) {
        add(LOG, "", 0o666);
    }
    name_hooks(service, env);
    files
}

/// Puts each hook in its variable, unless it is there.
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
    if watches_ruby(service) {
        prepend("RUBYOPT", &format!("-r{RUBY_HOOK}"), ' ');
    }
    if watches_php(service) {
        // The last folder wins. An empty name stands for PHP's own, but an empty list for none.
        let folders = env.get("PHP_INI_SCAN_DIR").map_or(format!(":{PHP_HOOK}"), |own| match own {
            _ if own.is_empty() => PHP_HOOK.into(),
            _ if own.ends_with(PHP_HOOK) => own.clone(),
            _ => format!("{own}:{PHP_HOOK}"),
        });
        env.insert("PHP_INI_SCAN_DIR".into(), folders);
    }
}
