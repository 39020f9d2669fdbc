//! What a service that opts in gets before it starts.

use std::collections::{BTreeMap, BTreeSet};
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
const JVM_HOOK: &str = "/.forkspec/coverage/jvm.jar";
const JVM_PACKAGES: &str = "/.forkspec/coverage/jvm-packages";
pub(super) const JVM_AGENT: &[u8] = include_bytes!("hooks/jvm/agent.jar");

/// What the hooks need to know of an image.
#[derive(Default)]
pub struct Installed {
    /// The project's files that it has among Python's libraries.
    python: Vec<PathBuf>,
    /// The packages of the project's classes, if its JVM takes an agent.
    jvm: Option<BTreeSet<String>>,
}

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

/// Whether its hooks need an [`Installed`].
pub fn looks_at_image(service: &Service) -> bool {
    watches_python(service) || service.coverage.contains(&Adapter::Jvm)
}

pub fn installed(service: &Service, image: &Path, cache: &Cache, project: &Project) -> Installed {
    if !looks_at_image(service) {
        return Installed::default();
    }
    let listing = cache.image(image, project);
    Installed {
        python: listing.copies.keys().filter(|path| is_library(path)).cloned().collect(),
        jvm: listing.takes_agents().then(|| cache.jvm_sources(project).packages()),
    }
}

/// Gives the hooks' files, and names them in `env`.
pub fn hooks(
    service: &Service,
    installed: &Installed,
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
        let installed: Vec<_> =
            installed.python.iter().map(|path| path.to_string_lossy()).collect();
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
    if let Some(packages) =
        installed.jvm.as_ref().filter(|_| service.coverage.contains(&Adapter::Jvm))
    {
        add(JVM_PACKAGES, &String::from_iter(packages.iter().map(|it| format!("/{it}\n"))), 0o644);
        files.push(FilePlan {
            path: JVM_HOOK.into(),
            content: JVM_AGENT.into(),
            mode: 0o644,
            owned: false,
        });
        prepend(env, "JAVA_TOOL_OPTIONS", &format!("-javaagent:{JVM_HOOK}"), ' ');
    }
    name_hooks(service, env);
    files
}

/// Puts each hook in its variable, unless it is there.
pub fn name_hooks(service: &Service, env: &mut BTreeMap<String, String>) {
    if watches_scripts(service) {
        prepend(env, "NODE_OPTIONS", &format!("--require={NODE_HOOK}"), ' ');
    }
    if watches_python(service) {
        prepend(env, "PYTHONPATH", PYTHON_HOOK, ':');
    }
    if watches_ruby(service) {
        prepend(env, "RUBYOPT", &format!("-r{RUBY_HOOK}"), ' ');
    }
    if service.coverage.contains(&Adapter::Go) {
        env.insert("GOCOVERDIR".into(), REPORTS.into());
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

fn prepend(env: &mut BTreeMap<String, String>, name: &str, first: &str, separator: char) {
    let own = env.entry(name.into()).or_default();
    if own.is_empty() {
        *own = first.into();
    } else if own.split(separator).next() != Some(first) {
        *own = format!("{first}{separator}{own}");
    }
}
