//! Gives each `forkspec` command line in README.md and docs/ to the command's own parser.

use std::fs;
use std::path::Path;

use clap::Parser;
use clap::error::{ContextKind, ErrorKind};
use regex::Regex;

use crate::Cli;

/// The name of a case in the JUnit report.
const NO_COMMAND: &str = "forkspec run";
/// What `init --agents` writes.
const FOR_AGENTS: &str = "crates/forkspec/src/commands/init/agents-index.md";

/// A line of a code block, or a span of code in prose.
struct Code<'a> {
    text: &'a str,
    is_span: bool,
}

fn code_in(page: &str) -> Vec<Code<'_>> {
    let (mut found, mut language) = (Vec::new(), None);
    for text in page.lines() {
        match (text.trim_start().strip_prefix("```"), language) {
            (Some(opened), None) => language = Some(opened),
            (Some(_), Some(_)) => language = None,
            (None, Some("sh" | "bash")) => found.push(Code { text, is_span: false }),
            // The other lines of such a block are output, or another language.
            (None, Some(_)) if !text.starts_with("$ ") => {}
            (None, None) if !text.starts_with("    ") => {
                let spans = text.split('`').skip(1).step_by(2);
                found.extend(spans.map(|text| Code { text, is_span: true }));
            }
            _ => found.push(Code { text, is_span: false }),
        }
    }
    found
}

/// Gives how many command lines the page has, and what is wrong with them.
fn check(page: &str) -> (usize, Vec<String>) {
    let word = r#"(?:"[^"]*"|'[^']*'|[^\s"'|&;<>()#])+"#;
    let start = r"(?:^|[$|&;]|[$<]\(| -- )\s*(?:sudo |\w+=\S* )*";
    let command = Regex::new(&format!("{start}(forkspec(?: +{word})+)")).unwrap();
    let word = Regex::new(word).unwrap();
    let page = page.replace("\\\n", "");
    let (mut count, mut mistakes) = (0, Vec::new());
    for Code { text, is_span } in code_in(&page).into_iter().filter(|code| code.text != NO_COMMAND)
    {
        for line in command.captures_iter(text).map(|found| found[1].to_owned()) {
            count += 1;
            let words = word.find_iter(&line);
            let words = words.map(|word| word.as_str().trim_matches(['"', '\'', '[', ']']));
            let Err(error) = Cli::try_parse_from(words) else { continue };
            let value = error.get(ContextKind::InvalidValue).map(ToString::to_string);
            let is_fine = match error.kind() {
                ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => true,
                // Prose may name a command without its arguments, or with N for a number.
                ErrorKind::MissingRequiredArgument
                | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => is_span,
                _ => is_span && value.is_some_and(|value| value == value.to_uppercase()),
            };
            if !is_fine {
                mistakes.push(format!("{line}: {}", error.kind()));
            }
        }
    }
    (count, mistakes)
}

#[test]
fn the_manual_s_command_lines_parse() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let docs = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension() == Some("md".as_ref()));
    let (mut total, mut all) = (0, Vec::new());
    for page in pages.chain(["README.md", FOR_AGENTS].map(|page| root.join(page))) {
        let (count, mistakes) = check(&fs::read_to_string(&page).unwrap());
        total += count;
        all.extend(mistakes.iter().map(|mistake| format!("{}: {mistake}", page.display())));
    }
    assert!(all.is_empty(), "{}", all.join("\n"));
    assert!(total > 50, "{total}");
}

#[test]
fn a_wrong_command_line_is_found_wherever_it_stands() {
    let right = "`forkspec merge`, `forkspec test --jobs N`\n\n    forkspec shell 'a | b' # --no";
    assert_eq!(check(right), (3, Vec::new()));
    for wrong in [
        "Run `forkspec tset`.",
        "`forkspec test --engine docker`",
        "    $ forkspec merge",
        "```sh\ntrue && CI=1 forkspec test \\\n  --nope\n```",
        "```console\n$ sudo forkspec test --jobs N\n```",
    ] {
        assert_eq!(check(wrong).1.len(), 1, "{wrong}");
    }
}
