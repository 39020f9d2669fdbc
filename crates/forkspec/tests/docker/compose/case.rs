//! A compose file of probes, and what they report under Compose and under forkspec.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::daemon::Docker;
use crate::project::{Project, Run};

/// Each value, by who saw it and by the fact's name.
pub type Facts = BTreeMap<(String, String), String>;

const DOCKERFILE: &str = r#"FROM forkspec/debian
RUN useradd --uid 1000 --create-home --groups video app && mkdir -p /cache /srv/folder \
 && echo kept > /srv/kept && touch /cache/old /srv/folder/inner && chown app /srv/kept && chmod 775 /srv
ENV FROM_IMAGE=kept
COPY --chmod=755 probe.pl /probe
ENTRYPOINT ["/probe"]
CMD ["from-the-image"]
"#;

/// What the cases may name.
const FILES: [(&str, &str); 11] = [
    ("Dockerfile", DOCKERFILE),
    ("probe.pl", include_str!("probe.pl")),
    ("forkspec/index.ts", include_str!("suite.ts")),
    (".env", "GREETING='grüß dich'\n"),
    ("web.env", "SIZE=2\nQUOTED=\"a \\\"b\\\"\" # a comment\nJOINED=${GREETING}!\n"),
    ("token.txt", "opens"),
    ("site/index.html", "<h1>shop</h1>\n"),
    ("site/inner/note", "hidden"),
    ("more/more.env", "BESIDE=yes\n"),
    ("more/base.yaml", "services: { base: { image: probe, user: app, env_file: more.env } }"),
    (
        "more/included.yaml",
        "services: { included: { image: probe, command: included, env_file: more.env } }",
    ),
];

/// Who saw what the host sees, and who reports again after the stops.
const HOST: &str = "(host)";
const WITNESS: &str = "witness";

/// Every service whose image is `probe` is asked. `x-localhost` lists ports to try from the host,
/// and `x-stop` services to stop afterwards.
pub struct Case {
    text: &'static str,
    /// The file as Compose understands it.
    pub config: Value,
}

impl Case {
    pub fn new(text: &'static str) -> Self {
        let config = compose(&project(text), &["config", "--format", "json"]).exits(0);
        Self { text, config: serde_json::from_str(&config.stdout).unwrap() }
    }

    fn services(&self) -> impl Iterator<Item = (&String, &Value)> {
        let all = self.config["services"].as_object().unwrap().iter();
        all.filter(|(_, service)| service["deploy"]["replicas"] != 0)
    }

    fn probes(&self) -> Vec<&str> {
        let probes = self.services().filter(|(_, service)| service["image"] == "probe");
        probes.map(|(key, _)| key.as_str()).collect()
    }

    /// Compose leaves `x-` keys out of its JSON.
    fn list(&self, key: &str) -> Vec<&str> {
        let line = self.text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(": ["));
        line.map_or(vec![], |line| line.trim_end_matches(']').split(", ").collect())
    }

    pub fn under_docker(&self) -> Facts {
        let (docker, project) = (Docker::shared(), project(self.text));
        // Two tests may run one case, and all cases build one image.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        compose(&project, &["build"]).exits(0);
        compose(&project, &["up", "--detach"]).exits(0);
        let listed =
            compose(&project, &["ps", "--all", "--format", "{{.Service}} {{.ID}}"]).exits(0);
        let ids: BTreeMap<_, _> =
            listed.stdout.lines().filter_map(|it| it.split_once(' ')).collect();
        let ask = |key: &str| {
            let mut tries = (0..50).map(|at| {
                // A service may be between two starts.
                thread::sleep(Duration::from_millis(at.min(1) * 200));
                docker.run(&project, &["exec", ids[key], "/probe", "--ask", key])
            });
            let run = tries.find(|run| run.code == Some(0) || run.stderr.contains("not answer"));
            run.unwrap().exits(0).stdout
        };

        let mut facts = Facts::new();
        let keys: Vec<_> = ids.keys().copied().collect();
        add(&mut facts, HOST, &format!("services\t{}", keys.join(" ")));
        for key in self.probes() {
            add(&mut facts, key, &ask(key));
        }
        for port in self.list("x-localhost") {
            let answer = docker.on_network(|| who_is_at(port)).unwrap_or("refused".into());
            add(&mut facts, HOST, &format!("localhost:{port}\t{answer}"));
        }
        if !self.list("x-stop").is_empty() {
            compose(&project, &[vec!["stop"], self.list("x-stop")].concat()).exits(0);
            add(&mut facts, WITNESS, &ask(WITNESS));
        }
        compose(&project, &["down", "--volumes", "--timeout", "0"]).exits(0);
        facts
    }

    /// The facts of each of two sibling tests, by how it got its fork.
    pub fn under_forkspec(&self, engine: &str, ignore: &[String]) -> Vec<(&'static str, Facts)> {
        let plan = json!({
            "ignore": ignore,
            "probes": self.probes(),
            "localhost": self.list("x-localhost"),
            "stop": self.list("x-stop"),
        });
        let project = project(self.text).file("forkspec/plan.json", &plan.to_string());
        let run = project.test(&["--engine", engine, "--no-cache=snapshots"]).passes(3);
        let fork = |test: &Value| match (engine, &test["forkMs"]) {
            ("criu", Value::Null) => "live",
            ("criu", _) => "restored",
            _ => "replayed",
        };
        run.tests()[1..].iter().map(|test| (fork(test), facts_of(&run, test))).collect()
    }
}

pub fn project(compose_file: &str) -> Project {
    let files = FILES.into_iter().chain([("compose.yaml", compose_file)]);
    files.fold(Project::empty(), |project, (path, text)| project.file(path, text))
}

pub fn compose(project: &Project, args: &[&str]) -> Run {
    Docker::shared().run(project, &[&["compose", "--progress", "plain"], args].concat())
}

fn who_is_at(port: &str) -> Option<String> {
    let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).ok()?;
    let mut answer = String::new();
    stream.write_all(b"GET / HTTP/1.0\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok()?;
    answer.lines().last().map(str::to_owned)
}

/// A second report of one service is that after the stops.
fn add(facts: &mut Facts, who: &str, report: &str) {
    let is_second = facts.contains_key(&(who.to_owned(), "place".to_owned()));
    let who = if is_second { format!("{who} after the stops") } else { who.to_owned() };
    for line in report.lines() {
        let (fact, value) = line.split_once('\t').unwrap();
        facts.insert((who.clone(), fact.to_owned()), value.to_owned());
    }
}

fn facts_of(run: &Run, test: &Value) -> Facts {
    let mut facts = Facts::new();
    for warning in run.record["warnings"].as_array().unwrap() {
        add(&mut facts, HOST, &format!("warning {}\t{}", warning["message"], warning["details"]));
    }
    for event in test["events"].as_array().unwrap() {
        if event["kind"] == "step" {
            add(&mut facts, HOST, event["label"].as_str().unwrap());
        } else if event["kind"] == "exec" {
            assert!(event["exitCode"] == 0 && event["stdout"]["truncated"] == false, "{event:#}");
            let key = event["command"].as_str().unwrap().rsplit(' ').next().unwrap();
            add(&mut facts, key, event["stdout"]["text"].as_str().unwrap());
        }
    }
    facts
}
