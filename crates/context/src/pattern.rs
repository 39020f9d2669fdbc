//! One of Docker's path patterns.

use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::str::Chars;

use regex::Regex;

#[derive(Debug, Clone)]
pub struct Pattern {
    regex: Regex,
    /// What every match starts with.
    prefix: String,
    /// How many components every match has; unknown with `**` or a class, which may match `/`.
    depth: Option<usize>,
}

impl Pattern {
    /// `text` is clean and relative. The error says what is wrong with it.
    pub fn new(text: &str) -> Result<Self, String> {
        const SPECIAL: [char; 4] = ['*', '?', '[', '\\'];
        let expression = match text.strip_prefix("**") {
            // Docker reads `**.go` as a suffix, though elsewhere `**` stands for whole folders.
            Some(end) if !end.starts_with('/') && !end.contains(SPECIAL) => {
                format!(".*{}", regex::escape(end))
            }
            _ => translate(text)?,
        };
        let regex = Regex::new(&format!("(?s)^{expression}$")).map_err(|_| "it is too complex")?;
        let prefix = text.split(SPECIAL).next().unwrap_or_default().to_owned();
        let is_open = text.contains("**") || text.contains('[');
        Ok(Self { regex, prefix, depth: (!is_open).then(|| text.split('/').count()) })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.regex.is_match(&path.to_string_lossy())
    }

    /// Whether it matches `path` or a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        path.as_os_str().as_bytes().starts_with(self.prefix.as_bytes())
            && path.ancestors().any(|path| path != Path::new("") && self.matches(path))
    }

    /// False only if it matches nothing inside `folder`.
    pub fn may_match_inside(&self, folder: &Path) -> bool {
        let inside = format!("{}/", folder.to_string_lossy());
        (inside.starts_with(&self.prefix) || self.prefix.starts_with(&inside))
            && self.depth.is_none_or(|depth| depth > folder.components().count())
    }
}

fn translate(text: &str) -> Result<String, String> {
    let mut expression = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '*' if chars.next_if_eq(&'*').is_some() => {
                chars.next_if_eq(&'/');
                expression += if chars.peek().is_none() { ".*" } else { "(?:.*/)?" };
            }
            '*' => expression += "[^/]*",
            '?' => expression += "[^/]",
            '[' => expression += &class(&mut chars)?,
            '\\' => expression += &literal(escaped(&mut chars)?),
            c => expression += &literal(c),
        }
    }
    Ok(expression)
}

fn literal(c: char) -> String {
    regex::escape(c.encode_utf8(&mut [0; 4]))
}

/// Docker hands `\d` and the like to a regex engine, which fails or matches something unmeant.
fn escaped(chars: &mut Peekable<Chars>) -> Result<char, String> {
    match chars.next() {
        None => Err("it ends in a backslash".into()),
        Some(c) if c.is_alphanumeric() => {
            Err(format!("\\{c} is no escape, and folders are separated by /"))
        }
        Some(c) => Ok(c),
    }
}

/// Reads a class, after its `[`.
fn class(chars: &mut Peekable<Chars>) -> Result<String, String> {
    let member = |chars: &mut Peekable<Chars>| match chars.next() {
        None => Err("a [ has no ]".to_owned()),
        Some(c @ ('-' | ']')) => Err(format!("a {c} is out of place inside [ ]")),
        Some('\\') => escaped(chars),
        Some(c) => Ok(c),
    };
    let mut class = String::from(if chars.next_if_eq(&'^').is_some() { "[^" } else { "[" });
    loop {
        let low = member(chars)?;
        let high = if chars.next_if_eq(&'-').is_some() { member(chars)? } else { low };
        if high < low {
            return Err(format!("the range {low}-{high} is backwards"));
        }
        class += &format!("\\x{{{:x}}}-\\x{{{:x}}}", u32::from(low), u32::from(high));
        if chars.next_if_eq(&']').is_some() {
            return Ok(class + "]");
        }
    }
}

/// Resolves `.`, `..` and doubled slashes by the text alone, and drops a leading slash.
pub fn clean(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if path.starts_with('/') => {}
            part => parts.push(part),
        }
    }
    if parts.is_empty() { ".".into() } else { parts.join("/") }
}
