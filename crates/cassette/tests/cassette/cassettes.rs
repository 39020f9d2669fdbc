//! What a recording writes, and what a second one does to it.

use std::fs;
use std::os::unix::fs::symlink;

use forkspec_cassette::CassetteRecorder;
use forkspec_model::fake::{Matching, Mode, UpstreamRequest};
use serde_json::Value;

use crate::studio::{CASSETTE, Studio, flags, get, request, secret};
use crate::upstream::{path, reply};

/// Answers each call with its number.
fn counting() -> Studio {
    let mut count = 0;
    Studio::new(move |_| {
        count += 1;
        reply(200, &[], count.to_string())
    })
}

fn at(position: u32, path: &str) -> UpstreamRequest {
    UpstreamRequest { position, ..get(path) }
}

/// Each call's path and answer.
fn summary(cassette: &str) -> String {
    let cassette: Value = serde_json::from_str(cassette).unwrap();
    let calls = cassette["calls"].as_array().unwrap().iter().map(|call| {
        let url = call["request"]["url"].as_str().unwrap();
        format!(
            "{}={}",
            &url["https://api.pay.test/".len()..],
            call["response"]["text"].as_str().unwrap()
        )
    });
    calls.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_cassette_is_readable_and_the_same_when_recorded_again() {
    let mut turn = 0;
    let mut studio = Studio::new(move |request| {
        turn += 1;
        let volatile = ["date", "x-request-id", "cf-ray", "x-ratelimit-remaining"]
            .map(|name| format!("{name}: {turn}"));
        let mut headers: Vec<_> = volatile.iter().map(String::as_str).collect();
        let body: Vec<u8> = match path(request) {
            "/compact" => {
                format!(r#"{{"z":1.5,"id":12345678901234567890,"access_token":"token-{turn}"}}"#)
                    .into()
            }
            "/indented" => "{\n  \"b\": [\n    1\n  ],\n  \"a\": {}\n}\n".into(),
            "/unusual" => r#"{"price":1.0}"#.into(),
            "/lines" => "one\r\ntwo\n".into(),
            _ => {
                headers.extend([
                    "set-cookie: a=1",
                    "set-cookie: b=; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
                ]);
                vec![0, 255, 1]
            }
        };
        reply(200, &headers, body)
    });
    studio.replay().matching = Matching {
        ignore_query: vec!["now".into()],
        ignore_body: vec!["now".into()],
        paths: vec!["/files/*".into()],
        headers: vec!["x-account".into()],
    };
    let calls = |now: u32, [a, b]: [&str; 2]| {
        let form = [("content-type", "application/x-www-form-urlencoded")];
        let multipart = format!("multipart/form-data; boundary=edge{now}");
        let headers =
            [("x-account", "7"), ("authorization", "undeclared"), ("x-time", &now.to_string())];
        [
            request(&format!("GET /compact?{a}=1&now={now}&{b}=1"), &headers, ""),
            request(
                "POST /indented",
                &[],
                format!(r#"{{"{a}": 1, "{b}": 1, "in": {{"now": {now}}}}}"#),
            ),
            request("POST /unusual", &form, format!("{a}=1&meta%5Bnow%5D={now}&{b}=1")),
            request(
                "POST /lines",
                &[("content-type", &multipart)],
                format!("--edge{now}\r\nx\r\n--edge{now}--"),
            ),
            request(&format!("PUT /files/{now}"), &[], [0, 1, 2]),
        ]
    };
    let first = studio.record(calls(1, ["a", "b"]));
    insta::assert_snapshot!(first);
    assert_eq!(studio.record(calls(2, ["b", "a"])), first);
    fs::remove_file(studio.folder.path().join(CASSETTE)).unwrap();
    assert_eq!(studio.record(calls(3, ["b", "a"])), first);
}

#[test]
fn a_second_recording_replaces_only_the_calls_that_it_made() {
    let mut studio = counting();
    let record =
        |studio: &Studio, calls: &[UpstreamRequest]| summary(&studio.record(calls.to_vec()));
    assert_eq!(
        record(&studio, &[at(0, "/a"), at(0, "/b"), at(1, "/a"), at(2, "/a")]),
        "a=1 b=2 a=3 a=4"
    );
    assert_eq!(record(&studio, &[at(0, "/c?t=1"), at(0, "/b")]), "a=1 b=6 a=3 a=4 c?t=1=5");
    // After a test that replayed the first answer.
    assert_eq!(record(&studio, &[at(1, "/a")]), "a=1 b=6 a=7 c?t=1=5");
    // After one that was given the last answer twice.
    assert_eq!(record(&studio, &[at(2, "/b")]), "a=1 b=6 a=7 c?t=1=5 b=6 b=8");
    // Two calls that ended in the opposite order.
    assert_eq!(record(&studio, &[at(1, "/b"), at(0, "/b")]), "a=1 b=10 a=7 c?t=1=5 b=9");
    // An old call that matches by new rules must not shadow its new recording.
    studio.replay().matching.ignore_query = vec!["t".into()];
    assert_eq!(record(&studio, &[at(0, "/c?t=2")]), "a=1 b=10 a=7 c=11 b=9");
}

#[test]
fn a_recording_that_fails_or_is_dropped_leaves_the_cassette_whole() {
    let mut count = 0;
    let studio = Studio::new(move |request| {
        count += 1;
        if path(request) == "/broken" { Vec::new() } else { reply(200, &[], count.to_string()) }
    });
    let old = studio.record([get("/a")]);
    studio.recorder().call(get("/a")).unwrap();
    assert_eq!(studio.recorder().finish().unwrap(), [""; 0]);

    let recorder = studio.recorder();
    recorder.call(get("/broken")).unwrap_err();
    recorder.call(get("/a")).unwrap();
    assert!(recorder.finish().unwrap_err().to_string().contains("no cassette was changed"));

    // The second of two cassettes is damaged while they record.
    let recorder = studio.start(&[&secret("PAY", "1/abc"), &secret("MAIL", "2/def")]).unwrap();
    recorder.call(get("/a")).unwrap();
    let url = "https://api.mail.test/".into();
    recorder.call(UpstreamRequest { fake: "mail".into(), url, ..get("/") }).unwrap();
    studio.write("forkspec/cassettes/mail.json", "{");
    recorder.finish().unwrap_err();

    assert_eq!(studio.cassette(), old);
    assert_eq!(fs::read_dir(studio.folder.path().join("forkspec/cassettes")).unwrap().count(), 2);
}

#[test]
fn a_link_is_followed_only_inside_the_project() {
    let studio = counting();
    let outside = tempfile::tempdir().unwrap();
    let link = studio.folder.path().join("forkspec");
    let recorder = studio.recorder();
    recorder.call(get("/a")).unwrap();
    symlink(outside.path(), &link).unwrap();
    assert!(recorder.finish().unwrap_err().message.contains("a link that leaves the project"));
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);

    fs::remove_file(&link).unwrap();
    studio.write("elsewhere/index.ts", "");
    symlink("elsewhere", &link).unwrap();
    assert_eq!(summary(&studio.record([get("/a")])), "a=2");
    assert!(link.is_symlink());
}

#[test]
fn the_mode_and_the_flags_decide_which_fakes_record() {
    let mut studio = counting();
    let given = secret("PAY", "1/abc");
    let mut recording = |mode, flags| {
        studio.replay().mode = mode;
        CassetteRecorder::start(&flags, &studio.fakes, studio.folder.path())
            .unwrap()
            .recording()
            .join(" ")
    };
    assert_eq!(recording(Mode::Auto, flags(&[])), "pay mail");
    assert_eq!(recording(Mode::Replay, flags(&[&given])), "mail");
    assert_eq!(recording(Mode::Record, flags(&["--record=mail"])), "mail");
    assert_eq!(recording(Mode::Record, flags(&["--no-record"])), "");
    assert_eq!(recording(Mode::Auto, flags(&[]).on_request()), "");
    assert_eq!(recording(Mode::Record, flags(&[]).on_request()), "pay");
    assert_eq!(recording(Mode::Auto, flags(&[&given]).on_request()), "pay");
    assert_eq!(recording(Mode::Auto, flags(&["--record=mail"]).on_request()), "mail");
}
