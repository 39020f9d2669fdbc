use crate::project::Project;
use crate::{forked, passes_forked};

#[test]
fn programs_read_their_limits_in_every_fork() {
    let compose = r#"
        services:
          app:
            image: forkspec/node
            command: [sleep, infinity]
            deploy: { resources: { limits: { memory: 200M, cpus: "1.5", pids: 300 } } }"#;
    let checks = r#"
        const limits = "cd /sys/fs/cgroup; cat memory.max cpu.max pids.max; grep ^0: /proc/self/cgroup; grep -c ' - cgroup2 ' /proc/1/mountinfo";
        same(await sh("app", limits), "209715200\n150000 100000\n300\n0::/\n1");
        await ctx.restartService("app");
        same(await sh("app", limits), "209715200\n150000 100000\n300\n0::/\n1");
        // Only the largest process goes.
        const eaten = await ctx.exec("app", ["node", "-e", "const all = Buffer.alloc(300e6, 1); setTimeout(() => all, 60000)"]);
        expect(eaten.exitCode).toBe(137);
        expect(await ctx.logs("app")).toContain("was killed for going past its memory limit of 200 MiB");"#;
    passes_forked(&forked(compose, "", checks));
}

#[test]
fn a_service_that_goes_past_its_own_limit_is_killed_and_named() {
    let project = Project::suite(
        r#"
        const perl = (script) => ({
          image: { type: "registry", reference: "forkspec/debian" },
          command: ["perl", "-e", `select(undef, undef, undef, 0.02) until -e "/go"; ${script}; sleep 600`],
        });
        export const env = defineEnvironment({
          name: "limits",
          services: {
            eats: { ...perl(`$n = 1e8; $all = "x" x $n`), memoryLimit: "32m", init: true },
            breeds: { ...perl("fork or sleep 600 for 1..20"), pidsLimit: 10 },
          },
        });
        for (const name of ["eats", "breeds"]) env.test(name, (ctx) => ctx.exec(name, "touch /go; sleep 600"));"#,
    );
    let run = project.test(&[]).exits(1);
    for (test, why) in [
        ("eats", "was killed for going past its memory limit of 32 MiB"),
        ("breeds", "was killed for going past its limit of 10 processes and threads"),
    ] {
        assert!(run.test(test).to_string().contains(why), "{}", run.output());
    }
}
