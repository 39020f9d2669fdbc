//! Machines that differ from a developer's, each made in namespaces of the test's own.

mod archive;
mod mounts;
#[path = "../project/mod.rs"]
mod project;

use std::process::Command;

use forkspec_host::Home;

use crate::project::{Project, Run};

/// Runs a script in the project's folder, in mount and network namespaces of its own, and with a
/// cache of its own. `$FORKSPEC` is the command, and `$USUAL` the usual cache.
fn on_own_host(project: &Project, script: &str) -> Run {
    let mut host = Command::new("unshare");
    host.args(["--mount", "--net", "sh", "-ec", &format!("ip link set lo up\n{script}")]);
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    host.env("FORKSPEC", env!("CARGO_BIN_EXE_forkspec")).env("USUAL", Home::location());
    host.env("FORKSPEC_HOME", home.path()).env_remove("CI").current_dir(project.path());
    host.output().unwrap().into()
}
