use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::project::Project;

fn project() -> Project {
    Project::suite(
        r#"
        export const env = defineEnvironment({
          name: "held",
          services: {
            app: {
              image: { type: "registry", reference: "forkspec/node" },
              command: ["node", "-e", `let n = 0; require("http").createServer((_, r) => r.end("call " + ++n)).listen(80)`],
              tls: [{ hostname: "app.test", port: 80 }],
              ports: [80],
            },
          },
        });
        const first = env.test("first", async (ctx) => void (await ctx.fetch("http://app/")));
        env.test("second", { dependsOn: first }, async (ctx) => (await (await fetch("http://app/")).text()));
        const broken = env.test("broken", () => expectRaw("one", 1).toBe(2));
        env.test("blocked", { dependsOn: broken }, () => {});
        "#,
    )
}

fn get(address: &str) -> std::io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    stream.write_all(b"GET / HTTP/1.0\r\nHost: app.test\r\n\r\n")?;
    stream.read_to_string(&mut answer)?;
    Ok(answer.split("\r\n\r\n").nth(1).unwrap_or_default().into())
}

#[test]
fn eval_prints_a_snippets_value_or_its_failure() {
    let project = project();
    let code =
        "const r = await ctx.fetch('https://app.test/'); console.log('aside'); await r.text()";
    let run = project.run(&["eval", code]).exits(0);
    assert_eq!(run.stdout, "call 1\n");
    assert!(run.stderr.ends_with("aside\n"));

    let code = "const r: unknown = await (await ctx.fetch('http://app/')).text(); return [ctx.parent, r, 1n]";
    let run = project.run(&["eval", "--json", "--after", "second", code]).exits(0);
    let record: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!(
        (&record["value"], &record["events"][0]["kind"]),
        (&json!(["call 2", "call 3", "1"]), &json!("http"))
    );

    let run = project
        .run(&["eval", "expect((await ctx.fetch('http://app/')).status).toBe(404)"])
        .exits(1);
    assert!(
        run.stdout.is_empty() && run.stderr.contains("GET http://app/ → 200"),
        "{}",
        run.output()
    );
    assert!(
        project
            .run(&["eval", "--after", "blocked", "1"])
            .exits(2)
            .stderr
            .contains("test \"broken\" failed")
    );
    assert!(
        project
            .run(&["eval", "--after", "secnod", "1"])
            .exits(2)
            .stderr
            .contains("did you mean \"second\"?")
    );
}

#[test]
fn up_serves_on_loopback_until_ctrl_c() {
    let project = project();
    let mut up = project.command(&["up"]).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(up.stdout.take().unwrap()).lines().map(Result::unwrap);
    let lines: Vec<_> = lines.take_while(|line| !line.starts_with("It is up")).collect();
    let address = lines[0].strip_prefix("app:80").unwrap().trim();
    let answer = get(address);
    kill_process(Pid::from_child(&up), Signal::INT).unwrap();
    assert_eq!(up.wait().unwrap().code(), Some(0));
    assert_eq!((answer.unwrap().as_str(), address.starts_with("127.0.0.1:")), ("call 1", true));
    assert!(get(address).is_err());
}

#[test]
fn a_detached_up_lasts_until_down() {
    let project = project();
    let up = project.run(&["up", "--detach", "--json", "--after", "first"]).exits(0);
    let up: Value = serde_json::from_str(&up.stdout).unwrap();
    let answers = [0, 1].map(|index| get(up["ports"][index]["address"].as_str().unwrap()).ok());
    let again = project.run(&["up", "--detach"]);
    project.run(&["down"]).exits(0);

    assert_eq!(answers, [Some("call 2".into()), Some("call 3".into())]);
    assert_eq!(up["ports"][1]["hostnames"], json!(["app.test"]));
    assert!(
        std::fs::read_to_string(up["ca"].as_str().unwrap())
            .unwrap()
            .starts_with("-----BEGIN CERTIFICATE")
    );
    assert!(again.exits(2).stderr.contains("already up"));
    assert_eq!(project.run(&["down"]).exits(0).stderr, "nothing was up\n");
    assert!(
        project
            .run(&["up", "--detach", "--after", "blocked"])
            .exits(2)
            .stderr
            .contains("test \"broken\" failed")
    );
}
