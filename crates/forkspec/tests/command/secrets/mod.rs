//! No output of a run holds a secret, whether the run passes or fails.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use crate::project::{Project, Run};
use crate::search::Search;

const REPORTS: [&str; 5] = ["--verbose", "--junit", "out/junit.xml", "--html", "out/timeline.html"];
/// What the server issues or the test sends. No flag names any of them.
const UNDECLARED: &str =
    "access session cookie csrf header database basic form typed answer key jwt helper";

struct Leaky {
    project: Project,
    search: Search,
    variables: [(&'static str, String); 4],
    canaries: Vec<String>,
}

/// New on each run, so that no earlier one can have left it anywhere.
fn canary() -> String {
    let random = fs::read_to_string("/proc/sys/kernel/random/uuid").unwrap().replace('-', "");
    format!("canary{random:.24}")
}

impl Leaky {
    fn new() -> Self {
        let (mut issued, mut canaries) = (json!({}), vec![canary(), canary()]);
        let variables = [
            ("SETTING", format!("{}/a+b c&\"é", canaries[0])),
            ("OTHER", canaries[1].clone()),
            ("NODE_ENV", "production".into()),
            ("WANTED", "fails on a page".into()),
        ];
        for name in UNDECLARED.split(' ') {
            let start = match name {
                "key" => "sk_live_",
                "jwt" => "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.",
                _ => "",
            };
            canaries.push(canary());
            issued[name] = format!("{start}{}", canaries.last().unwrap()).into();
        }
        // A text that was cut keeps a beginning, and one that was split an end.
        let parts = canaries.iter().flat_map(|canary| [&canary[..14], &canary[16..]]);
        let canaries = parts.map(String::from).collect();
        let project = Project::empty()
            .file("forkspec/index.ts", include_str!("suite.ts"))
            .file("app/server.js", include_str!("server.js"))
            .file("app/issued.json", &issued.to_string());
        Self { project, search: Search::begin(), variables, canaries }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        for (name, value) in &self.variables {
            command.args(["--env", name]).env(name, value);
        }
        command
    }

    fn test(&self, args: &[&str]) -> Run {
        self.project.record(self.command(&[&["test", "--no-check"], &REPORTS[..], args].concat()))
    }

    /// The outputs that hold a canary.
    fn leaks(&self, run: &Run) -> Vec<PathBuf> {
        let mut places = self.search.project(&self.project.path().join(".forkspec"));
        let reports = [REPORTS[2], REPORTS[4]];
        places.add("reports", reports.map(|file| self.project.path().join(file)));
        let said = [("terminal", run.output()), ("record", run.record.to_string())];
        places.add("output", said.map(|(name, text)| self.search.file(name, text)));
        places.add("timeline", [self.search.file("blocks", self.timeline_blocks())]);
        let canaries: Vec<_> = self.canaries.iter().map(String::as_str).collect();
        self.search.find(&canaries, &places).into_iter().map(|(_, path)| path).collect()
    }

    fn timeline_blocks(&self) -> Vec<u8> {
        let html = fs::read_to_string(self.project.path().join("out/timeline.html")).unwrap();
        let block = Regex::new(r#"<script type="text/plain" id="[^"]+">([^<]+)<"#).unwrap();
        let blocks: String = block.captures_iter(&html).map(|it| format!("{}\n", &it[1])).collect();
        let mut decode = Command::new("sh");
        decode.args(["-c", r#"base64 -d "$0" | gunzip"#]).arg(self.search.file("packed", blocks));
        let decoded = decode.output().unwrap();
        assert!(decoded.status.success() && !decoded.stdout.is_empty());
        decoded.stdout
    }

    #[track_caller]
    fn assert_clean(&self, run: Run) -> Run {
        assert_eq!(self.leaks(&run), [] as [&Path; 0], "{}", run.output());
        run
    }

    fn attachment(&self, test: &Value, kind: &str) -> PathBuf {
        let mut all = test["attachments"].as_array().unwrap().iter();
        let file = all.find(|file| file["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"));
        self.project.path().join(file["path"].as_str().unwrap())
    }
}

/// Whether a picture has pixels that are red, and whether it has some that are blue.
fn colours(png: &Path) -> [bool; 2] {
    let mut reader = png::Decoder::new(Cursor::new(fs::read(png).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let samples = reader.next_frame(&mut pixels).unwrap().color_type.samples();
    [[255, 0, 0], [0, 0, 255]].map(|colour| pixels.chunks(samples).any(|it| it[..3] == colour))
}

#[test]
fn canaries_are_in_no_output_of_a_run_that_passes_or_one_that_fails() {
    let leaky = Leaky::new();
    let passed = leaky.assert_clean(leaky.test(&["--filter", "passes"]).exits(0));
    let login = &passed.test("passes in production")["events"][0];
    assert_eq!(login["url"], "http://app/login?q=[secret:SETTING]");
    // A reader can follow a token, also into a test that doesn't say what it is.
    let body = login["responseBody"]["text"].as_str().unwrap();
    let token = serde_json::from_str::<Value>(body).unwrap()["access_token"].clone();
    let echo = &passed.test("passes with [secret:OTHER]")["events"][0]["command"];
    assert!(echo.as_str().unwrap().contains(token.as_str().unwrap()), "{token} {echo}");

    let failed = leaky.assert_clean(leaky.test(&["--filter", "fails"]).exits(1));
    let words = [r#"expected  "[secret:OTHER]""#, r#"actual    "[secret:SETTING]""#, "│ FATAL: no"];
    assert!(words.iter().all(|words| failed.stdout.contains(words)), "{}", failed.stdout);
    let page = failed.test("fails on a page");
    assert_eq!(colours(&leaky.attachment(page, "screenshot")), [false, true]);
    let replay = fs::read_to_string(leaky.attachment(page, "replay")).unwrap();
    assert!(replay.contains("Ordinary text") && replay.contains("[secret:SETTING]"));
    assert!(replay.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));

    // The search finds one that is planted, also where only the timeline's blocks have it.
    let console = leaky.attachment(page, "console");
    fs::write(&console, leaky.variables[0].1.repeat(50)).unwrap();
    leaky.project.run(&["report", "--out", "out/timeline.html"]).exits(0);
    let found = leaky.leaks(&failed);
    let names: Vec<_> = found.iter().filter_map(|path| path.file_name()?.to_str()).collect();
    assert_eq!(names, ["default.console.txt", "blocks"]);
    fs::remove_file(console).unwrap();

    for (stage, words) in
        [("BREAK=load", "no use for [secret:SETTING]"), ("BREAK=boot", "[secret:")]
    {
        let broken = leaky.assert_clean(leaky.test(&["--env", stage]).exits(2));
        assert!(broken.stderr.contains(words), "{}", broken.stderr);
    }
    let by_hand = |args: &[&str]| Run::from(leaky.command(args).output().unwrap()).exits(0);
    leaky.assert_clean(by_hand(&["list", "--json"]));
    let code = "await ctx.fetch('http://app/?q=' + process.env.OTHER); process.env.OTHER";
    let evaluated: Value =
        serde_json::from_str(&by_hand(&["eval", "--json", code]).stdout).unwrap();
    assert_eq!(evaluated["value"], leaky.variables[1].1);
    assert_eq!(evaluated["events"][0]["url"], "http://app/?q=[secret:OTHER]");
}
