//! A short index for coding agents, in AGENTS.md. All else in that file is its owner's.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use forkspec_host::{Caller, files};
use forkspec_model::{Context, Result, problem};

const FILE: &str = "AGENTS.md";
const INDEX: &str = include_str!("agents-index.md");
const BEGIN: &str = "<!-- forkspec:begin -->";
const END: &str = "<!-- forkspec:end -->";

pub fn is_there(root: &Path) -> bool {
    fs::read(root.join(FILE)).is_ok_and(|text| !lines_of(&text, BEGIN).is_empty())
}

/// Says what it has done.
pub fn write(root: &Path) -> Result<String> {
    // It is often a link to another agent's file, and has to stay one.
    let path = root.join(FILE).canonicalize().unwrap_or(root.join(FILE));
    let caller = Caller::find();
    let old = match caller.act(|| fs::read(&path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(read.path_context("could not read", &path)?),
    };
    let new = with_index(old.as_deref().unwrap_or_default())?;
    let done = match &old {
        None => format!("Wrote {FILE}"),
        Some(old) if *old == new => return Ok(format!("{FILE} is up to date")),
        Some(old) if new.starts_with(old) => format!("Added a section to {FILE}"),
        Some(_) => format!("Renewed forkspec's section of {FILE}"),
    };
    let written = caller.act(|| save(&path, old.as_deref().unwrap_or_default(), &new));
    written.path_context("could not write", &path).map(|()| done)
}

/// A write that fails halfway loses none of the old text.
fn save(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    if let Some(added) = new.strip_prefix(old) {
        return file.write_all(added);
    }
    let permissions = file.metadata()?.permissions();
    files::replace_with(path, 0o600, |staged| {
        staged.write_all(new).and_then(|()| staged.set_permissions(permissions))
    })
}

/// Bytes, so that a file in any encoding that extends ASCII stays as it is.
fn with_index(old: &[u8]) -> Result<Vec<u8>> {
    if old.contains(&0) {
        return Err(problem!("{FILE} is in UTF-16, or is no text").help("save it as UTF-8"));
    }
    let newline = if old.windows(2).any(|pair| pair == b"\r\n") { "\r\n" } else { "\n" };
    let block = format!("{BEGIN}\n{INDEX}{END}").replace('\n', newline);
    let (block, newline) = (block.as_bytes(), newline.as_bytes());
    match (&lines_of(old, BEGIN)[..], &lines_of(old, END)[..]) {
        ([], []) if old.is_empty() => Ok([block, newline].concat()),
        ([], []) if old.ends_with(b"\n") => Ok([old, newline, block, newline].concat()),
        ([], []) => Ok([old, newline, newline, block, newline].concat()),
        (&[begin], &[end]) if begin < end => {
            Ok([&old[..begin], block, &old[end + END.len()..]].concat())
        }
        _ => Err(problem!("{FILE} has the marks of forkspec's section, but not as one pair")
            .help(format!("leave one line {BEGIN} before one line {END}, or neither"))),
    }
}

/// Where the lines that hold only `mark` have it.
fn lines_of(text: &[u8], mark: &str) -> Vec<usize> {
    let (mut found, rest) = (Vec::new(), forkspec_host::text::without_mark(text));
    let mut start = text.len() - rest.len();
    for line in rest.split_inclusive(|&byte| byte == b'\n') {
        found.extend((line.trim_ascii_end() == mark.as_bytes()).then_some(start));
        start += line.len();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "(a|é|\n|\r\n|<!-- forkspec| `<!-- forkspec:end -->`){0,20}";

    proptest::proptest! {
        #[test]
        fn the_owners_text_stays_and_a_second_time_changes_nothing(before in OWN, after in OWN) {
            let added = with_index(before.as_bytes()).unwrap();
            assert!(added.starts_with(before.as_bytes()));
            assert_eq!(with_index(&added).unwrap(), added);

            let outdated = format!("{before}\n{BEGIN}\nstale\n{END}\n{after}");
            let renewed = String::from_utf8(with_index(outdated.as_bytes()).unwrap()).unwrap();
            let between = renewed.strip_prefix(&format!("{before}\n{BEGIN}")).unwrap();
            let between = between.strip_suffix(&format!("{END}\n{after}")).unwrap();
            assert_eq!(between.replace('\r', ""), format!("\n{INDEX}"));
        }
    }
}
