use crate::project::Project;
use crate::{forked, passes_forked};

const COMPOSE: &str = r#"
services:
  app:
    image: forkspec/debian
    user: "4321"
    environment: { COLOUR: teal }
    tmpfs: [/scratch]
    entrypoint: [sh, -c]
    command:
      - |
        trap 'echo hung up' HUP; trap 'echo leaving; exit 0' TERM
        echo "started as $$$$ with [$$(ls /scratch)]"; touch /scratch/pid
        while :; do sleep 0.05; done
  reaped:
    image: forkspec/debian
    init: true
    command: [sleep, infinity]
  deaf:
    image: forkspec/node
    stop_grace_period: 1h
    command: [node, -e, "setInterval(() => {}, 1e6)"]
  stubborn:
    image: forkspec/debian
    stop_signal: SIGUSR1
    stop_grace_period: 300ms
    command: [sh, -c, "trap 'echo not yet' USR1; while :; do sleep 0.05; done"]
  waiter:
    image: forkspec/debian
    command: [perl, -e, '$$|=1; $$SIG{USR1} = sub { fork or exit; 1 while wait != -1; print "no child is left\n" }; sleep 1 while 1']
  job:
    image: forkspec/debian
    command: [sh, -c, "sleep 600 & echo done as $$$$"]
"#;

#[test]
fn a_service_is_pid_one_and_its_container_outlasts_it() {
    let before = r#"await sh("app", "echo direct > /proc/1/fd/1");"#;
    let checks = r#"
        const logged = (service, text) => ctx.poll(text, async () => (await ctx.logs(service)).unwrap().includes(text));
        same(await sh("app", "tr '\\0' '\\n' < /proc/1/environ | grep COLOUR; head -c 2 /proc/1/cmdline"), "COLOUR=teal\nsh");
        await sh("app", "kill -HUP 1");
        await logged("app", "hung up");
        await ctx.restartService("app");
        await ctx.poll("its second start", async () => (await sh("app", "ls /scratch")) === "pid");
        same((await ctx.logs("app")).unwrap(), "started as 1 with []\ndirect\nhung up\nleaving\nstarted as 1 with []\n");
        same(await sh("app", "getent hosts job. | wc -l; grep -c ' /proc/sys ro,' /proc/1/mountinfo"), "1\n1");

        same(await sh("reaped", "tr '\\0' ' ' < /proc/1/cmdline"), "/sbin/docker-init -- sleep infinity");
        const orphan = await sh("reaped", "sleep 0.1 > /dev/null & echo $!");
        await sh("reaped", `while test -e /proc/${orphan}; do sleep 0.02; done`);

        // Its hour of grace is not waited out, since it would never have heard.
        await ctx.stopService("deaf");
        same(await sh("deaf", "grep -lx node /proc/[0-9]*/comm; echo stopped"), "stopped");
        await ctx.stopService("stubborn");
        await logged("stubborn", "not yet");

        await sh("waiter", "kill -USR1 1");
        await logged("waiter", "no child is left");
        // The service can't be killed from inside, and the agent comes back.
        await ctx.exec("waiter", "kill -KILL 1 -1");
        same(await sh("waiter", "cat /proc/1/comm; echo again > /proc/1/fd/2"), "perl");
        await logged("waiter", "no child is left\nagain");

        same((await ctx.logs("job")).unwrap(), "done as 1\n");
        same(await sh("job", "grep -lx sleep /proc/[0-9]*/comm; echo none"), "none");"#;
    let project = forked(COMPOSE, before, checks);
    passes_forked(&project);
}

#[test]
fn a_death_keeps_its_code_and_last_words_and_ends_what_ran_beside_it() {
    let project = Project::suite(
        r#"
        const command = "trap 'seq 30000; echo last words; exit 7' USR1; echo up; while :; do sleep 0.05; done";
        const app = { image: { type: "registry", reference: "forkspec/debian" }, command, readyCheck: { type: "log", pattern: "up" } };
        export const env = defineEnvironment({ name: "deaths", services: { app, onTerminal: { ...app, tty: true } } });
        for (const service of ["app", "onTerminal"]) {
          for (const name of ["a", "b"]) {
            env.test(`${service} ${name}`, async (ctx) => {
              expect((await ctx.exec(service, "kill -USR1 1; sleep 600")).exitCode).toBe(137);
              console.log(`lines: ${(await ctx.logs(service)).unwrap().split("\n").length}`);
            });
          }
        }"#,
    );
    for engine in ["--engine=criu", "--engine=replay"] {
        let run = project.test(&[engine]).exits(1);
        for test in run.tests().iter().map(ToString::to_string) {
            for part in ["exited with code 7", "last words", "lines: 30003"] {
                assert!(test.contains(part), "no {part:?}\n{}", run.output());
            }
        }
    }
}
