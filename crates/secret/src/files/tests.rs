use forkspec_model::wire::ShownText;
use serde_json::{Value, json};

use super::*;

const SECRET: &str = "hunter2 \"zq\"";

fn masker() -> Masker {
    let mut masker = Masker::default();
    masker.give("IT", SECRET);
    masker.give("WORD", "button");
    masker
}

fn masked(kind: AttachmentKind, lines: &[Value]) -> Vec<Value> {
    let (mut masker, file) =
        (masker(), lines.iter().map(|it| format!("{it}\n")).collect::<String>());
    masker.learn_file(kind, file.as_bytes());
    let file = String::from_utf8(masker.mask_file(kind, file.into())).unwrap();
    file.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_cast_keeps_its_times_and_its_controls() {
    let cast = |chunks: [&str; 3]| {
        let [a, b, c] = chunks;
        let header = json!({ "version": 2 });
        [
            header,
            json!([0, "o", a]),
            json!([0.5, "r", "9x9"]),
            json!([1, "o", b]),
            json!([2, "o", c]),
        ]
    };
    assert_eq!(
        masked(AttachmentKind::Cast, &cast(["$ hun", "t\x1b[1mer\r\n", "2 \"zq\"!"])),
        cast(["$ [secret:IT]", "\x1b[1m\r\n", "!"])
    );
}

#[test]
fn a_replay_keeps_its_structure() {
    let page = |title: &str, [a, b]: [&str; 2], typed: &str| {
        let children = json!([{ "textContent": a }, { "textContent": b }]);
        let node = json!({ "tagName": "button", "attributes": { "title": title }, "childNodes": children });
        [json!({ "data": { "node": node } }), json!({ "data": { "source": 5, "text": typed } })]
    };
    let mark = "[secret:IT]";
    assert_eq!(
        masked(AttachmentKind::Replay, &page(SECRET, [&SECRET[..4], &SECRET[4..]], &SECRET[..9])),
        page(mark, [mark, mark], mark)
    );
    let form =
        [json!({ "href": "/a/zq81xk2", "attributes": { "name": "csrf", "value": "zq81xk2" } })];
    assert!(!masked(AttachmentKind::Replay, &form)[0].to_string().contains("zq81"));
}

#[test]
fn a_screenshot_is_left_out_if_a_secret_moved() {
    let shown = |text: &str, top| [ShownText { text: text.into(), area: [0.0, top, 1.0, 1.0] }];
    let cover =
        |text| screenshot::cover(&mut masker(), vec![1], &shown(text, 0.0), &shown(text, 0.5));
    assert_eq!([cover("news"), cover(SECRET)], [Some(vec![1]), None]);
}

#[test]
fn a_page_s_copies_of_a_secret_that_is_being_typed_are_masked() {
    let mut masker = Masker::default();
    masker.give("IT", "Lantern2031!");
    let page = r##"{"text":"#"}{"textContent":"You typed #"}{"attributes":{"value":"#"}}{"textContent":"Lantern"}"##;
    let masked = replay::mask(&mut masker, &page.replace('#', "Lantern2031"));
    assert_eq!(masked, page.replace('#', "[secret:IT]"));
}

#[test]
fn a_long_text_is_masked_each_time_unless_it_was_shown_whole_before() {
    let page = |end: &str| format!(r#"{{"title":"{} {end}"}}"#, "text ".repeat(300));
    let mut masker = Masker::default();
    masker.give("IT", "Lantern2031!");
    for _ in 0..2 {
        assert_eq!(replay::mask(&mut masker, &page("Lantern2031!")), page("[secret:IT]"));
        assert_eq!(replay::mask(&mut masker, &page("news")), page("news"));
    }
    assert!(
        masker.published.has(page("news").trim_start_matches(r#"{"title":"#).trim_end_matches('}'))
    );
}
