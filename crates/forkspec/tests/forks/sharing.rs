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

/// Each link of a long chain changes, drops, protects and grows some of a heap, and is snapshotted.
const CHAIN: &str = r#"
    import { dlopen, toArrayBuffer } from "bun:ffi";
    export const env = defineEnvironment({ name: "chain", services: {} });

    const [PAGE, PAGES, DONTNEED] = [4096, 12_000, 4];
    let libc, start, open = [4000, 8000];
    const held = new Uint32Array(PAGES);
    const words = () => new Uint32Array(toArrayBuffer(start, 0, PAGES * PAGE));
    const protect = ([from, to], rights) => libc.mprotect(start + from * PAGE, (to - from) * PAGE, rights);
    function check() {
      const [all, wrong] = [words(), []];
      for (let page = open[0]; page < open[1]; page++) if (all[page * 1024 + 1023] != held[page]) wrong.push(page);
      expectRaw("the wrong pages", wrong).toEqual([]);
    }
    function change(seed) {
      const draw = (count) => (seed = (seed * 48271 + 11) % 2147483647) % count;
      open = [open[0] - draw(300), open[1] + draw(300)];
      protect(open, 3);
      check();
      const [all, some] = [words(), () => open[0] + draw(open[1] - open[0] - 50)];
      for (let n = 0; n < 20; n++) {
        const page = some();
        libc.madvise(start + page * PAGE, 40 * PAGE, DONTNEED);
        held.fill(0, page, page + 40);
      }
      for (let n = 0; n < 1500; n++) {
        const page = some();
        all[page * 1024 + 1023] = held[page] = draw(3) * seed;
      }
      // The mapping is cut in two, or joined again.
      const cut = some();
      if (draw(2)) protect([cut, cut + 1], 1);
    }
    const root = env.test("fills", () => {
      libc = dlopen("libc.so.6", {
        mmap: { args: ["ptr", "u64", "i32", "i32", "i32", "i64"], returns: "ptr" },
        madvise: { args: ["ptr", "u64", "i32"], returns: "i32" },
        mprotect: { args: ["ptr", "u64", "i32"], returns: "i32" },
      }).symbols;
      start = libc.mmap(null, PAGES * PAGE, 0, 0x22, -1, 0);
      protect(open, 3);
      for (let page = open[0], all = words(); page < open[1]; page++) all[page * 1024 + 1023] = held[page] = page;
    });
    // The longer goes on in live forks, and the other begins in a restored one.
    for (const [name, links] of [["long", 11], ["short", 3]]) {
      for (let link = 1, last = root; link <= links; link++) {
        last = env.test(`${name} ${link}`, { dependsOn: last }, () => change(links * 100 + link));
        env.test(`${name} ${link} is whole`, { dependsOn: last }, check);
      }
    }
"#;

#[test]
fn snapshots_that_build_on_each_other_keep_their_own_memory() {
    let project = Project::suite(CHAIN);
    let run = project.test(&["--engine", "criu", "--verbose"]).passes(29);
    assert_eq!((run.count("dump"), run.count("restore")), (14, 13));
    assert!(!run.stderr.contains("gave up"), "{}", run.stderr);
    for generation in [0, 1, 8] {
        assert!(run.stderr.contains(&format!("generation={generation}")), "{}", run.stderr);
    }
    assert!(!run.stderr.contains("generation=9"));

    // What is stored from such a donor needs none.
    let stored = ["--engine", "criu", "--reuse", "--filter", "^long 5 is whole$"];
    project.test(&stored).exits(0);
    assert_eq!(project.test(&stored).exits(0).count("dump"), 0);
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
