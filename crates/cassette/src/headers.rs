//! Which headers go out, and which come back.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::message::{Headers, header};

/// These are about one connection, or about bytes that are about to change.
const OF_THE_CONNECTION: &[&str] = &[
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// These differ from one call to the next, and would change a cassette at every recording.
static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x-u)
          ^(date|age|expires|via|alt-svc|nel|report-to|reporting-endpoints|server-timing)$
        | ^(traceparent|tracestate|b3|idempotency-key|original-request|content-md5|(content-|repr-)?digest)$
        | ^x-(runtime|timer|served-by|varnish|amz-id-2|vercel-id|azure-ref|msedge-ref|guploader-uploadid)$
        | ^(cf-|x-cache|x-amz-cf-|x-b3-|x-envoy-|x-fb-(debug|rev)|x-cloud-trace)
        | (request|req|trace|correlation|transaction|span|debug)-?id$
        | rate-?limit | (response|processing|process|request)-(time|ms|duration)$",
    )
    .expect("a valid pattern")
});

static EXPIRES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u);\s*expires=[^;]*").expect("a valid pattern"));

static DELETION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)^[^=]*=(""|deleted)?;|expires=[^;]*\b19\d\d\b"#).expect("a valid pattern")
});

pub fn outgoing(method: &str, headers: &Headers) -> Headers {
    let goes = |name: &str| match name {
        "host" | "content-length" | "accept-encoding" | "expect" | "forwarded" | "via" => false,
        // A 304 would be of no use to a fork whose app has nothing cached.
        "if-none-match" | "if-modified-since" => !matches!(method, "GET" | "HEAD"),
        _ => {
            !OF_THE_CONNECTION.contains(&name)
                && !name.starts_with("x-forwarded-")
                && !name.starts_with("x-forkspec-")
        }
    };
    headers.iter().filter(|(name, _)| goes(name)).cloned().collect()
}

/// The sandbox gets the same ones as the cassette, so what works in a recording works in a replay.
pub fn incoming(method: &str, headers: &Headers) -> Headers {
    let is_plain = header(headers, "content-encoding").is_none();
    let stays = |name: &str| match name {
        "content-length" => method == "HEAD" && is_plain,
        "content-encoding" => false,
        _ => !OF_THE_CONNECTION.contains(&name) && !VOLATILE.is_match(name.as_bytes()),
    };
    let mut kept: Headers = headers.iter().filter(|(name, _)| stays(name)).cloned().collect();
    for (_, cookie) in kept.iter_mut().filter(|(name, _)| name == "set-cookie") {
        // A cookie would expire in the cassette. One that is being deleted has to.
        if !DELETION.is_match(cookie) {
            *cookie = EXPIRES.replace(cookie, &b""[..]).into();
        }
    }
    kept
}
