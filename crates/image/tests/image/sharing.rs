//! One home under several threads, after a kill, and over time.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use forkspec_context::Project;
use forkspec_image::Images;
use forkspec_model::environment::ImageSource;

use crate::fixture::*;

#[test]
fn threads_build_side_by_side_and_each_image_once() {
    let fixture = Fixture::new();
    let project = fixture.project();
    let runs = AtomicUsize::new(0);
    let build = |number: usize| {
        let dockerfile = format!(
            "{SHELL}FROM shell\nRUN --mount=from=shell,target=/m echo ran; /m/bin/sleep 0.2; echo {number} > /out"
        );
        let count = |line: &str| _ = runs.fetch_add(usize::from(line == "ran"), Ordering::Relaxed);
        let source = ImageSource::from(inline(&dockerfile));
        let image = fixture.images.get("app", &source, &project, &count).unwrap();
        assert_eq!(fixture.read(&image, "out"), format!("{number}\n"));
    };
    thread::scope(|scope| {
        for number in [0, 1, 2, 0, 1, 2] {
            scope.spawn(move || build(number));
        }
    });
    assert_eq!(runs.into_inner(), 3);
    assert!(
        !fs::read_to_string("/proc/self/mounts")
            .unwrap()
            .contains(fixture.path("").to_str().unwrap())
    );
}

#[test]
fn after_a_kill_nothing_runs_on_and_the_next_use_sweeps_up() {
    if is_child() {
        let folder = env::var("FOLDER").unwrap();
        let at = |path: &str| Path::new(&folder).join(path);
        let project = Project::freeze(&at("project"), "forkspec", &at("frozen")).unwrap();
        let dockerfile = format!("{SHELL}RUN echo started; sleep {}", env::var("SECONDS").unwrap());
        let images = Images::open(&at("home"), &toolbox()).unwrap();
        let result =
            images.get("app", &ImageSource::from(inline(&dockerfile)), &project, &|line| {
                println!("{line}")
            });
        panic!("it wasn't killed: {result:?}");
    }
    let fixture = Fixture::new();
    let seconds = format!("600.{}", std::process::id());
    let mut child = child("sharing::after_a_kill_nothing_runs_on_and_the_next_use_sweeps_up");
    child.env("FOLDER", fixture.path("")).env("SECONDS", &seconds).stdout(Stdio::piped());
    let mut child = child.spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "started"));
    let is_running = || {
        let mut commands = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .flat_map(|p| fs::read(p.path().join("cmdline")));
        commands.any(|command| String::from_utf8_lossy(&command).contains(&seconds))
    };
    let jobs = || names(&fixture.path("home/images/2/jobs")).len();
    Images::open(&fixture.path("home"), &toolbox()).unwrap();
    assert!(is_running() && jobs() > 0, "a live build is left alone");

    child.kill().unwrap();
    child.wait().unwrap();
    let has_ended = (0..600).any(|_| {
        thread::sleep(Duration::from_millis(50));
        !is_running()
    });
    assert!(has_ended);
    Images::open(&fixture.path("home"), &toolbox()).unwrap();
    assert_eq!(jobs(), 0);
    assert_eq!(
        fixture.read(&fixture.build(&format!("{SHELL}RUN echo ok > /out")).unwrap(), "out"),
        "ok\n"
    );
}

#[test]
fn pruning_drops_only_what_went_unused_for_a_week() {
    let fixture = Fixture::new();
    let megabyte = 1 << 20;
    fixture.write("big", &"x".repeat(megabyte));
    let (old, used) =
        (format!("{SHELL}COPY big /"), format!("{SHELL}RUN echo ran; echo kept > /out"));
    fixture.build(&old).unwrap();
    fixture.build(&used).unwrap();
    let size = || -> usize {
        let answer = stdout(Command::new("du").arg("-sB1").arg(fixture.path("home")));
        answer.split('\t').next().unwrap().parse().unwrap()
    };
    let freed_by_pruning = || {
        let before = size();
        fixture.images.prune().unwrap();
        before.saturating_sub(size())
    };
    fixture.images.prune().unwrap();
    assert_eq!(fixture.read(&fixture.build(&old).unwrap(), "big").len(), megabyte);
    assert_eq!(fixture.progress(), [""; 0]);

    let mut age = Command::new("find");
    stdout(age.arg(fixture.path("home/images/2/records")).args([
        "-exec",
        "touch",
        "-d",
        "8 days ago",
        "{}",
        "+",
    ]));
    let image = fixture.build(&used).unwrap();
    assert!(freed_by_pruning() >= megabyte);
    assert_eq!(fixture.read(&image, "out"), "kept\n");
    fixture.build(&format!("{used}\nENV A=1")).unwrap();
    assert!(!fixture.progress().contains(&"ran".into()), "its steps are still cached");
    assert_eq!(fixture.read(&fixture.build(&old).unwrap(), "big").len(), megabyte);
    assert_ne!(fixture.progress(), [""; 0]);
}
