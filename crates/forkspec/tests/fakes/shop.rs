//! An app that calls a payment API with a placeholder for its key, and a suite for it.

use std::fs;
use std::process::Command;

use crate::project::Project;
use crate::upstream::Upstream;

pub const CASSETTE: &str = "forkspec/cassettes/pay.json";

/// `/PATH` logs in, gets `PATH` from the API, and keeps all that it sees: in memory, on disk and
/// in its log.
const APP: &str = r#"
    const seen = [];
    async function call(path, authorization) {
      const response = await fetch("https://api.pay.test" + path, { headers: { authorization }, redirect: "manual" });
      const body = await response.text();
      seen.push(JSON.stringify([...response.headers]) + body);
      require("fs").appendFileSync("/tmp/seen", seen.at(-1));
      console.log(seen.at(-1));
      return body;
    }
    let token;
    require("http").createServer(async (request, response) => {
      try {
        token ??= JSON.parse(await call("/login", "Basic " + btoa(process.env.PAY_KEY + ":"))).access_token;
        response.end(await call(request.url + "?key=" + process.env.PAY_KEY, "Bearer " + token));
      } catch (error) {
        response.end(String(error));
      }
    }).listen(80);"#;

/// `tests` may use `ask(ctx, path)`, which gives the app's answer. `note` is put in the app's
/// arguments and variables.
pub fn shop(note: &str, tests: &str) -> Project {
    let suite = format!(
        r#"
        import {{ replayFake }} from "forkspec";
        const image = {{ type: "registry", reference: "forkspec/node" }};
        export const env = defineEnvironment({{
          name: "shop",
          services: {{
            app: {{
              image,
              command: ["node", "/app.cjs", {note:?}],
              volumes: [{{ source: "app.cjs", target: "/app.cjs" }}],
              env: {{ PAY_KEY: "pay-placeholder", NOTE: {note:?} }},
              ports: [80],
            }},
          }},
          fakes: {{
            pay: replayFake({{ name: "Pay", hostnames: ["api.pay.test"], mode: "record", secrets: {{ PAY_KEY: "pay-placeholder" }} }}),
          }},
        }});
        const ask = async (ctx, path) => (await ctx.fetch("http://app" + path)).text();
        {tests}"#
    );
    Project::suite(&suite).file("app.cjs", APP)
}

/// The same as `ask`, for a snippet.
pub fn ask(path: &str) -> String {
    format!(r#"await (await ctx.fetch("http://app{path}")).text()"#)
}

/// A command that may record, with the API at `upstream`.
pub fn recording(project: &Project, upstream: &Upstream, args: &[&str]) -> Command {
    let mut command = project.command(args);
    command.arg(format!("--upstream=api.pay.test={}", upstream.url));
    command
}

pub fn cassette(project: &Project) -> String {
    fs::read_to_string(project.path().join(CASSETTE)).unwrap()
}
