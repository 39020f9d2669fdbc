//! A registry that is up, but limits its callers or fails.

use std::thread;

use crate::fixture::*;

/// Answers the request whose path holds `step` with `status`, and all before it as a registry does.
fn pull(step: &'static str, status: &'static str, body: &'static str) -> String {
    let (url, _) = serve_any(move |head| {
        let host = head.lines().find_map(|line| line.strip_prefix("Host: ")).unwrap_or_default();
        let request = head.lines().next().unwrap_or_default();
        let (head, body) = if request.contains(step) {
            let kind = if body.starts_with('{') { "application/json" } else { "text/plain" };
            (format!("{status}\r\nRetry-After: 0\r\nContent-Type: {kind}"), body)
        } else if request.contains("/token") {
            ("200 OK".into(), r#"{"token":"anonymous"}"#)
        } else {
            let challenge = format!("WWW-Authenticate: Bearer realm=\"http://{host}/token\"");
            (format!("401 Unauthorized\r\n{challenge}"), "")
        };
        (head, body.into())
    });
    let address = url.trim_start_matches("http://");
    let problem = Fixture::new().pull(&format!("{address}/greeting:429")).unwrap_err();
    problem.to_string().replace(address, "registry")
}

/// The messages for each body at each step. The daemon may wait before it tries again, so all run at once.
fn messages(status: &'static str, bodies: &[&'static str]) -> Vec<String> {
    let cases = ["/v2/", "/token", "/manifests/"]
        .into_iter()
        .flat_map(|step| bodies.iter().map(move |&body| (step, body)));
    let pulls: Vec<_> =
        cases.map(|(step, body)| thread::spawn(move || pull(step, status, body))).collect();
    pulls.into_iter().map(|pull| pull.join().unwrap()).collect()
}

#[test]
fn a_rate_limit_is_named_with_logging_in() {
    let bodies = [
        "",
        "access denied for an hour\nslow down\n",
        r#"{"errors":[{"code":"TOOMANYREQUESTS","message":"no more pulls today"}]}"#,
        "{ not JSON",
        r#"{"details":"no more pulls today"}"#,
    ];
    for message in messages("429 Too Many Requests", &bodies) {
        let help = message.split_once("help: ").unwrap().1;
        assert!(help.contains("rate limit") && help.contains("docker login registry"), "{message}");
    }
}

#[test]
fn a_registry_s_own_failure_is_not_blamed_on_the_network() {
    let bodies = ["", r#"{"errors":[{"code":"UNAVAILABLE","message":"backend not found"}]}"#];
    for message in messages("503 Service Unavailable", &bodies) {
        assert!(message.contains("help: registry has a fault of its own"), "{message}");
    }
}
