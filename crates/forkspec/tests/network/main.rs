//! Networks, replicas, published ports, and the hosts that are let through.

mod allowed;
mod ipv6;
mod networks;
#[path = "../project/mod.rs"]
mod project;
mod published;
mod refusals;

use project::Project;

/// Answers with its host name and its caller on port 3000, and echoes on port 7000.
const SERVER: &str = include_str!("server.cjs");

/// A project whose `tests` have `env`, from a compose file, and `from`, which runs a probe.
fn compose(file: &str, more: &str, tests: &str) -> Project {
    let source = format!(
        r#"
        import {{ defineFake }} from "forkspec";
        import {{ fromCompose }} from "forkspec/components";
        const services = fromCompose("compose.yaml");
        export const env = defineEnvironment({{ name: "network", services, {more} }});
        const text = async (ctx, url) => (await ctx.fetch(url)).text();
        const from = async (ctx, service, expected) => {{
          const {{ stdout, stderr }} = await ctx.exec(service, ["node", "/server.cjs", ...Object.keys(expected)]);
          expect(stderr).toBe("");
          expectRaw(`from ${{service}}`, JSON.parse(stdout.unwrap())).toEqual(expected);
        }};
        const twice = (name, parent, body) => [1, 2].map((n) => env.test(`${{name}} ${{n}}`, {{ dependsOn: parent }}, body));
        {tests}"#
    );
    let base = r#"x-node: &node { image: forkspec/node, command: node /server.cjs, expose: [3000], volumes: ["./server.cjs:/server.cjs"] }"#;
    let file = format!("{base}\n{}", file.replace("\n        ", "\n"));
    Project::suite(&source).file("compose.yaml", &file).file("server.cjs", SERVER)
}
