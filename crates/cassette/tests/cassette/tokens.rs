//! What counts as an issued token, and what stands for it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use forkspec_model::fake::{UpstreamRequest, UpstreamResponse};

use crate::studio::{Studio, body, get, request};
use crate::upstream::{path, reply};

pub fn placeholder(seen: &UpstreamResponse, name: &str) -> String {
    let text = format!("{:?}{}", seen.headers, body(seen));
    let stem = format!("forkspec-token-{name}-");
    text[text.find(&stem).expect(&text)..][..stem.len() + 8].into()
}

/// What the app gets of this reply, with the placeholders' hashes left out.
fn seen(json: &'static str) -> String {
    let studio = Studio::new(move |_| reply(200, &[], json));
    let seen = body(&studio.recorder().call(get("/")).unwrap());
    let placeholder = regex::Regex::new("forkspec-token-[a-z-]*[0-9a-f]{8}").unwrap();
    placeholder.replace_all(&seen, "#").into()
}

#[test]
fn logins_in_two_recordings_keep_their_own_tokens() {
    let issuing = |json: &'static str| Studio::new(move |_| reply(200, &[], json));
    let log_in = |studio: &Studio, user: &str, position| {
        let recorder = studio.recorder();
        let login = UpstreamRequest { position, ..request("POST /login", &[], user) };
        let token = placeholder(&recorder.call(login).unwrap(), "access");
        recorder.call(get(&format!("/me?t={token}"))).unwrap();
        recorder.finish().unwrap();
        token
    };
    let studio = issuing(r#"{"access_token":"REAL-one"}"#);
    let alice = log_in(&studio, "alice", 0);
    assert_ne!(log_in(&studio, "bob", 0), alice);
    assert_ne!(log_in(&studio, "alice", 1), alice);
    assert_eq!(studio.cassette().matches("/me?t=").count(), 3);
    assert_eq!(log_in(&issuing(r#"{"access_token":"REAL-two"}"#), "alice", 0), alice);
}

#[test]
fn a_nested_credential_and_a_password_in_a_url_are_tokens() {
    assert_eq!(
        seen(r#"{"client_secret":{"after":{"s":6},"value":"ek_68af"},"b":{"value":"Kept-1234"}}"#),
        r##"{"client_secret":{"after":{"s":6},"value":"#"},"b":{"value":"Kept-1234"}}"##
    );
    assert_eq!(
        seen(r#"["postgres://u:REAL%40pw1@h/db","REAL@pw1","redis:\/\/:REAL0pw2@h"]"#),
        r##"["postgres://u:#@h/db","#","redis:\/\/:#@h"]"##
    );
    assert_eq!(
        seen(r#"["postgres://postgres:postgres@h","http://h:8080/a@b"]"#),
        r#"["postgres://postgres:#@h","http://h:8080/a@b"]"#
    );
}

#[test]
fn a_key_that_is_used_in_basic_authentication_stays_out_of_the_cassette() {
    for pair in ["alice:REAL0key", "REAL0key:", "REAL0key:X"] {
        let studio = Studio::new(|_| reply(200, &[], r#"{"user":"alice","key":"REAL0key"}"#));
        let recorder = studio.recorder();
        recorder.call(get("/keys")).unwrap();
        let basic = format!("Basic {}", STANDARD.encode(pair));
        recorder.call(request("GET /me", &[("authorization", &basic)], "")).unwrap();
        recorder.finish().unwrap();
        assert!(studio.upstream.received()[1].contains(&basic));
        let cassette = studio.cassette();
        assert!(!cassette.contains("REAL") && cassette.contains("alice"), "{cassette}");
    }
}

#[test]
fn what_the_app_said_first_is_no_token() {
    const HOOK: &str = r#"{"secret":"my-hook-secret-1"}"#;
    let studio =
        Studio::new(|asked| reply(200, &[], if path(asked) == "/hook" { HOOK } else { "" }));
    let recorder = studio.recorder();
    recorder.call(request("POST /hooks", &[], HOOK)).unwrap();
    assert_eq!(body(&recorder.call(get("/hook")).unwrap()), HOOK);
    recorder.finish().unwrap();
    assert_eq!(studio.cassette().matches("forkspec-secret-secret-1~").count(), 2);
    assert_eq!(body(&studio.recorder().call(get("/hook")).unwrap()), HOOK, "in a later recording");
}

#[test]
fn ordinary_values_stay() {
    for json in [
        r#"{"session_id":"48151623","order":48151623}"#,
        r#"{"page_token":"48151623","last":48151623}"#,
        r#"{"authorization":"approved","status":"APPROVED"}"#,
        r#"{"authorization":"APPROVED","password":"too_short"}"#,
    ] {
        assert_eq!(seen(json), json);
    }
    assert_eq!(seen(r#"{"authorization":"Token a1b2c3"}"#), r##"{"authorization":"#"}"##);
    assert_eq!(
        seen(r#"{"password":"48151623","api_key":"sk_live_abc","secret":"JBSWYDPEHPKPXP"}"#),
        r##"{"password":"#","api_key":"#","secret":"#"}"##
    );
}

#[test]
fn json_stays_json() {
    assert_eq!(
        seen(r#"{"access_token":"48151623", "again":48151623,"n":1.0}"#),
        r##"{"access_token":"#", "again":"#","n":1.0}"##
    );
    let studio = Studio::new(|_| reply(200, &[], r#"{"access_token":"1,234","list":[1,234]}"#));
    let problem = studio.recorder().call(get("/")).err().unwrap();
    assert!(problem.details[0].contains("without breaking its JSON"));
}
