//! Processes that can't have the fork's time are named.

use crate::IMAGES;
use crate::project::{Project, Run};

/// Pauses for ever, by the calls of a 32-bit processor.
const NARROW: &str = ".globl _start\n_start: movl $29, %eax\nint $0x80\njmp _start\n";

const CRASH: &str = r#"
#include <unistd.h>
int main(void) {
    while (access("/tmp/crash", F_OK)) usleep(10000);
    return *(volatile int *)0;
}
"#;

const SUITE: &str = r#"
    const content = `${debian("gcc libc6-dev")}COPY . /\nRUN gcc -o crash crash.c && as --32 -o narrow.o narrow.s && ld -m elf_i386 -o narrow narrow.o && install -m 4755 /usr/bin/id /root-id`;
    export const env = defineEnvironment({ name: "refusals", clock: CLOCK, services: { app: { image: image(content), command: ["/crash"] } } });
    const background = (ctx, command) => ctx.exec("app", `setsid ${command} >/dev/null 2>&1 & sleep 0.3`);
    env.test("32 bits before", async (ctx) => {
      await background(ctx, "/narrow");
      await ctx.clock.advance("1d");
    });
    env.test("32 bits after", async (ctx) => {
      await ctx.clock.advance("1d");
      await background(ctx, "/narrow");
    });
    env.test("setuid", async (ctx) => {
      await ctx.clock.advance("1d");
      expect((await ctx.exec("app", "/root-id -u", { user: "nobody" })).stdout).toBe("0\n");
    });
    env.test("a crash of PID 1", async (ctx) => {
      await ctx.clock.advance("1d");
      await ctx.exec("app", "touch /tmp/crash; sleep 600");
    });
    env.test("out of range", async (ctx) => {
      await ctx.clock.set("2199-12-01T00:00:00Z");
      await ctx.clock.advance("31d");
    });"#;

fn run(clock: &str) -> Run {
    let project = Project::suite(&format!("{IMAGES}const CLOCK = {clock};{SUITE}"));
    project.file("src/narrow.s", NARROW).file("src/crash.c", CRASH).test(&[]).exits(1)
}

fn fails(run: &Run, name: &str, words: &str) {
    let message = run.test(name)["error"]["message"].as_str().unwrap_or_default();
    assert!(message.contains(words), "{name}: {}", run.output());
}

#[test]
fn a_process_that_cant_follow_fails_the_test_by_name() {
    let run = run("undefined");
    let narrow =
        r#"process "narrow" of service "app" can't run on the fork's clock: it is not a 64-bit"#;
    fails(&run, "32 bits before", narrow);
    fails(&run, "32 bits after", narrow);
    fails(&run, "setuid", r#"process "root-id" of service "app""#);
    fails(&run, "setuid", "`clock.start`");
    fails(&run, "a crash of PID 1", "SIGSEGV");
    fails(&run, "out of range", "2199");
}

#[test]
fn with_a_start_a_program_gains_its_rights() {
    let run = run(r#"{ start: "2026-01-15T09:00:00Z" }"#);
    assert_eq!(run.test("setuid")["status"], "passed");
}
