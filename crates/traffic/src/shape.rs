//! What calls have in common when only their values differ.

use forkspec_model::traffic::Call;
use forkspec_secret::sql::{self, Token};

/// The call with `?` for each value.
pub fn shape(call: &Call) -> String {
    match call {
        Call::Http { method, url, .. } => {
            let path = target(url).split('?').next().unwrap_or_default().split('/');
            let is_id = |part: &str| {
                part.contains(|char: char| char.is_ascii_digit())
                    && part.chars().all(|char| char.is_ascii_hexdigit() || char == '-')
            };
            let path = Vec::from_iter(path.map(|part| if is_id(part) { "?" } else { part }));
            format!("{method} {}", path.join("/"))
        }
        Call::Sql { query, .. } => {
            let (mut shape, mut done) = (String::new(), 0);
            for (token, range) in sql::tokens(query) {
                shape.extend((range.start > done && done > 0).then_some(' '));
                done = range.end;
                let is_value = matches!(token, Token::Text | Token::Number | Token::Parameter);
                shape += if is_value { "?" } else { &query[range] };
            }
            shape
        }
        Call::Redis { command, .. } => match &command[..] {
            [name, key, ..] if !["AUTH", "HELLO"].contains(&&**name) => {
                let is_word = |part: &str| part.len() < 20 && !part.contains(char::is_numeric);
                let (kind, own) =
                    key.rsplit_once(':').map_or((&**key, ""), |(kind, _)| (kind, ":?"));
                let kind =
                    Vec::from_iter(kind.split(':').map(|it| if is_word(it) { it } else { "?" }));
                format!("{name} {}{own}", kind.join(":"))
            }
            _ => command.first().cloned().unwrap_or_default(),
        },
        Call::Connect { port } => format!("connect to port {port}"),
    }
}

/// A URL's path and query.
pub fn target(url: &str) -> &str {
    let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
    after_scheme.find('/').map_or("/", |start| &after_scheme[start..])
}
