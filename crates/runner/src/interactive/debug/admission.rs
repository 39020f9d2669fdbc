//! Decides which connections get through. Other users of the host can reach its loopback, and so can
//! any web page in the user's own browser.

use std::io::Read;

const LONGEST_HEAD: usize = 64 << 10;
const MOST_HEADERS: usize = 100;
/// No web page can have it.
const DEVTOOLS: &str = "devtools://devtools";
/// How the first message of a browser begins: HTTP that needs no preflight, a preflight, and TLS.
const BROWSER_OPENINGS: [&[u8]; 5] = [b"GET /", b"HEAD /", b"POST /", b"OPTIONS /", b"\x16\x03"];
/// In WebRTC's first message, after four bytes or six.
const STUN_COOKIE: &[u8] = b"\x21\x12\xa4\x42";

#[derive(Debug, PartialEq)]
pub struct Admitted {
    pub method: String,
    /// What follows the token and its slash, without a query.
    pub path: String,
    /// Set if it asks for a WebSocket.
    pub socket_key: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub status: &'static str,
    pub reason: &'static str,
}

/// Reads a request's head. No request here has a body.
pub fn admit(mut from: impl Read, token: &str) -> Result<Admitted, Refusal> {
    let unreadable = Refusal { status: "400 Bad Request", reason: "the request can't be read" };
    let (mut head, mut length) = (vec![0; LONGEST_HEAD], 0);
    loop {
        match from.read(&mut head[length..]) {
            Ok(0) | Err(_) => return Err(unreadable),
            Ok(more) => length += more,
        }
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&head[..length]) {
            Ok(httparse::Status::Complete(_)) => return judge(&request, token),
            Ok(httparse::Status::Partial) => {}
            Err(_) => return Err(unreadable),
        }
    }
}

fn judge(request: &httparse::Request, token: &str) -> Result<Admitted, Refusal> {
    let refuse = |reason| Err(Refusal { status: "403 Forbidden", reason });
    let header = |name: &str| {
        let found = request.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.map(|header| String::from_utf8_lossy(header.value).into_owned())
    };
    // The port may be that of a tunnel's near end.
    let is_loopback = |host: &String| {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
        ["127.0.0.1", "localhost", "[::1]"].contains(&name) && port.parse::<u16>().is_ok()
    };
    let Some(host) = header("host").filter(is_loopback) else {
        return refuse("the Host must be 127.0.0.1 or localhost");
    };
    if header("origin").is_some_and(|it| it != format!("http://{host}") && it != DEVTOOLS) {
        return refuse("the Origin must be the debug page's own");
    }
    let target = request.path.unwrap_or_default().split('?').next().unwrap_or_default();
    match target.strip_prefix('/').and_then(|rest| rest.split_once('/')) {
        Some((given, path)) if is_same(given, token) => Ok(Admitted {
            method: request.method.unwrap_or_default().into(),
            path: path.into(),
            socket_key: header("sec-websocket-key"),
        }),
        _ => refuse("the token is missing or wrong: use the whole address that forkspec printed"),
    }
}

/// Its time doesn't tell how much was right.
fn is_same(given: &str, token: &str) -> bool {
    let differences = given.bytes().zip(token.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
    given.len() == token.len() && differences == 0
}

/// Whether a connection that begins like this is a browser's. None if that takes more bytes.
pub fn is_from_browser(first: &[u8]) -> Option<bool> {
    let is_stun = [4, 6].iter().any(|&at| first.get(at..at + 4) == Some(STUN_COOKIE));
    if is_stun || BROWSER_OPENINGS.iter().any(|opening| first.starts_with(opening)) {
        return Some(true);
    }
    (!BROWSER_OPENINGS.iter().any(|opening| opening.starts_with(first))).then_some(false)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TOKEN: &str = "0123abcd";

    fn ask(target: &str, headers: &str) -> Result<String, &'static str> {
        let request = format!("GET {target} HTTP/1.1\r\n{headers}\r\n\r\n");
        admit(request.as_bytes(), TOKEN).map(|it| it.path).map_err(|it| it.reason)
    }

    #[test]
    fn a_request_needs_the_token_a_loopback_host_and_no_foreign_origin() {
        for headers in [
            "Host: 127.0.0.1:4000",
            "host: localhost:9\r\nOrigin: http://localhost:9",
            "Host: [::1]:4000\r\nOrigin: devtools://devtools",
        ] {
            assert_eq!(ask("/0123abcd/view?a", headers), Ok("view".into()));
        }
        for (target, headers, word) in [
            ("/", "Host: localhost", "token"),
            ("//", "Host: localhost", "token"),
            ("/0123abc/", "Host: localhost", "token"),
            ("/0123abcde/", "Host: localhost", "token"),
            ("/0123abcd/", "Accept: */*", "Host"),
            ("/0123abcd/", "Host: localhost.example:4000", "Host"),
            ("/0123abcd/", "Host: localhost:4000@example", "Host"),
            ("/0123abcd/", "Host: localhost:4000\r\nOrigin: null", "Origin"),
            ("/0123abcd/", "Host: localhost:4000\r\nOrigin: http://localhost:3000", "Origin"),
            ("/0123abcd/", &format!("Host: localhost\r\nA: {}", "a".repeat(LONGEST_HEAD)), "read"),
        ] {
            assert!(ask(target, headers).unwrap_err().contains(word), "{target} {headers:.80}");
        }
    }

    #[test]
    fn a_browser_is_told_from_a_debugger() {
        let stun = b"\0\x03\0\x08\x21\x12\xa4\x42....";
        for first in [&b"POST / HTTP/1.1"[..], b"OPTIONS /", b"\x16\x03\x01", stun] {
            assert_eq!(is_from_browser(first), Some(true));
        }
        for first in [&b"JDWP-Handshake"[..], b"Content-Length: 2\r\n\r\n{}", b"c\n", b"+$qS"] {
            assert_eq!(is_from_browser(first), Some(false));
        }
        assert_eq!([&b""[..], b"POS", b"\x16"].map(is_from_browser), [None; 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(19), ..Default::default() })]

        #[test]
        fn damage_never_admits_a_request_without_the_token(
            edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
            cut in any::<prop::sample::Index>(),
        ) {
            let mut bytes = b"GET /0123abcd/view HTTP/1.1\r\nHost: localhost:1\r\n\r\n".to_vec();
            for (at, byte) in &edits {
                *at.get_mut(&mut bytes) = *byte;
            }
            let (first, rest) = bytes.split_at(cut.index(bytes.len()));
            let answer = admit(first.chain(rest), TOKEN);
            prop_assert_eq!(&answer, &admit(&bytes[..], TOKEN));
            prop_assert!(answer.is_ok() || !edits.is_empty());
            prop_assert!(answer.is_err() || String::from_utf8_lossy(&bytes).contains("/0123abcd/"));
        }
    }
}
