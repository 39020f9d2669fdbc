//! Each mistake gets its own message, and no message has a secret in it.

use forkspec_model::fake::{Mode, UpstreamRequest};

use crate::studio::{CASSETTE, Studio, flags, get, request, secret};
use crate::upstream::{path, reply};

fn refusal(studio: &Studio, args: &[&str]) -> String {
    studio.start(args).err().expect("a refusal").to_string()
}

#[test]
fn flags_that_are_wrong() {
    let mut studio = Studio::new(|_| Vec::new());
    studio.replay().mode = Mode::Replay;
    let given = secret("PAY", "TYPED-secret");
    let cases: [&[&str]; 17] = [
        &["--secret=PAY"],
        &["--secret=PAY=TYPED-secret"],
        &["--secret=TYPED-secret"],
        &["--secret=MAILL"],
        &["--secret-command=cat TYPED"],
        &["--secret-command=PAY=echo TYPED-secret"],
        &["--secret-command=PAY=echo TYPED; echo TYPED >&2; exit 3"],
        &["--secret-command=PAY=true"],
        &[r"--secret-command=PAY=printf '\377'"],
        &[&secret("PAY", "abcd")],
        &[&secret("PAY", "pay-placeholder")],
        &[&given, &given],
        &["--upstream=api.pay.test=https://me:TYPED@127.0.0.1"],
        &["--upstream=api.pay.tset=http://127.0.0.1"],
        &["--upstream=api.pay.test=http://127.0.0.1"],
        &["--record=mial"],
        &["--record=pay"],
    ];
    let mut messages = cases.map(|args| refusal(&studio, args)).to_vec();
    let hiding = flags(&["--secret=PAY=KEY"]);
    hiding.check_hidden(["PAY"]).unwrap();
    messages.push(hiding.check_hidden(["KEY"]).unwrap_err().to_string());
    let messages = messages.join("\n");
    assert!(!messages.contains("TYPED"), "{messages}");
    insta::assert_snapshot!(messages);
}

#[test]
fn a_file_that_is_no_good_cassette_is_never_written_over() {
    let mut studio = Studio::new(|_| Vec::new());
    let mut messages = Vec::new();
    for content in [
        "{\n  \"version\": 1,\n  \"calls\": [",
        "{\n<<<<<<< ours\n=======\n>>>>>>> theirs\n}",
        r#"{"version": 2, "takes": []}"#,
        r#"{"version": 1, "calls": [3]}"#,
        r#"{"name": "app", "version": "1.0.0"}"#,
    ] {
        studio.write(CASSETTE, content);
        messages.push(refusal(&studio, &[]));
    }
    for path in ["../pay.json", "/pay.json", "Makefile"] {
        studio.replay().cassette = path.into();
        messages.push(refusal(&studio, &[]));
    }
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn calls_that_cant_be_recorded() {
    let studio = Studio::new(|request| match path(request) {
        "/unknown" => reply(200, &["content-encoding: 1/abc"], "x"),
        "/damaged" => reply(200, &["content-encoding: gzip"], "1/abc"),
        "/file" => reply(200, &[], b"\x1f\x8b\x08\x00"),
        "/short" => b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n1/ab".to_vec(),
        "/stale" => reply(401, &[], ""),
        _ => b"1/abc 1/abc\r\n\r\n".to_vec(),
    });
    let recorder = studio.recorder();
    let calls = [
        get("/unknown"),
        get("/damaged"),
        get("/file"),
        get("/short"),
        get("/garbage?key=pay-placeholder"),
        request("GET /stale", &[("authorization", "Bearer forkspec-token-access-001")], ""),
        // None of these is sent.
        get("/?key=1%2Fabc"),
        UpstreamRequest { fake: "mail".into(), url: "https://api.mail.test/".into(), ..get("/") },
        UpstreamRequest { url: "https://api.mail.test/".into(), ..get("/") },
        UpstreamRequest { fake: "other".into(), ..get("/") },
    ];
    let mut messages = calls.map(|call| recorder.call(call).unwrap_err().to_string()).to_vec();
    let two_lines = studio.start(&[&secret("PAY", "1/abc\n1/abc")]).unwrap();
    let call = request("GET /", &[("x-key", "pay-placeholder")], "");
    messages.push(two_lines.call(call).unwrap_err().to_string());
    assert_eq!(studio.upstream.received().len(), 6);
    let messages = messages.join("\n").replace(&studio.upstream.url, "UPSTREAM");
    assert!(!messages.contains("abc"), "{messages}");
    insta::assert_snapshot!(messages);
}
