//! `forkspec run --each`

use crate::list;
use crate::project::{Project, Run};

const ASK: &str = "ask() { curl --silent --show-error localhost:3000/$1; }";

fn each(project: &Project, flags: &[&str]) -> Run {
    let record = tempfile::NamedTempFile::new().unwrap();
    let given = ["run", "--each", "e2e/**/*.{sh,bash}", "--json", record.path().to_str().unwrap()];
    let run = project.run(&[&given, flags, &["--", "sh", "{}"]].concat());
    Run { record: serde_json::from_slice(&std::fs::read(record.path()).unwrap()).unwrap(), ..run }
}

fn script(project: &Project, name: &str, text: &str) {
    project.write(&format!("e2e/{name}"), &format!(". ./ask.sh\n{text}"));
}

#[test]
fn each_file_is_a_test_with_a_fork_and_the_usual_reports() {
    let project = list().file("ask.sh", ASK);
    script(&project, "a $(touch x).sh", r#"[ "$(ask add/a)" = a ]"#);
    script(&project, "deep/b.bash", r#"[ "$(ask add/b)" = b ]"#);
    script(&project, "dies.sh", "ask crash/50");
    script(&project, "flaky.sh", r#"[ "$(ask add/c)" = c ] && ! mkdir tried"#);
    script(&project, "hangs.sh", "sleep 600 & wait");
    script(&project, "wrong.sh", "ask add/mine; echo ' is not it'; exit 4");
    let run = each(&project, &["--retries", "1", "--timeout", "3"]).exits(1);
    let statuses = Vec::from_iter(run.statuses().into_iter().map(|(_, status)| status));
    assert_eq!(
        statuses,
        ["passed", "passed", "failed", "flaky", "failed", "failed"],
        "{}",
        run.output()
    );
    let run = run.says("service \"web\" exited with code 3").says("sh timed out after 3 s");
    run.says("sh exited with code 4").says("mine is not it").says("asked for add/mine");
    assert!(!project.path().join("x").exists());

    let look = "fetch('http://localhost:3000/list').then((it) => it.text()).then(console.log)";
    project
        .run(&["shell", "e2e/wrong.sh", "web", "--", "node", "-e", look])
        .exits(0)
        .says("mine\n");
    project
        .run(&["run", "--each", "*.hurl", "--", "true"])
        .exits(2)
        .says("--each *.hurl: no file matches");
    project.run(&["run", "--", "no-such-program"]).exits(2).says("could not run no-such-program");
}

#[test]
fn affected_follows_what_each_command_opened_and_runs_those_that_it_cant_follow() {
    let (project, hosts) = (
        list().file("ask.sh", ASK).file("data", "1"),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    script(&project, "a.sh", "cat data; ask list > result");
    script(&project, "b.sh", "ask list");
    script(
        &project,
        "c.sh",
        &format!("bash -c ': > /dev/tcp/127.0.0.1/{}'", hosts.local_addr().unwrap().port()),
    );
    let affected = || {
        let run = each(&project, &["--affected"]).exits(0);
        eprint!("{}", run.output());
        run.statuses()
            .iter()
            .filter(|it| it.1 == "passed")
            .map(|it| &it.0[4..5])
            .collect::<String>()
    };
    assert_eq!(affected(), "abc");
    project.write("data", "2");
    script(&project, "d.sh", "ask list");
    assert_eq!(affected(), "acd");
    assert_eq!(affected(), "c");
    project.write("new.txt", "");
    assert_eq!(affected(), "abcd");
}
