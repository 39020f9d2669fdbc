//! Golden files, attachments, soft failures, devices and near misses. The suite is in `pages/`.

use std::fs;
use std::io::{BufRead, BufReader, Cursor};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::list;
use crate::project::{Project, Run};

const KEY: &str = "SHOP_KEY=sk_test_Zq81LmXw93KdPq72RtYb55Nc_and_a_long_tail";
const GOLDENS: &str = "forkspec/tests/goldens.ts-snapshots";
const CALLER: u32 = 4321;

fn pages() -> Project {
    let project = Project::empty();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser/pages/.");
    succeed(Command::new("cp").arg("-r").arg(source).arg(project.path()));
    project
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success());
}

fn test(project: &Project, args: &[&str]) -> Run {
    let run = project.test(&[&["--env", KEY], args].concat());
    assert!(!format!("{}{}", run.output(), run.record).contains("Zq81LmXw"));
    run
}

/// Those of the last attempt, with the one that ended it first.
fn messages(test: &Value) -> Vec<&str> {
    let others = test["error"]["others"].as_array().into_iter().flatten();
    [&test["error"]].into_iter().chain(others).filter_map(|it| it["message"].as_str()).collect()
}

fn attachment(project: &Project, test: &Value, name: &str) -> Vec<u8> {
    let file = list(test, "attachments").iter().find(|file| file["name"] == name).expect(name);
    fs::read(project.path().join(file["path"].as_str().unwrap())).unwrap()
}

/// The page draws its key in green.
#[track_caller]
fn assert_painted_over(png: &[u8]) {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let samples = reader.next_frame(&mut pixels).unwrap().color_type.samples();
    let is_green = |it: &[u8]| it[1].saturating_sub(it[0].max(it[2])) > 100;
    assert!(!pixels.chunks(samples).any(is_green));
    assert!(pixels.chunks(samples).filter(|it| it[..3] == [0x40; 3]).count() > 500);
}

#[test]
fn golden_files_are_written_on_request_and_then_hold() {
    let project = pages();
    let read = |path: &str| fs::read_to_string(project.path().join(path)).unwrap();
    let missing = test(&project, &["--filter", "right"]).exits(1);
    for name in ["looks right", "reads right"] {
        assert!(messages(missing.test(name))[0].starts_with("there is nothing to compare with"));
    }
    assert!(!project.path().join(GOLDENS).exists());

    succeed(Command::new("chown").args(["-R", &format!("{CALLER}:{CALLER}")]).arg(project.path()));
    let chosen = "right|shows the key|afterwards|meant to fail$";
    let mut update =
        project.command(&["test", "--no-check", "--env", KEY, "-u", "--filter", chosen]);
    update.env("SUDO_UID", CALLER.to_string()).env("SUDO_GID", CALLER.to_string());
    let updated = project.record(update).exits(2);
    for file in ["key.png", "key.aria.yml"] {
        assert!(updated.output().contains(&format!("{file} would show a secret")));
    }
    assert_eq!(updated.test("is meant to fail")["status"], "failed");
    assert!(!project.path().join("forkspec/tests/refused.ts-snapshots").exists());
    for file in ["", "looks-right-1.png", "whole.png", "parts/heading.png", "../goldens.ts"] {
        assert_eq!(project.path().join(GOLDENS).join(file).metadata().unwrap().uid(), CALLER);
    }
    assert!(read("forkspec/tests/goldens.ts").contains(r"      - listitem: /Order \\d+/"));
    let tree = format!("{GOLDENS}/main.aria.yml");
    assert!(read(&tree).contains("textbox \"Password\": /.+/\n"));

    test(&project, &["--filter", "right", "--engine", "replay"]).exits(0);
    project.write(&tree, &read(&tree).replace("Your cart", "Your bag"));
    let edited = test(&project, &["--filter", "right", "--affected"]).exits(1);
    assert_eq!(edited.test("looks right")["status"], "unaffected");
    assert!(edited.test("reads right")["error"]["actual"].as_str().unwrap().contains("Your cart"));

    // This pass is no reason to skip the test: the files that it accepted are refused, or undone.
    let whole = project.path().join(GOLDENS).join("whole.png");
    let before = fs::read(&whole).unwrap();
    project.write("page.html", &read("page.html").replace("top: 900px", "top: 300px"));
    test(&project, &["--filter", "looks right", "-u"]).exits(2);
    assert_ne!(fs::read(&whole).unwrap(), before);
    fs::write(&whole, before).unwrap();
    let moved = test(&project, &["--filter", "looks right", "--affected"]).exits(1);
    let moved = moved.test("looks right");
    assert_eq!(messages(moved).iter().filter(|it| it.contains(" pixels differ")).count(), 2);
    for side in ["expected", "actual", "diff"] {
        assert_painted_over(&attachment(&project, moved, &format!("looks-right-1-{side}.png")));
    }
}

#[test]
fn soft_failures_near_misses_and_attachments() {
    let project = pages();
    let run = test(&project, &["--tag", "others"]).exits(1);
    let told = run.tests().iter().filter(|test| test["selected"] == true).map(|test| {
        format!("# {} {}\n{}\n", test["name"], test["status"], messages(test).join("\n"))
    });
    insta::assert_snapshot!(told.collect::<String>());
    assert_eq!(list(&list(run.test("fails softly twice"), "earlierErrors")[0], "others").len(), 1);

    let polled = run.test("polls until nothing fails softly");
    assert_eq!(list(polled, "attachments").len(), 1);
    assert_eq!(attachment(&project, polled, "round.txt"), b"3");
    let file = |name| attachment(&project, run.test("attaches on a phone"), name);
    ["view.png", "whole.png", "key.png"].iter().for_each(|name| assert_painted_over(&file(name)));
    assert_eq!(file("../reply.html"), br#"<script>alert("[secret:SHOP_KEY]")</script>"#);
    assert!(file("wide.csv").starts_with(b"(left out"));
    assert_eq!([file("bytes.bin"), file("bytes (2).bin")], [[255, 0, 1], [255, 0, 2]]);
}

#[test]
fn stress_a_watch_writes_golden_files_only_in_its_first_round() {
    let project = Project::suite(
        r#"export const env = defineEnvironment({ name: "restless", services: {} });
        env.test("differs each time", async (ctx) => {
          const page = await ctx.browser();
          await page.setContent(`<h1>${crypto.randomUUID().replace(/\W|\d/g, "")}</h1>`);
          await expect(page).toMatchAriaSnapshot({ timeout: 300 });
        });"#,
    );
    let mut command = project.command(&["test", "--no-check", "--watch", "-u"]);
    let mut watch = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let rounds = lines.take_while(|line| !line.contains("Watching for changes."));
    let totals: Vec<_> = rounds.filter(|line| line.starts_with("Tests ")).take(3).collect();
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_eq!(totals, ["Tests    1 passed", "Tests    1 failed"]);
}
