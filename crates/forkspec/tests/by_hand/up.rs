//! Working in the fork that `up` holds.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::project::{Project, Run};
use crate::stack::stack;
use crate::window::Window;

const CALL: &str = "await (await ctx.fetch('http://app/')).text()";

/// Its `app` counts calls in memory. `more` adds to the environment.
pub fn counter(more: &str) -> Project {
    stack(&format!(
        r#"import {{ replayFake }} from "forkspec";
        export const env = defineEnvironment({{ name: "counter", services: {{
          app: {{ ports: [80], ...node(`let n = 0; require("http").createServer((q, r) => {{
            if (q.url === "/crash") process.exit(3);
            console.log("asked " + q.url);
            r.end("call " + ++n);
          }}).listen(80)`) }},
        }}, {more} }});
        const first = env.test("first", async (ctx) => {{ console.log("said", process.env.KEY); return {CALL}; }});
        env.test("breaks", {{ dependsOn: first }}, async (ctx) => {{
          const mark = await sh(ctx, "app", "cat /proc/sys/kernel/random/uuid | tee /mark");
          await ctx.fetch("http://app/crash").catch(() => assert.fail(`${{mark}}`));
        }});"#
    ))
}

/// Ends the project's fork however the test ends.
pub struct Down<'a>(pub &'a Project);

struct Up<'a> {
    project: &'a Project,
    _down: Down<'a>,
    address: String,
}

impl<'a> Up<'a> {
    fn start(project: &'a Project, mut command: Command) -> Self {
        let run = Run::from(command.args(["--detach", "--json"]).output().unwrap()).exits(0);
        let json: Value = serde_json::from_str(&run.stdout).unwrap();
        Self {
            project,
            _down: Down(project),
            address: json["ports"][0]["address"].as_str().unwrap().into(),
        }
    }

    #[track_caller]
    fn says(&self, args: &[&str]) -> String {
        self.project.run(args).exits(0).stdout.trim_end().into()
    }

    #[track_caller]
    fn eval(&self, code: &str) -> String {
        self.says(&["eval", "--up", code])
    }

    #[track_caller]
    fn refuses(&self, args: &[&str], words: &str) {
        let errors = self.project.run(args).exits(2).stderr;
        assert!(errors.contains(words), "{errors}");
    }

    fn spawn(&self, args: &[&str]) -> Child {
        self.project.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Calls the app from the host, and leaves the connection open.
    fn get(&self) -> (String, TcpStream) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.address).unwrap(), [0; 999]);
        stream.write_all(b"GET / HTTP/1.1\r\nHost: app\r\n\r\n").unwrap();
        let length = stream.read(&mut answer).unwrap();
        (String::from_utf8_lossy(&answer[..length]).lines().last().unwrap().into(), stream)
    }
}

impl Drop for Down<'_> {
    fn drop(&mut self) {
        self.0.run(&["down"]);
    }
}

fn is_reset(mut stream: TcpStream) -> bool {
    stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::ConnectionReset)
}

