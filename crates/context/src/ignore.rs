//! The rules of a `.dockerignore` file, as Docker applies them.

use std::path::Path;

use forkspec_host::text::decode;
use forkspec_model::{Location, Result, problem};

use crate::pattern::{Pattern, clean};

#[derive(Debug, Clone, Default)]
pub struct Rules(Vec<IgnoreRule>);

#[derive(Debug, Clone)]
struct IgnoreRule {
    pattern: Pattern,
    /// It began with `!`.
    is_exception: bool,
}

impl Rules {
    /// `file` is the name that errors give.
    pub fn parse(file: &str, text: &str) -> Result<Self> {
        let mut rules = Self::default();
        for (line, number) in decode(text.as_bytes()).lines().zip(1..) {
            rules.add(line).map_err(|problem| {
                let text = Some(line.to_owned());
                problem.at(Location { file: file.to_owned(), line: number, column: 1, text })
            })?;
        }
        Ok(rules)
    }

    /// Adds one line, which overrides those before it.
    pub fn add(&mut self, line: &str) -> Result<()> {
        let Some(text) = normalize(line) else { return Ok(()) };
        let invalid = |why: &str| {
            problem!("the ignore pattern `{}` is invalid: {why}", line.trim()).help(
                "write paths with /, and put \\ before a [, ], -, * or ? that is part of a name",
            )
        };
        let (is_exception, text) =
            text.strip_prefix('!').map_or((false, &*text), |rest| (true, rest));
        if text.is_empty() {
            return Err(
                invalid("nothing follows the !").help("name what to send, or remove the line")
            );
        }
        let pattern = Pattern::new(text).map_err(|why| invalid(&why))?;
        self.0.push(IgnoreRule { pattern, is_exception });
        Ok(())
    }

    /// The last rule that matches `path`, or a folder above it, decides.
    pub fn ignores(&self, path: &Path) -> bool {
        self.decider(path).is_some_and(|index| !self.0[index].is_exception)
    }

    /// True only if `folder` and all inside it are ignored, so that it needn't be read.
    pub fn ignores_all_of(&self, folder: &Path) -> bool {
        let rescues =
            |rule: &IgnoreRule| rule.is_exception && rule.pattern.may_match_inside(folder);
        self.decider(folder).is_some_and(|index| {
            !self.0[index].is_exception && !self.0[index..].iter().any(rescues)
        })
    }

    fn decider(&self, path: &Path) -> Option<usize> {
        self.0.iter().rposition(|rule| rule.pattern.covers(path))
    }
}

/// A file's patterns in their normal form, valid or not.
pub fn patterns(text: &str) -> Vec<String> {
    decode(text.as_bytes()).lines().filter_map(normalize).collect()
}

fn normalize(line: &str) -> Option<String> {
    if line.starts_with('#') || line.trim().is_empty() {
        return None;
    }
    Some(match line.trim().strip_prefix('!').map(str::trim) {
        Some("") => "!".into(),
        Some(path) => format!("!{}", clean(path)),
        None => clean(line.trim()),
    })
}
