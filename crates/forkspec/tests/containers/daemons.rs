use crate::project::Project;
use crate::{forked, passes_forked};

/// `dropped` gives up root as memcached does. `runit` knows a folder as `runsvdir` does.
const COMPOSE: &str = r#"
services:
  dropped:
    image: forkspec/debian
    command: [perl, -MPOSIX, -e, '$$|=1; setgid 1; setuid 1; $$SIG{TERM} = sub { exit }; print "up\n"; sleep 1 while 1']
  runit:
    image: forkspec/debian
    command:
      - perl
      - -e
      - |
        sub name { open my $$file, ">", "/proc/self/comm"; print $$file @_ }
        sub folder { pack "QQ", (stat "/opt")[0, 1] }
        $$| = 1;
        my $$known = folder;
        $$SIG{USR1} = sub { print $$known eq folder() ? "it is the same\n" : "it is another\n" };
        if (fork) { name "runsvdir" } else { chdir "/opt"; name "runsv" }
        sleep 1 while 1;
"#;

#[test]
fn daemons_that_drop_root_or_run_under_runit_go_on_in_forks_of_forks() {
    let checks = r#"
        same(await sh("dropped", "stat -c %u /proc/1/environ; grep Uid /proc/1/status"), "0\nUid:\t1\t1\t1\t1");
        await ctx.restartService("dropped");
        await ctx.poll("its second start", async () => (await ctx.logs("dropped")).unwrap() === "up\nup\n");

        await sh("runit", "kill -USR1 1");
        same((await ctx.poll("an answer", () => ctx.logs("runit"))).unwrap(), "it is the same\n");"#;
    passes_forked(&forked(COMPOSE, "", checks));
}

#[test]
fn a_service_whose_first_thread_only_waits_is_not_taken_for_idle() {
    let project = Project::suite(
        r#"const work = "for (const end = Date.now() + 3000; Date.now() < end; ); require('fs').writeFileSync('/tmp/seed', 'made')";
        const command = ["node", "-e", "new worker_threads.Worker(process.argv[1], { eval: true })", work];
        const seed = { image: { type: "registry", reference: "forkspec/node" }, command, lifecycle: { mayFinish: true } };
        export const env = defineEnvironment({ name: "threads", services: { seed } });
        env.test("it has finished", async (ctx) => {
          expect((await ctx.exec("seed", "cat /tmp/seed")).stdout).toBe("made");
        });"#,
    );
    project.test(&["--engine=replay"]).passes(1);
}
