//! After a recording, the secret is nowhere. A canary that is planted is found everywhere.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::project::Run;
use crate::search::{Places, Search, base64, encodings, family, gzip, run_folder};
use crate::shop::{ask, cassette, recording, shop};
use crate::upstream::{Upstream, path, reply};

const TESTS: &str = r#"
    const replays = env.test("replays", async (ctx) => {
      expect(await ask(ctx, "/echo")).toContain("pay-placeholder");
      expect(await ask(ctx, "/packed")).toContain("pay-placeholder");
    });
    for (const name of ["one", "two"]) env.test(name, { dependsOn: replays }, async (ctx) => {
      await ctx.exec("app", "touch /tmp/waiting");
      await Bun.sleep(1e6);
    });"#;

/// It is made up here, so that no file holds it beforehand, this program included.
fn canary() -> String {
    let random = || RandomState::new().hash_one(0);
    format!("1/{:016x}{:016x}+?z", random(), random())
}

/// A command in the background, with its output in a file.
struct Background {
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Background {
    fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let append = || File::options().append(true).open(&log).unwrap();
        Self { child: command.stdout(append()).stderr(append()).spawn().unwrap(), log }
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into()
    }

    fn wait_until(&mut self, condition: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(600);
        while !condition(self) {
            let is_running = self.child.try_wait().unwrap().is_none();
            assert!(is_running && Instant::now() < deadline, "{}", self.output());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn stop(&mut self) -> Option<i32> {
        if self.child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        }
        self.child.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Echoes the secret and its own token in every encoding, and the planted canary too, which no
/// fake has declared.
fn tattler(secret: &str, token: &str, planted: &str) -> Upstream {
    let echo = [secret, token, planted].map(|text| encodings(text).join(" ")).join("\n");
    let header = format!("x-echo: {}", encodings(secret)[..7].join(" "));
    let login = format!("authorization: Basic {}\n", base64(format!("{secret}:").as_bytes()));
    let (bearer, key) =
        (format!("authorization: Bearer {token}\n"), format!("?key={} ", encodings(secret)[1]));
    let issued = format!(r#"{{"access_token":"{token}"}}"#);
    Upstream::start(move |request| match path(request) {
        "/login" if request.contains(&login) => reply(200, &[], &issued),
        _ if !request.contains(&bearer) || !request.contains(&key) => reply(401, &[], "who?"),
        "/packed" => reply(200, &["content-encoding: gzip"], gzip(echo.as_bytes())),
        _ => reply(200, &[&header], format!("{echo}\n{request}")),
    })
}

fn has_waiting_test(command: &Background) -> bool {
    let run = run_folder(&family(command.child.id()));
    let forks = run.and_then(|run| fs::read_dir(run).ok()).into_iter().flatten().flatten();
    forks.into_iter().any(|fork| fork.path().join("app/root/tmp/waiting").exists())
}

/// Asks the app of a running `up`, by way of its port on loopback.
fn ask_by_hand(up: &Background, path: &str) -> String {
    let output = up.output();
    let line = output.lines().find(|line| line.starts_with("app:80 ")).unwrap();
    let mut stream = std::net::TcpStream::connect(line.split(' ').next_back().unwrap()).unwrap();
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_recorded_secret_is_found_nowhere_and_a_planted_one_everywhere() {
    let search = Search::begin();
    let (secret, token, planted) = (canary(), canary(), canary());
    let upstream = tattler(&secret, &token, &planted);
    let project = shop(&planted, TESTS);

    let check = |command: &Background, earlier: &str, expected: &[&str]| {
        let places = search.places(
            project.path(),
            command.child.id(),
            &(earlier.to_string() + &command.output()),
        );
        // Reading all the files takes a while, so it is done once.
        let places = Places::from_iter(search.find(&[&secret, &token, &planted], &places));
        assert_eq!(search.find(&[&secret, &token], &places), BTreeSet::new());
        let kinds: BTreeSet<_> =
            search.find(&[&planted], &places).into_iter().map(|(kind, _)| kind).collect();
        let missed: Vec<_> = expected.iter().filter(|kind| !kinds.contains(*kind)).collect();
        assert!(missed.is_empty(), "the search missed the planted canary in {missed:?}");
    };
    let live = ["arguments", "cache", "disks", "output", "project", "the sandbox's variables"];

    // Each recording shows that the upstream accepted the real secret and the real token.
    let code = format!("[{}, await ctx.logs('app')]", ask("/packed"));
    let mut eval = recording(&project, &upstream, &["eval", "--json", "--secret=PAY_KEY", &code]);
    let mut output = Run::from(eval.env("PAY_KEY", &secret).output().unwrap()).exits(0).output();
    assert!(output.contains("pay-placeholder") && !output.contains("who?"), "{output}");

    let from_command = r#"--secret-command=PAY_KEY=printenv VAULT"#;
    let mut up = Background::start(
        recording(&project, &upstream, &["up", from_command]).env("VAULT", &secret),
    );
    up.wait_until(|up| up.output().contains("It is up"));
    output += &ask_by_hand(&up, "/echo");
    assert!(output.contains("authorization: Bearer forkspec-token-access-"), "{output}");
    check(&up, &output, &live);
    assert_eq!(up.stop(), Some(0), "{}", up.output());
    output += &up.output();
    assert_eq!(cassette(&project).matches(r#""status": 200"#).count(), 3);

    // The secret is still in the runner's variables while it makes snapshots.
    let calls = upstream.received().len();
    let mut test = project.command(&["test", "--engine=criu", "--jobs=1"]);
    let mut test = Background::start(test.env("PAY_KEY", &secret));
    test.wait_until(has_waiting_test);
    check(&test, &output, &[&live[..], &["memory images"]].concat());
    test.stop();
    assert_eq!(upstream.received().len(), calls);

    // The run's record and reports are written as it ends.
    let mut last = search.project(project.path());
    last.add("output", [search.file("output", test.output())]);
    assert_eq!(search.find(&[&secret, &token], &last), BTreeSet::new());
}

#[test]
fn the_search_finds_each_encoding_by_itself() {
    let (search, planted) = (Search::begin(), canary());
    let plain = encodings(&planted);
    let twice: Vec<_> = plain.iter().map(|text| base64(format!("x{text}").as_bytes())).collect();
    let texts = plain.iter().chain(&twice[..11]).enumerate();
    let files: BTreeSet<PathBuf> =
        texts.map(|(index, text)| search.file(&index.to_string(), text)).collect();
    let mut places = Places::default();
    places.add("planted", files.clone());
    places.add("innocent", [search.file("innocent", encodings(&canary()).concat())]);
    let found = search.find(&[&planted], &places).into_iter().map(|(_, file)| file);
    assert_eq!(found.collect::<BTreeSet<_>>(), files);
}
