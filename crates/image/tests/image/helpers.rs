//! Docker's credential helpers, for a caller who got root through `sudo`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use serde_json::json;

use crate::fixture::*;

#[test]
fn a_helper_is_found_in_the_caller_s_settings_and_runs_as_the_caller() {
    if is_child() {
        Fixture::new().pull(&env::var("IMAGE").unwrap()).unwrap_err();
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let root = folder.path().display();
    write(&path("passwd"), format!("root:x:0:0::{root}/root:\nada:x:4001:4002::{root}/ada:\n"));
    write(&path("group"), "root:x:0:\nada:x:4002:\nkeys:x:4003:ada\nothers:x:4004:bob\n");
    let script = format!("#!/bin/sh\necho $(id -u) $(id -G) $USER $HOME > {root}/seen\n");
    write(&path("script"), script);
    // By another process: a file that this one had open for writing may be too busy to run.
    stdout(Command::new("install").args([path("script"), path("docker-credential-test")]));
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let (url, _) = serve(|_| None);

    // HOME and USER as forkspec finds them, whose settings name the helper, and the helper's HOME.
    for (home, user, settings, expected) in [
        ("root", "root", "ada", "ada"),
        ("root", "root", "root", "ada"),
        ("elsewhere", "ada", "elsewhere", "elsewhere"),
    ] {
        let config = path(settings).join(".docker/config.json");
        write(&config, json!({ "credsStore": "test" }).to_string());
        let test =
            child("helpers::a_helper_is_found_in_the_caller_s_settings_and_runs_as_the_caller");
        let users = r#"for file in passwd group; do mount --bind "$0/$file" /etc/$file; done"#;
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-ec", &format!("{users}; exec \"$@\"")]).arg(folder.path());
        command.arg(test.get_program()).args(test.get_args());
        command.envs(test.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.envs([("SUDO_UID", "4001"), ("SUDO_GID", "4002"), ("USER", user)]);
        command.env("HOME", path(home)).env_remove("DOCKER_CONFIG");
        command.env("PATH", format!("{root}:{}", env::var("PATH").unwrap()));
        assert_passes(command.env("IMAGE", format!("{}/app:1", url.trim_start_matches("http://"))));

        let seen = fs::read_to_string(path("seen")).unwrap();
        assert_eq!(seen, format!("4001 4002 4003 ada {root}/{expected}\n"));
        [config, path("seen")].iter().for_each(|file| fs::remove_file(file).unwrap());
    }
}
