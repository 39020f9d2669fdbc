//! What a pipe gets, and the screens that are the same everywhere.

use forkspec_model::Problem;
use forkspec_model::run::End;
use insta::assert_snapshot;

use super::runs::*;
use super::screens::{Pipe, piped, play};
use crate::terminal::View;
use crate::{line, list, render_problem};

#[test]
fn a_whole_run() {
    let text = piped(&whole_run());
    assert!(!text.contains("hunter2") && !text.contains("exports"));
    assert_snapshot!(text);
}

#[test]
fn a_run_on_stored_states() {
    assert_snapshot!(piped(&partial_run()));
}

#[test]
fn a_long_build_and_a_slow_test_give_signs_of_life() {
    let pipe = Pipe::default();
    let mut view = pipe.view();
    play(&mut view, &[task("build app")], 0);
    for n in 1..=120 {
        play(&mut view, &[output("build app", &format!("line {n}"))], n * 100);
    }
    (12..50).for_each(|second| view.tick(second * 1_000));
    play(&mut view, &[done("build app", 50_000), planned(suite()), started("signs up")], 50_000);
    (50..120).for_each(|second| view.tick(second * 1_000));
    assert_snapshot!(pipe.text());
}

#[test]
fn a_task_that_repeats_is_mentioned_once() {
    let boot = [task("start db"), task("start db"), done("start db", 5), done("start db", 6)];
    assert_eq!(
        piped(&[boot.clone(), boot].concat()),
        piped(&[task("start db"), done("start db", 5)])
    );
}

#[test]
fn an_abort_before_the_tests_is_only_its_error_on_standard_error() {
    let (out, errors) = (Pipe::default(), Pipe::default());
    let mut view = View::new(Box::new(out.clone()), Box::new(errors.clone()));
    play(&mut view, &[end(End::Aborted(not_ready()))], 0);
    assert_eq!((out.text(), errors.text()), (String::new(), render_problem(&not_ready())));
}

#[test]
fn a_run_that_ends_early_says_why() {
    let ending = |how| piped(&[first_half(), vec![end(how)]].concat());
    assert_snapshot!("aborted", ending(End::Aborted(not_ready())));
    assert_snapshot!("interrupted", ending(End::Interrupted));
    assert_snapshot!("completed_with_tests_missing", ending(End::Completed));
}

#[test]
fn problems() {
    let misspelt = Problem::new("service \"db\" has no field \"dependson\"")
        .at(at(112, 13, "\tdb: { \"😀\", dependson: [] },"))
        .help("did you mean \"dependsOn\"?\nthe fields are image, command and dependsOn");
    let minified = format!("{}oops(){}", "a();".repeat(500), ";b()".repeat(500));
    let long_line = Problem::new("oops is not defined").at(at(1, 2_001, &minified));
    let past_the_end = Problem::new("expected \"}\"").at(at(3, 99, "env.test({"));
    let all = [not_ready(), misspelt, long_line, past_the_end].map(|p| render_problem(&p));
    assert_snapshot!(all.join("\n"));
}

#[test]
fn long_evidence_keeps_its_end_and_the_help() {
    let output: String = (1..=5_000).map(|n| format!("line {n}\n")).collect();
    let text = render_problem(&Problem::new("the build failed").detail(output).help("fix it"));
    assert!(text.contains("  line 50\n  … 4900 more lines\n  line 4951\n"), "{text}");
    assert!(text.ends_with("  line 5000\n  help: fix it\n"), "{text}");
}

#[test]
fn the_list() {
    assert_snapshot!(line::render(&list::list("reader", &suite(), 100), false));
    assert_eq!(line::render(&list::list("reader", &[], 100), false), "0 tests in reader\n");
}
