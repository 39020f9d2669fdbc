//! The guards that decide where a secret may go. They are pure, so nothing is sent.

use forkspec_model::fake::{Matching, Mode};

use super::*;
use crate::target::Targets;

fn take() -> FakeRecording {
    let replay = Replay {
        mode: Mode::Auto,
        cassette: "pay.json".into(),
        secrets: Default::default(),
        tokens: Vec::new(),
        matching: Matching::default(),
    };
    let hostnames = vec!["api.pay.test".into(), "*.files.test".into(), "127.0.0.1".into()];
    let (key, name) = ("pay".into(), "Pay".into());
    let fake = Fake { key, name, location: None, hostnames, replay: Some(replay.clone()) };
    let own = vec![Swap { placeholder: "pay-placeholder".into(), real: "1/abc".into() }];
    let tokens = Tokens::new(&[]);
    FakeRecording {
        fake,
        replay,
        own,
        others: Vec::new(),
        tokens,
        issued: Vec::new(),
        sent: Sent::default(),
        calls: Vec::new(),
        old: Cassette::empty(),
    }
}

/// The URL that would be called, or why there is none.
fn plan(upstreams: &[&str], url: &str) -> String {
    let mut take = take();
    let upstreams: Vec<_> = upstreams.iter().map(ToString::to_string).collect();
    let targets = Targets::read(&upstreams, std::slice::from_ref(&take.fake)).unwrap();
    let asked = Request { method: "GET".into(), url: url.into(), headers: vec![], body: vec![] };
    let planned = targets.find(&take.fake, url).and_then(|(server, path)| {
        Ok(format!("{}{}", server.base, take.prepare(&asked, &server, path)?.url))
    });
    planned.unwrap_or_else(|problem| format!("refused: {}", problem.message))
}

#[test]
fn a_secret_goes_only_to_its_fakes_hostnames_and_never_in_the_clear() {
    let plans = [
        "https://api.pay.test/?k=pay-placeholder",
        "https://API.pay.test.:8443?k=pay-placeholder",
        "https://a.b.files.test/pay-placeholder",
        "https://pay-placeholder.files.test/",
        "http://api.pay.test/public",
        "http://api.pay.test/?k=pay-placeholder",
        "https://files.test/",
        "https://otherfiles.test/",
        "https://api.pay.test.other.test/",
        "https://other.test/api.pay.test",
        "https://other.test#.files.test",
        "https://api.pay.test@other.test/",
        "https://api.pay.test:x/",
        "https://127.0.0.1/",
        "ftp://api.pay.test/",
        "/path",
    ];
    insta::assert_snapshot!(plans.map(|url| format!("{url}\n  {}", plan(&[], url))).join("\n"));
}

#[test]
fn another_upstream_is_held_to_the_same_rule() {
    let url = "https://a.files.test/x?k=pay-placeholder";
    let refusal = "refused: a secret would go to http://staging.test unencrypted";
    assert_eq!(plan(&["*.files.test=http://staging.test"], url), refusal);
    let both = ["*.files.test=http://staging.test", "a.files.test=http://[::1]:9/v2/"];
    assert_eq!(plan(&both, url), "http://[::1]:9/v2/x?k=1%2Fabc");
}