#[test]
fn the_fork_that_is_up_is_entered_snapshotted_and_rewound() {
    let project = counter("");
    assert!(project.run(&["eval", "--up", "1"]).exits(2).stderr.contains("is not up"));
    let up = Up::start(&project, project.command(&["up", "--after", "first"]));
    assert_eq!(
        up.eval(&format!("globalThis.kept = 7; [ctx.parent, {CALL}].join()")),
        "call 1,call 2"
    );
    up.says(&["shell", "--up", "--", "sh", "-c", "echo one >/file"]);

    let (answer, open) = up.get();
    assert_eq!(answer, "call 3");
    up.says(&["snapshot", "three"]);
    assert!(is_reset(open));
    up.eval("kept++; await ctx.exec('app', 'echo two >/file')");
    assert_eq!(up.get().0, "call 4");
    up.says(&["snapshot", "four"]);

    // A shell keeps no snippet waiting, but it stands in the way of a snapshot.
    let mut window = Window::open(&project, &["shell", "--up", "app"]);
    window.until("In app, in the fork that is up.");
    window.press("cat /file\r");
    window.until("two");
    assert_eq!(up.eval("kept"), "8");
    up.refuses(&["snapshot", "five"], "a shell is open");
    let (_, open) = up.get();
    assert_eq!(up.says(&["rewind", "three"]), "Back at three");
    assert_eq!((window.exit_code(), is_reset(open)), (Some(137), true));
    assert_eq!((up.get().0, up.eval("kept")), ("call 4".into(), "7".into()));
    assert_eq!(up.says(&["shell", "--up", "--", "cat", "/file"]), "one");

    // Neither a throw nor a crash ends it.
    project.run(&["eval", "--up", "kept = 0; throw new Error('no')"]).exits(1);
    let mistyped = project.run(&["eval", "--up", "1;\nkept kept ("]).exits(1);
    assert!(mistyped.stderr.contains("line 2 of the snippet: Expected"), "{}", mistyped.stderr);
    let crash = project.run(&["eval", "--up", "await ctx.fetch('http://app/crash')"]).exits(1);
    assert!(crash.stderr.contains("service \"app\" exited with code 3"), "{}", crash.stderr);
    assert_eq!(up.eval(&format!("await ctx.restartService('app'); kept + ({CALL})")), "0call 1");
    up.says(&["rewind", "four"]);
    assert_eq!(up.get().0, "call 5");

    // What a snippet gives after its time is up is not taken for the next one's value.
    let late = "await new Promise((go) => { globalThis.go = go }); 'late'";
    project.run(&["eval", "--up", "--timeout", "1", late]).exits(1);
    assert_eq!(up.eval("go(); await Bun.sleep(50); 'own'"), "own");

    // Two callers take turns, and one that is killed leaves nothing in the way.
    let slow = "const before = kept; await Bun.sleep(100); kept = before + 1";
    for caller in [slow, slow].map(|code| up.spawn(&["eval", "--up", code])) {
        Run::from(caller.wait_with_output().unwrap()).exits(0);
    }
    let script = "echo $$; until test -e /hung; do sleep 0.02; done; echo; exec sleep 1000";
    let mut shell = up.spawn(&["shell", "--up", "--", "sh", "-c", script]);
    let mut lines = BufReader::new(shell.stdout.take().unwrap()).lines().map(Result::unwrap);
    let pid = lines.next().unwrap();
    let hang = "await ctx.exec('app', 'touch /hung'); await new Promise(() => {})";
    let hung = up.spawn(&["eval", "--up", hang]);
    lines.next().unwrap();
    for mut caller in [hung, shell] {
        caller.kill().and_then(|()| caller.wait()).unwrap();
    }
    assert_eq!(up.eval("kept"), "10");
    up.says(&["shell", "--up", "--", "sh", "-c", &format!("while kill -0 {pid}; do :; done")]);
    up.says(&["snapshot", "four"]);

    up.says(&["snapshot", "--delete", "three"]);
    let list: Value = serde_json::from_str(&up.says(&["snapshot", "--json"])).unwrap();
    assert_eq!((&list["snapshots"][0]["name"], list["snapshots"].get(1)), (&json!("four"), None));
    up.refuses(&["rewind", "fuor"], "there is no snapshot \"fuor\"");
    up.refuses(&["snapshot", "../x"], "no name for a snapshot");
    up.refuses(&["snapshot", "start"], "the state that `up` began with");
    up.refuses(&["eval", "--up", "--no-record", "1"], "cannot be used with");
    up.says(&["rewind", "start"]);
    assert_eq!(up.get().0, "call 2");

    let control = std::fs::read(project.path().join(".forkspec/up/control")).unwrap();
    let control: Value = serde_json::from_slice(&control).unwrap();
    assert!(call_as(0, &control, &control["token"]).contains("four"));
    assert!(call_as(0, &control, &json!("a guess")).contains("only the user who started"));
    assert!(call_as(65534, &control, &control["token"]).contains("only the user who started"));
    project.run(&["down"]).exits(0);
    up.refuses(&["rewind"], "is not up");
}

