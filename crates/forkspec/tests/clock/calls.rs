//! The times that programs exchange with the kernel.

use crate::IMAGES;
use crate::project::Project;

const SUITE: &str = r#"
    let driftAtBoot;
    export const env = defineEnvironment({
      name: "calls",
      clock: CLOCK,
      setup: async (ctx) => void (driftAtBoot = await drift(ctx)),
      services: {
        app: { image: image(`${debian("python3")}COPY waits.py /`), command: ["sleep", "infinity"], init: true },
        node: { image: { type: "registry", reference: "forkspec/node" }, command: ["node", "-e", "setInterval(() => {}, 1000)"], stopGraceSecs: 3600 },
      },
    });
    const sh = async (ctx, command) => (await ctx.exec("app", command)).stdout.trim();
    const wait = async (ctx, seconds, name) => {
      expect((await ctx.exec("app", `setsid python3 /waits.py ${seconds} /tmp/${name} >/dev/null 2>&1`)).exitCode).toBe(0);
      await ctx.poll("all wait", async () => (await sh(ctx, "cat /proc/[0-9]*/stat | grep -c '(\\(python3\\|sleep\\)) R'")) == "0");
    };
    const ended = (ctx, name) => sh(ctx, `ls /tmp/${name} | sort -n | xargs`);
    const ALL = [...Array(25).keys()].join(" ");
    const allEnd = (ctx, name) => ctx.poll("all end", async () => expect(await ended(ctx, name)).toBe(ALL) ?? true);
    const twice = (name, dependsOn, body) => ["live", "restored"].map((how) => env.test(`${name}, ${how}`, { dependsOn }, body));

    const waiting = env.test("waits begin", async (ctx) => {
      await wait(ctx, 3600, "first");
      await ctx.clock.set("2100-01-01T00:00:00Z");
      await ctx.clock.set("1980-01-01T00:00:00Z");
      await wait(ctx, 3600, "second");
      await ctx.clock.set("1975-01-01T00:00:00Z");
      await ctx.clock.advance("25m");
      await wait(ctx, 1, "short");
      await allEnd(ctx, "short");
    });
    twice("they end when their hour is over", waiting, async (ctx) => {
      await ctx.clock.advance("25m");
      for (const name of ["first", "second"]) expect(await ended(ctx, name), name).toBe("");
      await ctx.clock.advance("10m");
      for (const name of ["first", "second"]) await allEnd(ctx, name);
    });

    const drift = async (ctx) => Number(await sh(ctx, "python3 -c 'import time; print(sorted(time.time() - time.monotonic() for _ in range(9))[4])'"));
    // A restore leaves the monotonic clock behind by its own first moments, and the next one makes up for that.
    const steady = env.test("the clocks are compared", async (ctx) => (await ctx.clock.advance("1d"), drift(ctx)));
    twice("the monotonic one doesn't run ahead", steady, async (ctx) => {
      expectRaw("the lag", (await drift(ctx)) - (CLOCK ? driftAtBoot : ctx.parent)).toBeGreaterThan(-0.02);
    });

    const written = env.test("files are written", async (ctx) => {
      await ctx.clock.set("2040-01-01T00:00:00Z");
      await sh(ctx, "echo >/tmp/2040; echo >/dev/shm/2040");
      await ctx.clock.set("1990-01-01T00:00:00Z");
      await sh(ctx, `echo >/tmp/1990; touch /tmp/touched; cp -p /tmp/2040 /tmp/copy; touch -d @${HOST} /tmp/given`);
    });
    twice("they keep the time of their writing", written, async (ctx) => {
      await ctx.clock.advance("366d");
      await sh(ctx, "echo >/tmp/1991");
      const files = "/tmp/2040 /dev/shm/2040 /tmp/copy /tmp/1990 /tmp/touched /tmp/1991";
      expect(await sh(ctx, `stat -c %y ${files} | cut -c-4 | xargs`)).toBe("2040 2040 2040 1990 1990 1991");
      expect(await sh(ctx, "python3 -c 'import os; print(int(os.stat(\"/tmp/given\").st_mtime))'")).toBe(String(HOST));
      expect(await sh(ctx, "cd /tmp; find 19* touched -mtime +300 | xargs")).toBe("1990 touched");
    });

    env.test("a program that makes the calls itself agrees", async (ctx) => {
      await ctx.clock.set("2040-01-01T00:00:00Z");
      await ctx.clock.advance("100d");
      const program = `import ctypes, time
libc, words = ctypes.CDLL(None), (ctypes.c_long * 2)()
libc.syscall.restype = libc.time.restype = ctypes.c_long
ask = lambda *call: (libc.syscall(*call), words[0])[1]
wall = [ask(228, 0, words), ask(228, 5, words), ask(96, words, None), ask(201, words), libc.syscall(201, None), libc.time(None)]
print({time.strftime("%F", time.gmtime(it)) for it in wall}, {int(it) // 86400 for it in [ask(228, 1, words) - time.monotonic() + 60, time.process_time()]})`;
      expect((await ctx.exec("app", ["python3", "-c", program])).stdout).toBe("{'2040-04-10'} {0}\n");
    });

    env.test("services stop and start, and limits and durations are real", async (ctx) => {
      const [exec] = await Promise.all([ctx.exec("app", "until test -e /tmp/go; do :; done", { timeout: 200_000 }), (async () => {
        await ctx.clock.advance("400d");
        await sh(ctx, "touch /tmp/go");
      })()]);
      expect(exec.exitCode).toBe(0);
      await ctx.restartService("node");
      await ctx.startService("late", { image: { type: "registry", reference: "forkspec/node" }, command: ["sleep", "infinity"] });
      for (const service of ["node", "late"]) {
        const before = Date.now(), time = Number((await ctx.exec(service, "date +%s%3N")).stdout);
        expectRaw(service, before <= time && time <= Date.now()).toBe(true);
      }
      expect(await sh(ctx, "sh -c 'kill -STOP $$; echo on' & sleep 0.2; cut -d' ' -f3 /proc/$!/stat | tr t T; kill -CONT $!; wait")).toBe("T\non");
    });"#;

fn passes(clock: &str, engine: &str) {
    let host = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600;
    let suite = format!("{IMAGES}const CLOCK = {clock}, HOST = {host};{SUITE}");
    let project = Project::suite(&suite).file("src/waits.py", include_str!("waits.py"));
    let run = project.test(&["--engine", engine, "--jobs=1"]).passes(11);
    assert!(run.tests().iter().all(|test| test["durationMs"].as_f64().unwrap() < 3.6e6));
}

#[test]
fn waits_timers_and_files_follow_the_clock() {
    passes("undefined", "criu");
}

#[test]
fn stress_so_they_do_on_the_replay_engine() {
    passes("undefined", "replay");
}

#[test]
fn so_they_do_with_a_start() {
    passes(r#"{ start: "2026-01-15T09:00:00Z" }"#, "criu");
}
