//! States that are too old, and runs at the same time.

use crate::project::Project;

fn counter() -> Project {
    Project::suite(
        r#"
        const app = { image: { type: "registry", reference: "forkspec/debian" }, command: ["sleep", "infinity"] };
        export const env = defineEnvironment({ name: "upkeep", services: { app }, setup: async (ctx) => {
          await ctx.exec("app", `printf ${process.env.WORD} > /word`);
        } });
        for (const name of ["a", "b", "c"]) {
          env.test(name, async (ctx) => {
            expect((await ctx.exec("app", "cat /word; echo >> /word")).stdout).toBe(process.env.WORD);
          });
        }
        "#,
    )
}

#[test]
fn an_old_state_is_made_again() {
    let project = counter();
    let with_age = |seconds: &str| {
        let mut command = project.command(&["test", "--no-check", "--env", "WORD=a"]);
        command.env("FORKSPEC_MAX_AGE", seconds);
        project.record(command)
    };
    with_age("3600").passes(3);
    assert_eq!(with_age("3600").passes(3).count("boot"), 0);
    let expired = with_age("0").passes(3);
    assert_eq!(expired.count("boot"), 1);
    assert_eq!(expired.record["notes"][0], "booting again: its snapshot has expired");
    assert!(with_age("1h").exits(2).output().contains(r#"FORKSPEC_MAX_AGE is "1h""#));
}

#[test]
fn runs_at_once_replace_each_others_states_and_pass() {
    let (one, other) = (counter(), counter());
    std::thread::scope(|scope| {
        for (project, word) in [(&one, "WORD=a"), (&one, "WORD=b"), (&other, "WORD=c")] {
            scope.spawn(move || {
                for _ in 0..3 {
                    let run = project.test(&["--engine", "criu", "--env", word]).passes(3);
                    assert_eq!(run.record["warnings"], serde_json::json!([]));
                }
            });
        }
    });
}
