//! Finds the errors in a log that its last lines would leave out.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::bytes::RegexSet;

const ERRORS: usize = 3;
/// Indented lines after an error, such as the top of its stack.
const FOLLOWING_LINES: usize = 3;

const FATAL: usize = 0;
const ERROR: usize = 1;
const HARMLESS: usize = 2;

static SIGNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let fatal = r#"(?i-u)(?:^|[^\w/]|\dm)(?:fatal|ftl|panic|panicked|crit|critical|emerg|uncaught|unhandled|segfault|segmentation fault|out of memory)\b|"level": ?60\b"#;
    let error = r#"(?i-u)(?:^|[^\w/]|\dm)(?:error|err|severe|exception|traceback)\b|[a-z](?:error|exception)(?::| \(|$)|"level": ?50\b"#;
    // A field that is empty, or a request whose address has the word in it.
    let harmless = r#"(?i-u)(?:err|error|fatal|exception)"?[=:] ?(?:null|<?nil|0|false|""|none)|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD) /\S*(?:err|fatal|panic|exception)"#;
    RegexSet::new([fatal, error, harmless]).expect("the patterns are valid")
});

/// The gravest errors among `lines`, each line with its number from 1. Of equally grave ones the
/// first count, since the others often follow from them.
pub fn find(lines: &[&str]) -> Vec<(usize, String)> {
    let mut seen = HashSet::new();
    let rank = |(index, line): (usize, &&str)| {
        let signs =
            Some(SIGNS.matches(line.as_bytes())).filter(|signs| !signs.matched(HARMLESS))?;
        let is_error = signs.matched(FATAL) || signs.matched(ERROR);
        // Times and counts apart, a log says the same thing many times.
        let is_new = is_error && seen.insert(line.replace(|char: char| char.is_ascii_digit(), ""));
        is_new.then_some((Reverse(signs.matched(FATAL)), index))
    };
    let mut errors: Vec<_> = lines.iter().enumerate().filter_map(rank).collect();
    errors.sort();
    let block = |&(_, first): &(_, usize)| {
        let indented = lines[first + 1..].iter().take_while(|line| line.starts_with([' ', '\t']));
        first..=first + indented.take(FOLLOWING_LINES).count()
    };
    let mut kept: Vec<_> = errors.iter().take(ERRORS).flat_map(block).collect();
    kept.sort();
    kept.dedup();
    kept.into_iter().map(|index| (index + 1, lines[index].into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(log: &str) -> Vec<usize> {
        find(&log.lines().collect::<Vec<_>>()).into_iter().map(|(number, _)| number).collect()
    }

    #[test]
    fn each_runtime_s_error_is_found_with_the_top_of_its_stack() {
        let errors = [
            "2024-01-15 FATAL: password authentication failed",
            "panic: runtime error: index out of range",
            "thread 'main' panicked at src/main.rs:4:5:",
            "TypeError: Cannot read properties of null",
            "java.lang.IllegalStateException: closed",
            "NoMethodError (undefined method `name')",
            r#"{"level":50,"msg":"no pool"}"#,
            "\x1b[31mERROR\x1b[0m no pool",
        ];
        for error in errors {
            let log = format!("started\n{error}\n  a\n  b\n  c\n  d\nGET / 200");
            assert_eq!(numbers(&log), [2, 3, 4, 5], "{error}");
        }
    }

    #[test]
    fn noise_and_repeats_crowd_out_nothing() {
        assert_eq!(
            numbers("GET /error 200\nGET /a?error=b 200\ndone error=null\n0 errors"),
            [0; 0]
        );
        assert_eq!(numbers("error 1\nerror 2\nerror a\nerror b\nerror c\nfatal"), [1, 3, 6]);
    }
}
