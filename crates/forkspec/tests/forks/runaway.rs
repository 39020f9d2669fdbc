use crate::project::Project;

#[test]
fn a_runaway_fails_its_test_and_no_other() {
    let project = Project::suite(
        r#"
        export const env = defineEnvironment({
          name: "runaway",
          services: { app: { image: { type: "registry", reference: "forkspec/node" }, command: ["sleep", "600"] } },
        });
        env.test("eats", async (ctx) => {
          await ctx.exec("app", `node -e "const all = Buffer.alloc(500e6, 1); setTimeout(() => all, 25000)"`);
        });
        env.test("breeds", async (ctx) => {
          await ctx.exec("app", "for n in $(seq 150); do sleep 25 & done; wait");
        });
        env.test("behaves", async (ctx) => void (await ctx.exec("app", "sleep 0.5")));
        "#,
    );
    let command = |memory, processes| {
        let mut command = project.command(&["test", "--no-check"]);
        command.env("FORKSPEC_MEMORY_LIMIT", memory).env("FORKSPEC_PROCESS_LIMIT", processes);
        command
    };
    let run = project.record(command("400M", "100")).exits(1);
    assert_eq!(run.test("behaves")["status"], "passed");
    for (test, why) in [
        ("eats", "was killed for using over 400 MB (FORKSPEC_MEMORY_LIMIT)"),
        ("breeds", "was killed for having over 100 processes and threads (FORKSPEC_PROCESS_LIMIT)"),
    ] {
        assert!(run.test(test).to_string().contains(why), "{}", run.output());
    }
    for (memory, processes, why) in [
        ("400", "", r#"FORKSPEC_MEMORY_LIMIT is "400", which is not a size"#),
        ("", "many", r#"FORKSPEC_PROCESS_LIMIT is "many", which is not a count"#),
    ] {
        let run = crate::project::Run::from(command(memory, processes).output().unwrap()).exits(2);
        assert!(run.output().contains(why), "{}", run.output());
    }
}
