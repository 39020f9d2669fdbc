//! The socket under every runner, and what the command is given.

use std::os::unix::fs::{PermissionsExt, chown};

use crate::list;
use crate::project::Run;

const NOBODY: u32 = 65534;

#[test]
fn a_client_runs_as_the_caller_and_forks_snapshots_calls_and_releases() {
    let project = list().file("client.py", include_str!("client.py"));
    std::fs::set_permissions(project.path(), PermissionsExt::from_mode(0o755)).unwrap();
    chown(project.path(), Some(NOBODY), Some(NOBODY)).unwrap();
    let (id, python) = (NOBODY.to_string(), "/usr/bin/python3");
    let mut command = project.command(&["run", "--", python, "client.py", &id]);
    Run::from(command.env("SUDO_UID", &id).env("SUDO_GID", &id).output().unwrap()).exits(42);
    assert_eq!(std::fs::read_dir("/run/forkspec").unwrap().count(), 0);
}
