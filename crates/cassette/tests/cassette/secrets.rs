//! Secrets go out where they must, and none comes back.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use forkspec_model::fake::UpstreamRequest;

use crate::studio::{Studio, body, get, request, secret};
use crate::upstream::{Upstream, path, reply};

fn basic(key: &str) -> String {
    format!("Basic {}", STANDARD.encode(format!("{key}:")))
}

fn compress(coding: &str, data: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let level = Compression::default();
    match coding {
        "gzip" => GzEncoder::new(&mut packed, level).write_all(data).unwrap(),
        "deflate" => ZlibEncoder::new(&mut packed, level).write_all(data).unwrap(),
        "Deflate" => DeflateEncoder::new(&mut packed, level).write_all(data).unwrap(),
        // One block that is stored as it is, and then the empty last one.
        _ => {
            let head = ((data.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
            packed = [&head[..3], data, &[3]].concat();
        }
    }
    packed
}

#[test]
fn a_secret_is_written_as_each_place_needs_and_only_for_its_own_fake() {
    let studio = Studio::new(|_| reply(200, &[], "other-secret"));
    let given = [secret("PAY", r#"1/a+b"c&d:e"#), secret("MAIL", "other-secret")];
    let recorder = studio.start(&[&given[0], &given[1]]).unwrap();
    let kind = |kind| [("content-type", kind)];
    let headers = [
        ("authorization", &basic("pay-placeholder")[..]),
        ("x-key", "pay-placeholder mail-placeholder"),
        ("host", "other.test"),
        ("x-forwarded-for", "10.0.0.2"),
        ("if-none-match", "x"),
    ];
    for request in [
        request("GET /botpay-placeholder/x?key=pay%2Dplaceholder", &headers, ""),
        request("POST /json", &kind("application/json"), r#"{"key":"pay-placeholder"}"#),
        request("DELETE /form", &kind("application/x-www-form-urlencoded"), "key=pay-placeholder"),
        request("PROPFIND /xml", &kind("text/xml; charset=utf-8"), "<key>pay-placeholder</key>"),
        request("POST /empty", &[], ""),
    ] {
        assert_eq!(body(&recorder.call(request).unwrap()), "mail-placeholder");
    }
    let received = studio.upstream.received().join("\n---\n");
    assert!(received.contains(&basic(r#"1/a+b"c&d:e"#)));
    insta::assert_snapshot!(received.replace(&studio.upstream.url["http://".len()..], "UPSTREAM"));
}

#[test]
fn no_echo_reaches_the_sandbox_or_the_cassette() {
    let echo = |key: &str, percent: &str, json: &str| {
        format!(
            r#"{{"plain":"{key}","percent":"{percent}","json":"{json}","basic":"{}"}}"#,
            basic(key)
        )
    };
    let real = echo("1/abc", "1%2Fabc", r"1\/abc");
    let studio = Studio::new(move |request| {
        let coding = &path(request)[1..];
        let headers =
            [&format!("content-encoding: {coding}")[..], "link: </?k=1%2fabc>", "x-1%2fabc: y"];
        let body = if coding == "identity" {
            real.clone().into()
        } else {
            compress(coding, real.as_bytes())
        };
        reply(200, &headers, body)
    });
    let recorder = studio.recorder();
    for coding in ["identity", "gzip", "deflate", "Deflate", "br"] {
        let response = recorder.call(get(&format!("/{coding}"))).unwrap();
        assert_eq!(body(&response), echo("pay-placeholder", "pay-placeholder", "pay-placeholder"));
        assert_eq!(response.headers, [("link".into(), "</?k=pay-placeholder>".into())]);
    }
    recorder.finish().unwrap();
    assert_eq!(studio.cassette().matches(&basic("pay-placeholder")).count(), 5);
    assert!(!studio.cassette().contains("abc"));
}

#[test]
fn a_redirect_is_handed_back_and_the_secret_doesnt_follow() {
    let elsewhere = Upstream::start(|_| reply(200, &[], ""));
    let location = format!("location: {}/?k=1%2Fabc", elsewhere.url);
    let studio = Studio::new(move |_| reply(307, &[&location], ""));
    let response =
        studio.recorder().call(request("GET /", &[("x-key", "pay-placeholder")], "")).unwrap();
    assert_eq!(response.status, 307);
    assert_eq!(response.headers[0].1, format!("{}/?k=pay-placeholder", elsewhere.url));
    assert_eq!(elsewhere.received(), [""; 0]);
}

#[test]
fn an_issued_token_is_replaced_in_both_directions() {
    let mut studio = Studio::new(|request| match path(request) {
        "/login" => reply(
            200,
            &[
                "set-cookie: sid=REALcookie%3D; Expires=Wed, 01 Jan 2031 00:00:00 GMT; Path=/",
                "set-cookie: region=us-east-1",
                "set-cookie: remember=REAL0123456789abc",
                "x-auth-token: REALheader",
            ],
            r#"{"access_token":"REAL\/access","again":"REAL%2Faccess","ticket":"REALticket","badge":"REALpass1","id_token":"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.REALsignatureREALsig","link":"https://x.test/?a=1\u0026X-Amz-Signature=REAL0signed","password":"known-to-app-1","token":"word","api_key":"1/abc"}"#,
        ),
        _ => reply(200, &[], "<r><SessionToken>REAL0xml</SessionToken>REAL/access</r>"),
    });
    studio.replay().tokens = vec!["ticket".into()];
    let recorder = studio.recorder();
    let seen = recorder.call(request("POST /login", &[], "known-to-app-1")).unwrap();
    // Nothing marks "badge" as a token until it is used as one.
    assert_eq!(format!("{:?}{}", seen.headers, body(&seen)).matches("REAL").count(), 1);

    let named = |name| crate::tokens::placeholder(&seen, name);
    let cookie = format!("sid={}", named("sid"));
    let headers = [("authorization", "Bearer REALpass1"), ("cookie", &cookie)];
    let used = format!("GET /me?t={}&u={}", named("access"), named("ticket"));
    recorder.call(request(&used, &headers, "")).unwrap();
    let sent = &studio.upstream.received()[1];
    assert!(sent.starts_with("GET /me?t=REAL%2Faccess&u=REALticket "), "{sent}");
    assert!(
        sent.contains("cookie: sid=REALcookie%3D\n") && sent.contains("Bearer REALpass1\n"),
        "{sent}"
    );

    recorder.finish().unwrap();
    assert!(!studio.cassette().contains("REAL"));
    insta::assert_snapshot!(studio.cassette());
}

#[test]
fn one_fakes_token_is_not_put_in_for_another() {
    let studio = Studio::new(|_| reply(200, &[], r#"{"access_token":"REAL-token"}"#));
    let recorder = studio.start(&[&secret("PAY", "1/abc"), &secret("MAIL", "2/def")]).unwrap();
    let token = crate::tokens::placeholder(&recorder.call(get("/")).unwrap(), "access");
    let url = format!("https://api.mail.test/{token}");
    recorder.call(UpstreamRequest { fake: "mail".into(), url, ..get("/") }).unwrap();
    assert_eq!(path(&studio.upstream.received()[1]), format!("/{token}"));
}
