//! A Dockerfile's quoting and `$variable` substitution.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use regex::{NoExpand, Regex};

pub type Variables = BTreeMap<String, String>;

/// Splits at white space outside quotes. The words keep their quotes.
pub fn split(text: &str, escape: char) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = None;
    let mut quote = None;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        if c.is_whitespace() && quote.is_none() {
            words.extend(start.take().map(|start| &text[start..at]));
            continue;
        }
        start.get_or_insert(at);
        if c == escape && quote != Some('\'') {
            chars.next();
        } else if quote == Some(c) {
            quote = None;
        } else if quote.is_none() && (c == '"' || c == '\'') {
            quote = Some(c);
        }
    }
    words.extend(start.map(|start| &text[start..]));
    words
}

/// Removes a word's quotes and substitutes its variables. The error says what is malformed.
pub fn expand(word: &str, variables: &Variables, escape: char) -> Result<String, String> {
    Expander { chars: word.chars().peekable(), variables, escape }.until(None, false)
}

/// The word that [`expand`] and [`unquote_flag`] turn into `text`.
pub fn quote(text: &str, escape: char) -> String {
    let is_special = |c: char| c == escape || c.is_whitespace() || "$\"'".contains(c);
    text.chars().flat_map(|c| is_special(c).then_some(escape).into_iter().chain([c])).collect()
}

/// A flag loses its quotes before anything else reads it, and has no variables at that point.
pub fn unquote_flag(flag: &str, escape: char) -> String {
    let (mut result, mut quote, mut chars) = (String::new(), None, flag.chars());
    while let Some(c) = chars.next() {
        match c {
            c if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            c if c == escape => result.extend(chars.next()),
            c => result.push(c),
        }
    }
    result
}

struct Expander<'a> {
    chars: Peekable<Chars<'a>>,
    variables: &'a Variables,
    escape: char,
}

impl Expander<'_> {
    /// A pattern keeps its escapes.
    fn until(&mut self, end: Option<char>, is_pattern: bool) -> Result<String, String> {
        let mut result = String::new();
        while let Some(c) = self.chars.next() {
            match c {
                c if Some(c) == end => return Ok(result),
                c if end == Some('\'') => result.push(c),
                c if c == self.escape => {
                    let is_special = |next: &char| end != Some('"') || [c, '$', '"'].contains(next);
                    result.extend(is_pattern.then_some(c));
                    result
                        .extend(self.chars.next_if(is_special).or((end == Some('"')).then_some(c)));
                }
                '"' | '\'' if end != Some('"') => result += &self.until(Some(c), is_pattern)?,
                '$' => result += &self.variable()?,
                c => result.push(c),
            }
        }
        end.map_or(Ok(result), |end| Err(format!("a closing {end} is missing")))
    }

    fn name(&mut self) -> String {
        if let Some(special) = self.chars.next_if(|c| "@*#?-$!".contains(*c)) {
            return special.into();
        }
        let is_number = self.chars.peek().is_some_and(char::is_ascii_digit);
        let goes_on =
            |c: &char| c.is_ascii_digit() || !is_number && (c.is_alphabetic() || *c == '_');
        std::iter::from_fn(|| self.chars.next_if(goes_on)).collect()
    }

    fn variable(&mut self) -> Result<String, String> {
        let has_braces = self.chars.next_if_eq(&'{').is_some();
        let name = self.name();
        let mut value = self.variables.get(&name).cloned();
        if !has_braces {
            return Ok(if name.is_empty() { "$".into() } else { value.unwrap_or_default() });
        }
        if self.chars.next_if_eq(&':').is_some() {
            value = value.filter(|value| !value.is_empty());
        }
        let operator = self.chars.next().ok_or("a closing } is missing")?;
        if operator == '}' {
            return Ok(value.unwrap_or_default());
        }
        let is_doubled = "#%/".contains(operator) && self.chars.next_if_eq(&operator).is_some();
        if operator == '/' {
            let pattern = glob(&self.until(Some('/'), true)?);
            let (regex, with) = (compile(&pattern)?, self.until(Some('}'), true)?);
            let (value, limit) = (value.unwrap_or_default(), usize::from(!is_doubled));
            return Ok(regex.replacen(&value, limit, NoExpand(&with)).into());
        }
        let word = self.until(Some('}'), "#%".contains(operator))?;
        match operator {
            '-' => Ok(value.unwrap_or(word)),
            '+' => Ok(value.map(|_| word).unwrap_or_default()),
            '#' | '%' => trim(&value.unwrap_or_default(), &word, operator == '#', is_doubled),
            '?' => value.ok_or(format!("{name} is not set: {word}")),
            _ => Err(format!("${{{name}{operator}{word}}} is no substitution that Docker has")),
        }
    }
}

/// The regular expression for a pattern with `*` and `?`.
fn glob(pattern: &str) -> String {
    let (mut expression, mut chars) = (String::new(), pattern.chars());
    while let Some(c) = chars.next() {
        expression += &match c {
            '*' => ".*".into(),
            '?' => ".".into(),
            '\\' => regex::escape(&String::from_iter(chars.next())),
            c => regex::escape(&c.to_string()),
        };
    }
    expression
}

fn compile(expression: &str) -> Result<Regex, String> {
    Regex::new(expression).map_err(|_| "a pattern is too long".into())
}

/// Removes the shortest or the longest start or end that matches a pattern.
fn trim(value: &str, pattern: &str, at_start: bool, is_greedy: bool) -> Result<String, String> {
    let regex = compile(&format!("^{}$", glob(pattern)))?;
    let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let kept = cuts.filter_map(|(start, end)| {
        let (dropped, kept) = if at_start { (start, end) } else { (end, start) };
        regex.is_match(dropped).then_some(kept)
    });
    let kept = if is_greedy { kept.min_by_key(|s| s.len()) } else { kept.max_by_key(|s| s.len()) };
    Ok(kept.unwrap_or(value).to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn words_expand_as_in_docker() {
        let variables = Variables::from([("V".into(), "1.2.3".into()), ("E".into(), "".into())]);
        let cases = [
            ("$V/${V}x/$NONE.", "1.2.3/1.2.3x/."),
            (r#"'$V' "$V's" \$V "\a\"""#, r#"$V 1.2.3's $V \a""#),
            ("${E:-a}${E-b}${NONE-c}", "ac"),
            ("${E:+a}${E+b}${V:+$V}", "b1.2.3"),
            ("${V%.*} ${V%%.*} ${V#*.} ${V##*.} ${V#x}", "1.2 1 2.3 3 1.2.3"),
            ("${V/./-} ${V//./} ${V/.*/!} ${V/x/y} ${V#\\*}", "1-2.3 123 1! 1.2.3 1.2.3"),
            ("5$ $1a $$V $", "5$ a V $"),
        ];
        for (word, expected) in cases {
            assert_eq!(expand(word, &variables, '\\').unwrap(), expected);
        }
    }

    proptest! {
        #[test]
        fn a_quoted_text_is_read_as_itself(text in "[a $'\"\\\\`{}]{0,8}", escape in prop::sample::select(vec!['\\', '`'])) {
            let quoted = quote(&text, escape);
            prop_assert_eq!(expand(&quoted, &Variables::new(), escape), Ok(text.clone()));
            prop_assert_eq!(unquote_flag(&quoted, escape), text);
        }
    }
}
