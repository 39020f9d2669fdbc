//! Which column a value in SQL belongs to. The text may be of any dialect, and cut anywhere.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    /// A keyword, or a name with or without quotes.
    Word,
    Text,
    Number,
    /// `$1` or `?`.
    Parameter,
    Sign,
}

/// Where a value is.
#[derive(Debug, PartialEq, Eq)]
pub enum Slot {
    /// From 0.
    Parameter(usize),
    /// In the query, without its quotes.
    Literal(Range<usize>),
}

/// These come between a name and its value, as in `where token is not distinct from $1`.
const LINKS: &str = "in like ilike is not distinct from any by to with e n binary _binary";

/// All but spaces and comments.
pub fn tokens(query: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    let (bytes, mut at) = (query.as_bytes(), 0);
    let run = move |from: usize, is_in: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| is_in(byte)).count()
    };
    let past = move |from: usize, end: &str| {
        query[from..].find(end).map_or(query.len(), |found| from + found + end.len())
    };
    let is_wordy: fn(&u8) -> bool =
        |byte| byte.is_ascii_alphanumeric() || *byte == b'_' || *byte > 127;
    std::iter::from_fn(move || {
        loop {
            let start = run(at, u8::is_ascii_whitespace);
            let token;
            (token, at) = match bytes[start..] {
                [] => return None,
                [b'-', b'-', ..] => (None, past(start, "\n")),
                [b'/', b'*', ..] => (None, past(start + 2, "*/")),
                [b'\'', ..] => (Some(Token::Text), end_of_text(bytes, start + 1)),
                [b'"' | b'`', ..] => (Some(Token::Word), past(start + 1, &query[start..=start])),
                [b'?', ..] => (Some(Token::Parameter), start + 1),
                [b'$', b'0'..=b'9', ..] => {
                    (Some(Token::Parameter), run(start + 1, u8::is_ascii_digit))
                }
                [b'0'..=b'9', ..] => (
                    Some(Token::Number),
                    run(start, |byte| byte.is_ascii_alphanumeric() || *byte == b'.'),
                ),
                [first, ..] if is_wordy(&first) => (Some(Token::Word), run(start, is_wordy)),
                _ => (Some(Token::Sign), start + 1),
            };
            if let Some(token) = token {
                return Some((token, start..at));
            }
        }
    })
}

fn end_of_text(bytes: &[u8], mut at: usize) -> usize {
    loop {
        at += match bytes[at..] {
            [] => return at,
            [b'\'', b'\'', ..] | [b'\\', b'\\', ..] => 2,
            // Only MySQL has this escape. In Postgres, a text may end in a backslash.
            [b'\\', b'\'', next, ..] if !b",);".contains(&next) => 2,
            [b'\'', ..] => return at + 1,
            _ => 1,
        };
    }
}

/// Each value, with the column that it is compared with, assigned to or inserted into. An insert
/// need not name its columns.
pub fn named_values(query: &str) -> Vec<(Option<&str>, Slot)> {
    let (mut found, mut marks) = (Vec::new(), 0..);
    // The last name, and the names in the last list before `values`.
    let (mut name, mut list) = (None, Vec::new());
    // In an insert's rows: how deep their list is, and the place in it.
    let (mut depth, mut row) = (0_usize, None::<(usize, usize)>);
    let mut all = tokens(query).peekable();
    while let Some((token, range)) = all.next() {
        let text = &query[range.clone()];
        let is = |word: &str| text.eq_ignore_ascii_case(word);
        let is_call = all.peek().is_some_and(|(_, next)| &query[next.clone()] == "(");
        let slot = match token {
            Token::Parameter => {
                let numbered = text[1..].parse::<usize>().ok().and_then(|it| it.checked_sub(1));
                numbered.or_else(|| marks.next()).map(Slot::Parameter)
            }
            Token::Text => {
                let closed = usize::from(text.len() > 1 && text.ends_with('\''));
                Some(Slot::Literal(range.start + 1..range.end - closed))
            }
            Token::Number => Some(Slot::Literal(range)),
            Token::Word if is("values") || is("value") && is_call => {
                if !query[..range.start].trim_end().ends_with(')') {
                    list.clear();
                }
                row = Some((depth + 1, 0));
                None
            }
            Token::Word if row.is_some_and(|(own, _)| depth >= own) => None,
            Token::Word if LINKS.split(' ').any(is) => None,
            // As in `password = crypt($1, salt)`.
            Token::Word if is_call && !is("password") => None,
            Token::Word => {
                name =
                    Some(if is("identified") { "password" } else { text.trim_matches(['"', '`']) });
                list.extend(name);
                row = None;
                None
            }
            Token::Sign => {
                match (text, &mut row) {
                    ("(", None) if depth == 0 => list.truncate(0),
                    ("(", Some((own, place))) if *own == depth + 1 => *place = 0,
                    (",", Some((own, place))) if *own == depth => *place += 1,
                    _ => {}
                }
                depth = (depth + usize::from(text == "(")).saturating_sub(usize::from(text == ")"));
                None
            }
        };
        let column = row.map_or(name, |(_, place)| list.get(place).copied());
        found.extend(slot.map(|slot| (column, slot)));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_gets_the_name_of_its_column() {
        let cases = [
            (
                r#"select * from "u" where "u"."token" = $2 and id in ($1) limit 1"#,
                "token=#1 id=#0 limit=1",
            ),
            (
                "update u set password = crypt(?, 'x') where lower(a) like ?",
                "password=#0 password=x a=#1",
            ),
            (
                "insert into u (a, `pwd`) values (f(1, 2), 'it''s'), (?, ?) returning 5",
                "a=1 a=2 pwd=it''s a=#0 pwd=#1 returning=5",
            ),
            ("insert into u(a, secret) values (now(), E'x\\'y') -- 'no'", "secret=x\\'y"),
            ("create user a identified by 'cut sho", "password=cut sho"),
            ("insert into u values (1, $1)", "=1 =#0"),
            ("alter role a with password 'x'", "password=x"),
        ];
        for (query, expected) in cases {
            let show = |(name, slot): (Option<&str>, _)| match (name.unwrap_or_default(), slot) {
                (name, Slot::Parameter(index)) => format!("{name}=#{index}"),
                (name, Slot::Literal(range)) => format!("{name}={}", &query[range]),
            };
            assert_eq!(
                Vec::from_iter(named_values(query).into_iter().map(show)).join(" "),
                expected
            );
        }
    }
}
