use crate::project::Project;

#[test]
fn forks_share_memory_that_behaves_as_their_own() {
    let project = Project::suite(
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
    );
    let run = project.test(&["--engine", "criu", "--jobs", "2"]).passes(13);
    assert_eq!(run.count("restore"), 8);
    let sharing = run.tests().iter().filter(|test| test.to_string().contains("is shared"));
    assert!(sharing.count() >= 4, "{}", run.record);
}
