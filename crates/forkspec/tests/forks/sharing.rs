use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use forkspec_host::Home;
use forkspec_toolbox::Toolbox;

use crate::project::{Project, Run};

const TEST: [&str; 7] =
    ["test", "--no-check", "--no-cache=snapshots", "--engine", "criu", "--jobs", "2"];

fn project() -> Project {
    Project::suite(
        r#"
        import { dlopen, toArrayBuffer } from "bun:ffi";
        import { readFileSync } from "node:fs";
        export const env = defineEnvironment({ name: "sharing", services: {} });

        const [MB, DONTNEED, MAYMOVE] = [1 << 20, 4, 1];
        const parent = env.test("fills", () => {
          const libc = dlopen("libc.so.6", {
            mmap: { args: ["ptr", "u64", "i32", "i32", "i32", "i64"], returns: "ptr" },
            madvise: { args: ["ptr", "u64", "i32"], returns: "i32" },
            mremap: { args: ["ptr", "u64", "u64", "i32"], returns: "ptr" },
          }).symbols;
          const start = libc.mmap(null, 64 * MB, 3, 0x22, -1, 0);
          const words = new Uint32Array(toArrayBuffer(start, 0, 64 * MB));
          // Each page holds its own number, but for a hole in every tenth and one of 4 MB.
          const held = (page) => (page % 10 == 0 || page >> 10 == 9 ? 0 : page);
          for (let page = 0; page < 16384; page++) if (held(page)) words[page * 1024 + 7] = page;
          globalThis.memory = { libc, start, words, held };
        });

        function check(name, after, changed) {
          return env.test(name, { dependsOn: after }, () => {
            const { libc, words, held } = memory;
            let { start } = memory;
            const shared = readFileSync("/proc/self/smaps_rollup", "utf8").match(/Shared_Dirty: +(\d+)/)[1];
            console.log(Number(shared) > 50_000 ? "is shared" : "is copied");
            const wrong = (words, held) =>
              Array.from({ length: 16384 }, (_, page) => page).filter((page) => words[page * 1024 + 7] != held(page));
            expectRaw("the wrong pages", wrong(words, held)).toEqual([]);

            words[changed * 1024 + 7] = 1;
            expectRaw("madvise", libc.madvise(start + changed * MB, MB, DONTNEED)).toBe(0);
            start = libc.mremap(start, 64 * MB, 96 * MB, MAYMOVE);
            start = libc.mremap(start, 96 * MB, 64 * MB, MAYMOVE);
            const moved = new Uint32Array(toArrayBuffer(start, 0, 64 * MB));
            const now = (page) => (page == changed ? 1 : page >> 8 == changed ? 0 : held(page));
            expectRaw("the wrong pages", wrong(moved, now)).toEqual([]);
            globalThis.memory = { libc, start, words: moved, held: now };
          });
        }
        // Whichever of them are restored, a snapshot is taken of a fork that shares.
        for (const child of [1, 2, 3]) {
          const test = check(`child ${child}`, parent, child);
          for (const leaf of [1, 2, 3]) check(`leaf ${child} ${leaf}`, test, 10 * child + leaf);
        }
        "#,
    )
}

/// How many of the run's tests found their memory shared.
#[track_caller]
fn sharers(run: Run) -> usize {
    let run = run.passes(13);
    assert_eq!(run.count("restore"), 8);
    run.tests().iter().filter(|test| test.to_string().contains("is shared")).count()
}

#[test]
fn forks_share_memory_that_behaves_as_their_own() {
    assert!(sharers(project().test(&["--engine", "criu", "--jobs", "2"])) >= 4);
}

#[test]
fn a_criu_that_cannot_be_a_donor_copies() {
    let project = project();
    project.run(&["list"]).exits(0);
    let criu = Toolbox::ensure(&Home::location(), &|_| ()).unwrap().criu(&|_| ()).unwrap();
    let words: Vec<_> = criu.iter().map(|word| format!("'{}'", word.display())).collect();
    // The shell loads the memory, and loses it to `exec`.
    project.write("criu", &format!("#!/bin/sh\nexec {} \"$@\"\n", words.join(" ")));
    fs::set_permissions(project.path().join("criu"), Permissions::from_mode(0o755)).unwrap();
    let mut command = project.command(&TEST);
    command.env("FORKSPEC_CRIU", project.path().join("criu"));
    command.arg("--verbose");
    let run = project.record(command);
    assert!(run.stderr.contains("WARN gave up on the donors"), "{}", run.stderr);
    assert_eq!(sharers(run), 0);
}

/// The file that states a memory limit of this process's cgroup, or of one around it.
fn limit_file() -> PathBuf {
    let own = fs::read_to_string("/proc/self/cgroup").unwrap();
    let find = |mark, top, name| {
        let path = own.lines().find_map(|line| Some(line.split_once(mark)?.1))?;
        let mut files =
            Path::new(path).ancestors().map(|path| Path::new(top).join(path).join(name));
        files.find(|file| file.exists())
    };
    find(":memory:/", "/sys/fs/cgroup/memory", "memory.limit_in_bytes")
        .or_else(|| find("::/", "/sys/fs/cgroup", "memory.max"))
        .expect("a cgroup with the memory controller")
}

#[test]
fn when_memory_is_short_snapshots_go_to_disk_and_are_copied() {
    let project = project().file("limit", "400000000\n");
    // This mounts the cache's disk where every namespace sees it.
    project.run(&["list"]).exits(0);
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", r#"mount --bind limit "$0" && exec "$@""#]);
    command.arg(limit_file()).arg(env!("CARGO_BIN_EXE_forkspec"));
    command.args(TEST).current_dir(project.path());
    let has_spilled = || {
        let runs = fs::read_dir(Home::location().join("disk/runs")).unwrap();
        runs.flatten().any(|run| run.path().join("spilled").exists())
    };
    std::thread::scope(|scope| {
        let (run, mut spilled) = (scope.spawn(|| project.record(command)), false);
        while !spilled && !run.is_finished() {
            std::thread::sleep(Duration::from_millis(10));
            spilled = has_spilled();
        }
        assert_eq!((sharers(run.join().unwrap()), spilled), (0, true));
    });
}
