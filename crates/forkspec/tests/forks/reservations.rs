use crate::project::Project;

#[test]
fn a_reservation_beyond_all_memory_that_a_child_shares_is_restored_with_its_pages() {
    let project = Project::suite(
        r#"
        const [mmap, mprotect] = process.arch === "arm64" ? [222, 226] : [9, 10];
        // 64 GiB that nobody may touch, of which one page has been written. Both processes answer a signal.
        const script = String.raw`
          $| = 1;
          my $page = syscall(${mmap}, 0, 1 << 36, 0, 0x22, -1, 0) + (1 << 35);
          syscall(${mprotect}, $page, 4096, 3);
          pipe my $from, my $to; syswrite $to, "kept"; syscall(${process.arch === "arm64" ? 63 : 0}, fileno $from, $page, 4);
          syscall(${mprotect}, $page, 4096, 0);
          $SIG{USR1} = sub { syscall(${mprotect}, $page, 4096, 1); print unpack("P4", pack "Q", $page), "\n" };
          print "ready\n" if fork;
          sleep while 1;`;
        const image = { type: "registry", reference: "forkspec/debian" };
        export const env = defineEnvironment({
          name: "reserved",
          services: { app: { image, command: ["perl", "-e", script], readyCheck: { type: "log", pattern: "ready" } } },
        });
        for (const name of ["live", "restored", "restored again"]) {
          env.test(name, async (ctx) => {
            await ctx.exec("app", "kill -USR1 $(grep -l ^perl /proc/[0-9]*/comm | cut -d/ -f3)");
            await ctx.poll("both answer", async () => expect(await ctx.logs("app")).toBe("ready\nkept\nkept\n") ?? true);
          });
        }
        "#,
    );
    assert_eq!(project.test(&["--engine", "criu", "--jobs", "1"]).passes(3).count("restore"), 2);
}
