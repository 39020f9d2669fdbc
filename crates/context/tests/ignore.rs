use std::path::Path;

use forkspec_context::ignore::Rules;
use proptest::prelude::*;

fn is_sent(text: &str, path: &str) -> bool {
    !Rules::parse(".dockerignore", text).unwrap().ignores(Path::new(path))
}

#[test]
fn the_rules_are_dockers_and_not_gits() {
    let cases = [
        ("*\n!**/*.py", "sub/a.py", "sub/a.txt"),
        ("**\n!./source.txt", "source.txt", "sub/source.txt"),
        ("foo", "bar/foo", "foo/bar"),
        ("*\n!app/\\[id\\]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("*\n!src//app.js", "src/app.js", "src/other.js"),
        ("*\n!**.go", "main.go", "main.rs"),
        ("!keep\n*\n!other", "other", "keep"),
        ("# a\n  /b/  ", "# a", "b/c"),
        ("\u{feff}a\r\nb\r\n!b/c\r\n", "b/c", "a"),
    ];
    for (text, sent, ignored) in cases {
        assert!(is_sent(text, sent), "{text:?} sends {sent}");
        assert!(!is_sent(text, ignored), "{text:?} ignores {ignored}");
    }
}

#[test]
fn an_invalid_pattern_is_named_with_its_line() {
    let messages = ["src\\gen", "app/[id", "[z-a]", "!"]
        .map(|line| Rules::parse(".dockerignore", &format!("ok\n{line}")).unwrap_err().to_string());
    insta::assert_snapshot!(messages.join("\n\n"));
}

proptest! {
    #[test]
    fn any_text_is_read_or_refused(text in "[ab!*?/.^é#\\[\\]\\\\\n -]{0,12}") {
        if let Err(problem) = Rules::parse(".dockerignore", &text) {
            prop_assert!(problem.location.is_some() && !problem.message.contains("too complex"));
        }
    }

    #[test]
    fn a_folder_that_is_skipped_holds_nothing_that_is_sent(
        text in "(a|\\*|\\*\\*|a/\\*)(\n!?(a|b|/|\\*|\\*\\*|\\?|\\[\\^a\\]){1,4}){1,2}",
    ) {
        let rules = Rules::parse(".dockerignore", &text).unwrap();
        for folder in ["a", "b", "ab", "a/a", "a/b"].map(Path::new) {
            for inside in ["a", "b", "ba", "a/b", "b/a/a"] {
                prop_assert!(!rules.ignores_all_of(folder) || rules.ignores(&folder.join(inside)));
            }
        }
    }
}
