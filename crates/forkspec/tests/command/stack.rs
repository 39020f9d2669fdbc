//! Shorthands for suites whose services are small scripts.

use crate::project::Project;

/// On one line, so that a suite's lines keep their numbers.
const SHORTHANDS: &str = concat!(
    r#"const debian = { type: "registry", reference: "forkspec/debian" };"#,
    r#"const idle = { image: debian, command: ["sleep", "infinity"], readyCheck: { type: "exec", command: "true" } };"#,
    r#"const node = (script) => ({ image: { type: "registry", reference: "forkspec/node" }, command: ["node", "-e", script] });"#,
    r#"const sh = async (ctx, ...args) => { const done = await ctx.exec(...args); expect(done.exitCode, `${done.stderr}`).toBe(0); return done.stdout.transform("trim", (text) => text.trim()); };"#,
);

/// As [`Project::suite`], with the image `debian`, the services `idle` and `node(script)`, and
/// `sh(ctx, service, command)`, which gives the output of a command that has to succeed.
pub fn stack(source: &str) -> Project {
    Project::suite(&format!("{SHORTHANDS}{source}"))
}

/// These tests, in an environment with no service.
pub fn bare(tests: &str) -> Project {
    Project::suite(&format!(
        r#"export const env = defineEnvironment({{ name: "bare", services: {{}} }});{tests}"#
    ))
}
