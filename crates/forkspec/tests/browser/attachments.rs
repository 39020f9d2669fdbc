use serde_json::{Value, json};

use crate::{RESULTS, assert_passed, list};

#[track_caller]
fn bytes(test: &str, kind: &str, name: &str) -> &'static [u8] {
    let all = list(RESULTS.run.test(test), "attachments");
    let found = all.iter().find(|file| file["kind"] == kind && file["name"] == name);
    let found = found.unwrap_or_else(|| panic!("\"{test}\" has no {kind} \"{name}\": {all:?}"));
    &RESULTS.files.iter().find(|(path, _)| found["path"] == **path).unwrap().1
}

#[track_caller]
fn text(test: &str, kind: &str, name: &str) -> &'static str {
    str::from_utf8(bytes(test, kind, name)).unwrap()
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_inherited_page_has_a_replay_that_begins_with_its_state() {
    for (test, typed) in [("fork c", "ab"), ("fork d", "ab"), ("fork e", "a")] {
        let events = lines(text(test, "replay", "default"));
        assert_eq!([&events[0]["type"], &events[1]["type"]], [4, 2]);
        assert!(events[0]["timestamp"].as_u64() >= RESULTS.run.test(test)["startedAt"].as_u64());
        let snapshot = events[1].to_string();
        assert!(snapshot.contains(&format!(r#""value":"{typed}""#)), "{snapshot}");
        assert!(snapshot.contains(r#""src":"data:image/svg+xml;base64,"#), "{snapshot}");
        assert!(snapshot.contains(r#"url(\"data:image/svg+xml;base64,"#), "{snapshot}");
        assert!(snapshot.contains("as served"), "the page wrote out a stylesheet: {snapshot}");
        assert!(snapshot.contains("rgb(90, 0, 0)"), "an imported stylesheet is lost: {snapshot}");
        assert!(!snapshot.contains("new WebSocket"), "{snapshot}");
    }
    // A page behind a dialog can't be asked for a snapshot.
    assert!(text("fails behind an inherited confirm", "replay", "default").contains("Apple"));
    let popup = text("uploads, downloads, pop-ups, frames and dialogs", "replay", "default (2)");
    assert!(popup.contains("Help"));
}

#[test]
fn a_failure_has_its_evidence() {
    let evidence = |kind| text("evidence", kind, "default");
    assert!(bytes("evidence", "screenshot", "default").starts_with(b"\x89PNG"));
    assert!(evidence("accessibility").contains(r#"textbox "Name": <script>Ada</script>"#));
    assert!(evidence("console").starts_with("it broke\n"));
    assert!(evidence("console").contains("Uncaught TypeError: Cannot read properties of null"));
    assert_eq!(evidence("requests"), "GET http://shop.test/gone: 404 Not Found\n");
    assert!(evidence("replay").contains("rgb(0, 120, 0)"), "a stylesheet of another origin");

    assert!(bytes("nothing at localhost", "screenshot", "default").starts_with(b"\x89PNG"));

    let unreadable = [
        ("fails behind an inherited confirm", r#"the confirm dialog "Really?" is open"#),
        ("a page that never rests", "it did not answer"),
        ("the page crashes", "the page crashed"),
    ];
    for (test, why) in unreadable {
        assert_eq!(
            text(test, "accessibility", "default"),
            format!("(the page can't be read: {why})\n")
        );
    }
}

#[test]
fn what_is_typed_into_a_password_field_is_stored_nowhere() {
    assert!(text("evidence", "accessibility", "default").contains(r#""Password": ********"#));
    let mut stored = RESULTS.run.test("evidence").to_string() + &RESULTS.run.output();
    stored.extend(["replay", "accessibility"].map(|kind| text("evidence", kind, "default")));
    assert!(stored.contains(r#""args":["<script>Ada</script>"]"#));
    assert!(!stored.contains("hunter") && !stored.contains("zqx"));
}

#[test]
fn a_password_that_is_read_back_is_stored_nowhere() {
    let name = "reads a password back";
    assert_passed(&[name]);
    let stored = RESULTS.run.test(name).to_string() + text(name, "replay", "default");
    assert!(stored.contains("ariaSnapshot") && !stored.contains("hunter"), "{stored}");
}

#[test]
fn stress_a_file_that_reaches_its_limit_says_so() {
    assert!(
        text("evidence", "console", "default").ends_with("(cut here, at the limit of 64 KiB)\n")
    );
    let replay = lines(text("a sibling of the crashes", "replay", "default"));
    let notice = json!({ "tag": "truncated", "payload": "cut here, at the limit of 16 MiB" });
    assert_eq!(replay.last().unwrap()["data"], notice);
    let cast = lines(text("a command on a PTY", "cast", "app (3)"));
    assert!(cast.last().unwrap()[2].as_str().unwrap().ends_with("at the limit of 2 MiB)"));
}

#[test]
fn an_inherited_terminal_has_a_cast_that_begins_with_its_screen() {
    let cast = lines(text("fork d", "cast", "app"));
    assert_eq!(cast[0], json!({ "version": 2, "width": 80, "height": 24 }));
    assert_eq!(cast[1][0], 0);
    assert!(cast[1][2].as_str().unwrap().contains("[ab]"));
    let later: String = cast[2..].iter().map(|event| event[2].as_str().unwrap()).collect();
    assert!(later.contains("[abd]") && !later.contains("[abc]"), "{later}");
}
