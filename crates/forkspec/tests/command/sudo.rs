//! A caller who isn't root, with stand-ins for `sudo`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use crate::background::{Background, HOLD, wait_for};
use crate::interrupts::held_in_a_test;
use crate::project::{Project, Run};
use crate::stack::{bare, stack};

const NOBODY: u32 = 65534;
const REFUSES: &str = "echo 'sudo: a password is required' >&2; exit 1";
/// Leaves its arguments for [`Caller::grant`], and exits with the code that it is given.
const ASKS: &str = r#"PATH=/usr/bin:/bin; cd "${0%/*}"
    printf '%s\n' "$@" > partial; mv partial arguments
    until [ -s code ]; do [ -e arguments ] || exit 1; sleep 0.02; done; exit "$(cat code)""#;

struct Caller {
    project: Project,
    /// All of the caller's PATH.
    programs: Project,
}

impl Caller {
    fn new(project: Project, sudo: Option<&str>) -> Self {
        let caller = Self { project, programs: Project::empty() };
        for folder in [caller.project.path(), caller.programs.path()] {
            fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
            chown(folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // The build's own folder may be closed to other users.
        caller.install(env!("CARGO_BIN_EXE_forkspec").as_ref(), "forkspec");
        if let Some(script) = sudo {
            caller.programs.write("script", &format!("#!/bin/sh\n{script}\n"));
            caller.install(&caller.file("script"), "sudo");
        }
        caller
    }

    /// By another process: a file that this one had open for writing may be too busy to run.
    fn install(&self, from: &Path, name: &str) {
        assert!(Command::new("install").arg(from).arg(self.file(name)).status().unwrap().success());
    }

    fn file(&self, name: &str) -> PathBuf {
        self.programs.path().join(name)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(self.file("forkspec"));
        command.args(args).current_dir(self.project.path()).uid(NOBODY).gid(NOBODY);
        let system = ":/usr/sbin:/usr/bin:/sbin:/bin";
        let system = if self.file("sudo").exists() { system } else { "" };
        command.env("PATH", format!("{}{system}", self.programs.path().display()));
        command.env_remove("CI").stdin(Stdio::null());
        command
    }

    /// Runs what `sudo` was asked to run, as root and with no variables.
    fn grant(&self, asking: &mut Background) -> Background {
        let arguments = wait_for("sudo to be called", || {
            asking.assert_running();
            fs::read_to_string(self.file("arguments")).ok()
        });
        assert!(arguments.starts_with("--non-interactive\n"), "{arguments}");
        let mut words = arguments.lines().skip_while(|&word| word != "--").skip(1);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().current_dir(self.project.path()).stdin(Stdio::null());
        Background::start(command)
    }

    /// Gives root's run, and the caller's exit code.
    fn finish(&self, root: Background, asking: Background) -> (Run, Option<i32>) {
        let run = root.finish();
        self.programs.write("code", &run.code.unwrap().to_string());
        (run, asking.finish().code)
    }
}

#[test]
fn no_way_to_get_root() {
    let refusal = |sudo| {
        let caller = Caller::new(bare("env.test('never runs', () => {});"), sudo);
        let run = Run::from(caller.command(&["test", "--json", "run.json"]).output().unwrap());
        let record = fs::read_to_string(caller.project.path().join("run.json")).unwrap();
        assert!(record.contains("needs root"), "{record}");
        let doctor = Run::from(caller.command(&["doctor", "--json"]).output().unwrap()).exits(2);
        let checks = &serde_json::from_str::<serde_json::Value>(&doctor.stdout).unwrap()["checks"];
        assert_eq!((&checks[0]["name"], &checks[0]["ok"]), (&"root".into(), &false.into()));
        run.refusal()
    };
    insta::assert_snapshot!([None, Some(REFUSES)].map(refusal).join("\n"));
}

#[test]
fn a_timeline_needs_no_root_no_network_and_no_cache() {
    let record = bare("env.test('passes', () => {});").test(&["--shard", "1/1"]).passes(1).record;
    let caller = Caller::new(Project::empty().file("shard.json", &record.to_string()), None);
    let home = caller.project.path().join("cache");
    for (args, file) in [
        (&["report", "shard.json"][..], "shard.html"),
        (&["merge", "shard.json", "--html", "merged.html"], "merged.html"),
    ] {
        let mut command = Command::new("unshare");
        command.args(["--net", &format!("--setuid={NOBODY}"), &format!("--setgid={NOBODY}")]);
        command.args(["env", "-i", &format!("PATH={}", caller.programs.path().display())]);
        command.arg(format!("FORKSPEC_HOME={}", home.display())).arg(caller.file("forkspec"));
        Run::from(command.args(args).current_dir(caller.project.path()).output().unwrap()).exits(0);

        let file = caller.project.path().join(file);
        assert_eq!(file.metadata().unwrap().uid(), NOBODY);
        let page = fs::read_to_string(file).unwrap();
        for part in ["This timeline could not be read", ".xterm-screen", "preact ", "rrweb/replay "]
        {
            assert!(page.contains(part), "{part}");
        }
        assert!(!page.contains("esbuild") && !home.exists());
    }
}

#[test]
fn root_gets_the_variables_in_secret_and_the_caller_gets_the_results() {
    let project = stack(&format!(
        "export const env = defineEnvironment({{ name: 'sudo', services: {{ app: idle }} }});
        env.test('sees it', async (ctx) => {{
          await ctx.exec('app', {HOLD});
          expectRaw('the token', process.env.TOKEN).toBe('top\\nsecret');
        }});
        env.test('fails', () => {{ console.log('a log'); assert.fail(); }});"
    ));
    let caller = Caller::new(project, Some(ASKS));
    let mut command = caller.command(&["test", "--env", "TOKEN", "--junit", "out/junit.xml"]);
    command.env("TOKEN", "top\nsecret");
    let mut asking = Background::start(command);
    let mut root = caller.grant(&mut asking);
    let held = root.held(1);
    for process in asking.processes().iter().chain(&root.processes()) {
        let arguments = String::from_utf8_lossy(&process.read("cmdline")).into_owned();
        assert!(!arguments.contains("secret"), "{arguments}");
    }
    held[0].end(Signal::TERM);
    let (run, code) = caller.finish(root, asking);
    assert!(run.stdout.contains("1 failed, 1 passed"), "{}", run.output());
    assert_eq!(code, Some(1));

    let mut find = Command::new("find");
    let written =
        find.args([".forkspec", "out"]).current_dir(caller.project.path()).output().unwrap();
    let written = String::from_utf8(written.stdout).unwrap();
    assert!(
        ["run.json", ".log", "junit.xml"].iter().all(|name| written.contains(name)),
        "{written}"
    );
    for path in written.lines() {
        let meta = caller.project.path().join(path).metadata().unwrap();
        assert_eq!((meta.uid(), meta.gid()), (NOBODY, NOBODY), "{path}");
    }
}

#[test]
fn stopping_or_killing_the_caller_stops_the_run() {
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let caller = Caller::new(held_in_a_test(), Some(ASKS));
        let mut asking = Background::start(caller.command(&["test"]));
        let mut root = caller.grant(&mut asking);
        root.held(1);
        let footprint = root.footprint();
        asking.signal(signal);
        let (run, callers_code) = caller.finish(root, asking);
        run.exits(130);
        assert_eq!(callers_code, code);
        footprint.assert_gone();
    }
}
