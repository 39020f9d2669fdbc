//! What a service finds in its container, live and in restored forks. Only built-in images are used.

mod daemons;
mod limits;
mod pid_one;
#[path = "../project/mod.rs"]
mod project;
mod settings;
mod sharing;

use project::{Project, Run};

/// `checks` gets the place of a test's body in four leaves: live, restored, and both again below
/// each of those. `before` runs in their common ancestor. Both may use `sh(service, script)`.
fn forked(compose: &str, before: &str, checks: &str) -> Project {
    Project::suite(&format!(
        r#"import {{ fromCompose }} from "forkspec/components";
        export const env = defineEnvironment({{ name: "containers", services: fromCompose("compose.yaml") }});
        const shell = (ctx) => async (service, script) => {{
          const {{ stdout, stderr }} = (await ctx.exec(service, script)).unwrap();
          return (stdout + stderr).trim();
        }};
        const same = (found, wanted) => expectRaw("the output", found).toBe(wanted);
        const root = env.test("root", async (ctx) => {{ const sh = shell(ctx); {before} }});
        for (const name of ["live", "restored"]) {{
          const parent = env.test(name, {{ dependsOn: root }}, () => {{}});
          for (const then of ["live", "restored"]) {{
            env.test(`${{name}}, then ${{then}}`, {{ dependsOn: parent, timeout: 45_000 }}, async (ctx) => {{
              const sh = shell(ctx);
              {checks}
            }});
          }}
        }}"#
    ))
    .file("compose.yaml", compose)
}

/// Runs such a suite with snapshots, and compares what /proc shows around each.
fn passes_forked(project: &Project) -> Run {
    let mut command = project.command(&[
        "test",
        "--no-check",
        "--no-cache=snapshots",
        "--engine=criu",
        "--jobs=1",
    ]);
    command.env("FORKSPEC_CRIU_COMPARE", "1");
    let run = project.record(command).passes(7);
    assert_eq!(run.count("restore"), 3);
    run
}