fn call_as(uid: u32, control: &Value, token: &Value) -> String {
    let address = SocketAddr::from_abstract_name(control["socket"].as_str().unwrap()).unwrap();
    let connect = std::thread::spawn(move || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(uid)).unwrap();
        UnixStream::connect_addr(&address).unwrap()
    });
    let mut stream = connect.join().unwrap();
    // A refusal may come first.
    let _ = stream.write_all(format!("{token}\n\"ListSnapshots\"\n").as_bytes());
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
fn a_snippet_runs_where_a_test_failed_unless_that_is_outdated() {
    let project = counter("");
    let args = ["--reporter", "failures", "--show-output", "--env", "KEY=hunter2hunter2"];
    let run = project.test(&args).exits(1);
    let start = "PASS first logged\n  │ said [secret:KEY]\n\nFAIL breaks ─";
    assert!(run.stdout.starts_with(start) && run.stderr.is_empty(), "{}", run.output());

    let eval = || {
        let code = "[ctx.parent, await ctx.exec('app', 'cat /mark').then((it) => it.stdout)]";
        let run = project.run(&["eval", args[3], args[4], "--json", "--after", "breaks", code]);
        let run = run.exits(0);
        assert!(run.stderr.contains("this is where \"breaks\" failed"), "{}", run.stderr);
        let json: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!((&json["failedTest"], &json["value"][0]), (&json!("breaks"), &json!("call 1")));
        assert!(json["notes"][1].as_str().unwrap().contains("exited with code 3"), "{json}");
        json["value"][1].as_str().unwrap().trim().to_owned()
    };
    let message = run.test("breaks")["error"]["message"].as_str().unwrap();
    assert!(message.contains(&eval()));
    let index = std::fs::read_to_string(project.path().join("forkspec/index.ts")).unwrap();
    project.write("forkspec/index.ts", &format!("{index}// An edit.\n"));
    assert!(!message.contains(&eval()));
}

#[test]
fn stress_an_endless_loop_costs_only_the_suites_process() {
    let project = counter("");
    let up = Up::start(&project, project.command(&["up", "--after", "first"]));
    let run = project.run(&["eval", "--up", "--timeout", "1", "for (;;);"]).exits(1);
    assert!(run.stderr.contains("was started again"), "{}", run.stderr);
    assert_eq!(up.eval(&format!("[ctx.parent, {CALL}].join()")), ",call 2");
    up.says(&["snapshot", "renewed"]);
    up.says(&["rewind"]);
    assert_eq!(up.eval(CALL), "call 3");
}

#[test]
fn stress_a_fork_that_cant_be_snapshotted_says_why_and_runs_on() {
    let project =
        counter(r#"fakes: { pay: replayFake({ name: "Pay", hostnames: ["pay.test"] }) }"#);
    let up = Up::start(&project, project.command(&["up", "--record", "pay"]));
    assert_eq!(up.eval(CALL), "call 1");
    up.refuses(&["snapshot", "a"], "a fork that records can't be snapshotted");
    up.refuses(&["rewind"], "a fork that records can't be rewound");
    drop(up);

    let mut without_criu = project.command(&["up", "--after", "first"]);
    without_criu.env("FORKSPEC_CRIU", "/bin/false");
    let up = Up::start(&project, without_criu);
    up.refuses(&["snapshot", "a"], "a snapshot needs CRIU");
    assert_eq!(up.get().0, "call 2");
    assert_eq!(up.says(&["rewind"]), "Back at start");
    assert_eq!(up.get().0, "call 2");
    drop(up);

    // Only a freeze shows that a process watches a deleted file.
    let up = Up::start(&project, project.command(&["up"]));
    let watch = "fs.openSync('/f', 'w'); fs.watch('/f'); fs.unlinkSync('/f'); console.log()";
    up.says(&["shell", "--up", "--", "sh", "-c", "(node -e \"$0\" &) | head -1", watch]);
    up.refuses(&["snapshot", "a"], "the fork runs on as it was");
    assert_eq!((up.get().0, up.eval(CALL)), ("call 1".into(), "call 2".into()));
}
