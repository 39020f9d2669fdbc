//! `forkspec cache`, on caches of the tests' own.

use std::fs;
use std::path::Path;
use std::process::Command;

use forkspec_host::Home;
use rustix::process::Signal;

use crate::background::{Background, HOLD, wait_for};
use crate::project::{Project, Run};
use crate::stack::bare;

/// It is unmounted when it is dropped.
struct OwnCache(Project);

impl OwnCache {
    fn command(&self, project: &Project, args: &[&str]) -> Command {
        let mut command = project.command(args);
        command.env("FORKSPEC_HOME", self.0.path());
        command
    }

    fn run(&self, args: &[&str]) -> Run {
        self.command(&self.0, args).output().unwrap().into()
    }

    fn is_mounted(&self) -> bool {
        fs::read_to_string("/proc/self/mounts").unwrap().contains(self.0.path().to_str().unwrap())
    }

    /// Links to the shared cache's toolbox, or else copies it: making one takes a minute.
    fn borrow_toolbox(&self) {
        let copy = |flags| {
            let mut cp = Command::new("cp");
            cp.arg(flags).arg(Home::location().join("toolbox")).arg(self.0.path());
            cp.output().unwrap().status.success()
        };
        assert!(copy("-al") || copy("-a"));
    }
}

impl Drop for OwnCache {
    fn drop(&mut self) {
        self.run(&["cache", "clean"]);
    }
}

fn megabytes_used(folder: &Path) -> f64 {
    let du = Command::new("du").args(["-sxB1"]).arg(folder).output().unwrap();
    String::from_utf8_lossy(&du.stdout).split('\t').next().unwrap().parse::<f64>().unwrap() / 1e6
}

#[test]
fn it_counts_prunes_and_cleans_all_that_runs_leave() {
    let project = bare(&format!("env.test('holds', () => void Bun.spawnSync({HOLD}));"));
    project.run(&["list"]).exits(0);
    let cache = OwnCache(Project::empty().file("notes.txt", "not ours"));
    cache.borrow_toolbox();

    let mut running = Background::start(cache.command(&project, &["test"]));
    let held = running.held(1);
    let refusals = ["prune", "clean"].map(|action| cache.run(&["cache", action]).refusal());
    assert_eq!(refusals[0], refusals[1]);
    insta::assert_snapshot!("a_cache_in_use", refusals[0]);
    held[0].end(Signal::TERM);
    running.finish().exits(0);
    assert!(cache.is_mounted());

    let digits = regex::Regex::new(r" +[\d.]+ [MG]B").unwrap();
    insta::assert_snapshot!(
        "sizes",
        digits.replace_all(&cache.run(&["cache"]).exits(0).screen(), " [size]")
    );

    cache.run(&["cache", "prune"]).exits(0);
    assert!(!cache.0.path().join("disk.img").exists());
    let sizes = cache.run(&["cache"]).exits(0).stdout;
    let total: Vec<_> = sizes.lines().last().unwrap().split_whitespace().collect();
    let unit = if total[2] == "GB" { 1000.0 } else { 1.0 };
    let used = megabytes_used(cache.0.path());
    assert!((total[1].parse::<f64>().unwrap() * unit / used - 1.0).abs() < 0.06, "{used}\n{sizes}");

    // A run that is stopped while it unpacks leaves the disk mounted again.
    let mut running = Background::start(cache.command(&project, &["test"]));
    wait_for("the disk", || {
        running.assert_running();
        cache.is_mounted().then_some(())
    });
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert!(cache.run(&["cache", "clean"]).exits(0).stdout.ends_with("now holds 0 MB\n"));
    assert!(!cache.is_mounted());
    let left = cache.0.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let left: Vec<_> = left.filter(|name| !name.to_string_lossy().ends_with(".lock")).collect();
    assert_eq!(left, ["notes.txt"]);
}

/// A small file system in memory, so that no real disk fills.
const SMALL_DISK: &str = r#"set -e
    mount -t tmpfs -o size=1000M small "$FORKSPEC_HOME"
    mkdir -m 700 "$FORKSPEC_HOME/toolbox"
    mount --bind "$1" "$FORKSPEC_HOME/toolbox"
    "$0" test --no-check || echo "exit code $?"
    find /sys/fs/cgroup -name "forkspec-$(ls "$FORKSPEC_HOME/disk/runs")" 2>/dev/null || true"#;

#[test]
fn a_test_that_fills_the_disk_gets_no_verdict_and_the_error_is_clear() {
    let project = bare(
        "env.test('floods', () => expectRaw('exit code', Bun.spawnSync(
            ['dd', 'if=/dev/zero', 'of=/flood', 'bs=1M', 'count=1200', 'conv=fsync']).exitCode).toBe(0));",
    );
    project.run(&["list"]).exits(0);
    let home = Project::empty();
    let mut small = Command::new("unshare");
    small.args(["--mount", "sh", "-c", SMALL_DISK, env!("CARGO_BIN_EXE_forkspec")]);
    small.arg(Home::location().join("toolbox")).env("FORKSPEC_HOME", home.path());
    let run = Run::from(small.current_dir(project.path()).output().unwrap()).exits(0);
    assert!(run.stdout.ends_with("exit code 2\n"), "or a cgroup is left: {}", run.output());
    let output = run.output();
    assert!(output.contains(&format!("x the disk that holds {} is full", home.path().display())));
    assert!(output.contains("\"floods\" has no result") && !output.contains("FAIL"), "{output}");
}

#[test]
fn a_folder_with_the_user_s_own_images_is_not_taken_for_a_cache() {
    let cache = OwnCache(Project::empty().file("images/holiday.png", "a photo"));
    insta::assert_snapshot!(cache.run(&["cache", "clean"]).refusal());
    cache.run(&["cache", "clean"]).exits(2);
    assert!(cache.0.path().join("images/holiday.png").exists());
}
