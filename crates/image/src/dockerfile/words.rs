//! A Dockerfile's quoting and `$variable` substitution.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

use regex::Regex;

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
    Expander { chars: word.chars().peekable(), variables, escape, has_quotes: true }.until(None)
}

/// Substitutes the variables in a heredoc's body, where quotes are plain text.
pub fn expand_text(text: &str, variables: &Variables) -> Result<String, String> {
    Expander { chars: text.chars().peekable(), variables, escape: '\\', has_quotes: false }
        .until(None)
}

struct Expander<'a> {
    chars: Peekable<Chars<'a>>,
    variables: &'a Variables,
    escape: char,
    has_quotes: bool,
}

impl Expander<'_> {
    fn until(&mut self, end: Option<char>) -> Result<String, String> {
        let mut result = String::new();
        while let Some(c) = self.chars.next() {
            let is_bare = self.has_quotes && end != Some('"');
            match c {
                c if Some(c) == end => return Ok(result),
                c if end == Some('\'') => result.push(c),
                c if c == self.escape => {
                    let is_special = |next: &char| end != Some('"') || [c, '$', '"'].contains(next);
                    result.push(self.chars.next_if(is_special).unwrap_or(c));
                }
                '"' | '\'' if is_bare => result += &self.until(Some(c))?,
                '$' => result += &self.variable()?,
                c => result.push(c),
            }
        }
        end.map_or(Ok(result), |end| Err(format!("a closing {end} is missing")))
    }

    fn variable(&mut self) -> Result<String, String> {
        let has_braces = self.chars.next_if_eq(&'{').is_some();
        let mut name = String::new();
        while let Some(c) = self.chars.next_if(|c| c.is_alphanumeric() || *c == '_') {
            name.push(c);
        }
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
        let is_greedy = "#%".contains(operator) && self.chars.next_if_eq(&operator).is_some();
        let word = self.until(Some('}'))?;
        match operator {
            '-' => Ok(value.unwrap_or(word)),
            '+' => Ok(value.map(|_| word).unwrap_or_default()),
            '#' | '%' => Ok(trim(&value.unwrap_or_default(), &word, operator == '#', is_greedy)),
            '?' => value.ok_or(format!("{name} is not set: {word}")),
            _ => Err(format!("the substitution ${{{name}{operator}{word}}} isn't supported here")),
        }
    }
}

/// Removes the shortest or the longest start or end that matches a pattern with `*` and `?`.
fn trim(value: &str, pattern: &str, at_start: bool, is_greedy: bool) -> String {
    let expression = regex::escape(pattern).replace("\\*", ".*").replace("\\?", ".");
    let Ok(regex) = Regex::new(&format!("^{expression}$")) else { return value.to_owned() };
    let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let kept = cuts.filter_map(|(start, end)| {
        let (dropped, kept) = if at_start { (start, end) } else { (end, start) };
        regex.is_match(dropped).then_some(kept)
    });
    let kept = if is_greedy { kept.min_by_key(|s| s.len()) } else { kept.max_by_key(|s| s.len()) };
    kept.unwrap_or(value).to_owned()
}

#[cfg(test)]
mod tests {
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
            ("5$ $", "5$ $"),
        ];
        for (word, expected) in cases {
            assert_eq!(expand(word, &variables, '\\').unwrap(), expected);
        }
    }
}
