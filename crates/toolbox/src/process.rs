//! Running a program to its end while passing on what it prints.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use forkspec_model::{Context, Problem, Result};
use regex::Regex;

const KEPT_LINES: usize = 30;

pub struct ProgramExit {
    pub succeeded: bool,
    /// The last lines of both output streams.
    pub tail: Vec<String>,
}

impl ProgramExit {
    /// A failure becomes `message`, with the last output as evidence.
    pub fn or_fail(self, message: impl Into<String>) -> Result<()> {
        if self.succeeded {
            Ok(())
        } else {
            Err(Problem::new(message).detail(self.tail.join("\n")))
        }
    }
}

pub fn run(mut command: Command, mut progress: impl FnMut(&str)) -> Result<ProgramExit> {
    let program = command.get_program().to_string_lossy().into_owned();
    let attempt = move || -> io::Result<ProgramExit> {
        let (reader, writer) = io::pipe()?;
        let mut child =
            command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // The command holds the pipe's writing end, which would keep the loop below from ending.
        drop(command);
        let mut tail = VecDeque::new();
        for bytes in BufReader::new(reader).split(b'\n').map_while(io::Result::ok) {
            let line = visible(&String::from_utf8_lossy(&bytes));
            if line.is_empty() {
                continue;
            }
            progress(&line);
            if tail.len() == KEPT_LINES {
                tail.pop_front();
            }
            tail.push_back(line);
        }
        Ok(ProgramExit { succeeded: child.wait()?.success(), tail: tail.into() })
    };
    attempt().with_context(|| format!("can't run {program}"))
}

/// What a program prints, if it exists and succeeds.
pub fn answer(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// What a terminal would end up showing for a line, with no colours and no password in a URL.
pub fn visible(line: &str) -> String {
    // An escape sequence, or a control character other than a tab.
    static UNSEEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b(\[[^@-~]*.?|.)|[\p{Cc}--\t]").expect("it is valid"));
    let last = line.trim_end().rsplit('\r').next().unwrap_or_default();
    without_logins(UNSEEN.replace_all(last, "").trim_end())
}

/// Removes `user:password@` from every URL in `text`.
pub fn without_logins(text: &str) -> String {
    static LOGIN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("://[^/ ]*@").expect("it is valid"));
    LOGIN.replace_all(text, "://").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_shown_as_a_terminal_would() {
        assert_eq!(visible("10%\r50%\r\x1b[1;32mdone\x1b[0m\r"), "done");
        assert_eq!(visible("\x1b7a\x07\tb\u{85} \x1b[1;"), "a\tb");
        assert_eq!(visible("a\x1b"), "a");
    }

    #[test]
    fn passwords_in_urls_are_dropped() {
        assert_eq!(
            visible("via http://me:p@ss@proxy:3128/ to https://host/@scope/x"),
            "via http://proxy:3128/ to https://host/@scope/x"
        );
    }
}
