//! Whatever an application prints stays text.

use forkspec_model::Problem;
use forkspec_model::event::Failure;
use forkspec_model::run::{End, Outcome, PlannedTest, RunEvent, Status};
use proptest::prelude::*;
use serde_json::json;

use super::runs::*;
use super::screens::{Window, piped, play};
use crate::{junit, line, list};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\x1b[2J", "\x1b[31m", "\x1b[", "\x1b]0;title\x07", "\x1bc", "\u{9b}1A", "\0", "\x08", "\x7f",
    "\r", "\n", "\t", " ", "\u{202e}", "\u{2066}", "\u{2028}", "\u{ffff}", "\u{301}", "界", "😀",
    "]]>", "<a b=\"", "&", "m", "word",
];

fn plan(s: &str) -> Vec<PlannedTest> {
    let named = |id, parent| PlannedTest {
        name: s.into(),
        group: vec![s.into()],
        tags: vec![s.into()],
        skip: Some(s.into()),
        ..test(id, parent)
    };
    vec![named("a", None), named("b", Some("a"))]
}

/// A run with `s` wherever text can go.
fn run_with(s: &str, column: u32) -> Vec<RunEvent> {
    let place = at(1, column, s).map(|at| forkspec_model::Location { file: s.into(), ..at });
    let problem = Problem::new(s).at(place.clone()).detail(s).help(s);
    let exec = json!({ "kind": "exec", "service": s, "command": s, "stdout": text(s), "error": s });
    let error = Failure {
        message: s.into(),
        location: place,
        stack: Some(s.into()),
        callers: Some(vec![s.into()]),
        others: vec![Failure::new(s)],
        expected: Some(s.into()),
        actual: Some(s.chars().rev().collect()),
        seq: Some(2),
    };
    let outcome = Outcome {
        logs: vec![log(Some(s), &[s], 0)],
        earlier_errors: vec![Failure::new(s)],
        ..failed(error, vec![event(1, exec), assertion(2, 1, &[s])])
    };
    vec![
        RunEvent::Planned { environment: s.into(), tests: plan(s), jobs: 1 },
        task(s),
        output(s, s),
        RunEvent::Warning(problem.clone()),
        done(s, 1),
        started("a"),
        finished("a", outcome),
        finished("b", Outcome::not_run(Status::Blocked, s)),
        end(End::Aborted(problem)),
    ]
}

fn is_harmless(text: &str) -> bool {
    let reorders = |c| matches!(c, '\u{202e}' | '\u{2066}' | '\u{2028}');
    !text.chars().any(|c| c != '\n' && c.is_control() || reorders(c))
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn in_every_report(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..30), column in 0..40u32) {
        let s = pieces.concat();
        let events = run_with(&s, column);
        prop_assert!(is_harmless(&piped(&events)));
        prop_assert!(is_harmless(&line::render(&list::list(&s, &plan(&s), 80), false)));

        let xml = junit(&record(&events));
        prop_assert!(is_harmless(&xml));
        let document = roxmltree::Document::parse(&xml).unwrap();
        prop_assert_eq!(document.descendants().filter(|n| n.has_tag_name("testcase")).count(), 3);

        let window = Window::new(60, 10);
        play(&mut window.view(), &[vec![done("first", 1)], events].concat(), 0);
        let everything = window.everything();
        prop_assert!(everything.starts_with("✓ first") && !everything.contains('⠋'), "{}", everything);
    }
}

#[test]
fn huge_text_is_cut() {
    for piece in ["x", "\u{301}", "\u{200d}", "x\n"] {
        let events = run_with(&piece.repeat(15_000), 7_000);
        let (text, xml) = (piped(&events), junit(&record(&events)));
        let longest = text.lines().chain(xml.lines()).map(|line| line.chars().count()).max();
        assert!(longest < Some(10_000), "{piece:?}: {longest:?}");
        assert!(text.lines().count() < 700, "{piece:?}: {}", text.lines().count());
    }
}
