//! What a terminal emulator shows.

use std::time::{Duration, Instant};

use forkspec_model::event::Failure;
use forkspec_model::run::{End, Outcome, PlannedTest, Status};
use insta::assert_snapshot;

use super::runs::*;
use super::screens::{Window, play};
use crate::Terminal;
use crate::stream::Sink;

#[test]
fn tasks_show_their_time_and_latest_line() {
    let window = Window::new(70, 24);
    let mut view = window.view();
    let events = [
        task("make the toolbox"),
        done("make the toolbox", 45_200),
        task("build app"),
        task("build feeds"),
        output("build app", "STEP 1/4"),
        output("build app", "Get:1 10%\rGet:1 \x1b[1m80%\x1b[0m\r"),
        output("build app", ""),
        output("build feeds", &"long ".repeat(100)),
    ];
    play(&mut view, &events, 0);
    view.tick(75_000);
    assert_snapshot!(window.everything());
}

#[test]
fn the_tree_is_live_and_then_stays() {
    let window = Window::new(90, 24);
    let mut view = window.view();
    play(&mut view, &first_half(), 0);
    view.tick(3_000);
    assert_snapshot!("tree_under_way", window.everything());
    play(&mut view, &second_half(), 3_000);
    assert_snapshot!("tree_at_the_end", window.everything());
}

fn thousand() -> Vec<PlannedTest> {
    let name = |n| format!("case {n:03}");
    let child = |n| test(&name(n), (n % 10 > 0).then(|| name(n - n % 10)).as_deref());
    (0..1_000).map(child).collect()
}

#[test]
fn a_tall_tree_shows_what_matters_and_ends_whole_in_the_scrollback() {
    let window = Window::new(60, 20);
    let mut view = window.view();
    let tests = thousand();
    play(&mut view, &[planned(tests.clone())], 0);
    for (n, test) in tests.iter().enumerate() {
        view.event(&started(&test.id), 0);
        if n == 500 {
            play(&mut view, &[started("case 900")], 0);
            assert_snapshot!(window.visible());
        } else if n % 97 == 0 {
            view.tick(0);
            assert!(window.visible().contains(&test.name), "{}", window.visible());
        }
        let outcome =
            if n == 42 { failed(Failure::new("no"), vec![]) } else { passed(5, Some(80)) };
        view.event(&finished(&test.id, outcome), 0);
    }
    play(&mut view, &[end(End::Completed)], 0);

    let everything = window.everything();
    let rows: Vec<_> = everything.lines().skip(2).take_while(|line| !line.is_empty()).collect();
    assert_eq!(rows.len(), tests.len());
    for (row, test) in rows.iter().zip(&tests) {
        assert!(row.contains(&test.name) && row.starts_with(['✓', '✗']), "{row}");
    }
}

#[test]
fn a_deep_tree_keeps_its_names_in_view() {
    let name = |level| format!("step {level}");
    let mut tests: Vec<_> = (1..=60).map(|n| test(&name(n), Some(&name(n - 1)))).collect();
    tests.push(test("a late child of the root", Some("step 1")));
    let mut events = vec![planned(tests.clone())];
    events.extend(tests.iter().map(|test| match test.name.as_str() {
        "step 60" => finished(&test.id, failed(Failure::new("too deep"), vec![])),
        _ => finished(&test.id, passed(5, None)),
    }));
    events.push(end(End::Completed));
    let window = Window::new(80, 24);
    play(&mut window.view(), &events, 0);
    assert_snapshot!(window.everything());
}

#[test]
fn long_names_are_cut_while_live_and_wrapped_at_the_end() {
    let long = "imports an OPML file with nested categories and keeps their order";
    let wide = "フィードを追加してから記事をすべて既読にする";
    let reason = "waits for a mail server that can be snapshotted";
    let skipped = PlannedTest { skip: Some(reason.into()), ..test("mails", None) };
    let tests =
        vec![test("root", None), test(long, Some("root")), test(wide, Some("root")), skipped];
    let window = Window::new(60, 24);
    let mut view = window.view();
    let passes = ["root", long, wide].map(|id| finished(id, passed(5, Some(80))));
    play(&mut view, &[&[planned(tests)], &passes[..]].concat(), 0);
    play(&mut view, &[finished("mails", Outcome::not_run(Status::Skipped, reason))], 0);
    let live = window.everything();
    play(&mut view, &[end(End::Completed)], 0);
    assert_snapshot!(format!("{live}\n\n=== at the end\n{}", window.everything()));
}

#[test]
fn no_window_is_too_small_and_no_frame_is_left_behind() {
    for columns in [2, 5, 13, 30, 200] {
        for rows in [2, 3, 4, 5, 8, 50] {
            let (redrawn, undrawn) = (Window::new(columns, rows), Window::new(columns, rows));
            play(&mut redrawn.view(), &whole_run(), 0);
            let everything = redrawn.everything();
            assert!(!everything.contains(['⠋', '·', '⋮']), "{columns}x{rows}:\n{everything}");

            // The same lines stay however often the live area was drawn.
            let mut view = undrawn.view();
            whole_run().iter().for_each(|event| view.event(event, 0));
            assert_eq!(everything, undrawn.everything(), "{columns}x{rows}");
        }
    }
}

#[test]
fn a_resize_or_an_echoed_key_leaves_nothing_behind() {
    let mut window = Window::new(100, 30);
    let mut view = window.view();
    play(&mut view, &first_half(), 0);
    window.resize(50, 12);
    view.tick(1_000);
    assert_eq!(window.everything().matches("signs up").count(), 1);
    window.write("^C");
    play(&mut view, &[end(End::Interrupted)], 1_000);
    assert_snapshot!(window.everything());
}

#[test]
fn failures_are_red_and_the_changed_part_is_marked() {
    let window = Window::new(100, 100);
    play(&mut window.view(), &whole_run(), 0);
    let visible = window.visible();
    let (row, line) = visible.lines().enumerate().find(|(_, l)| l.starts_with("  +  ")).unwrap();
    let column = line.find("unread").unwrap();
    let parser = window.0.lock().unwrap();
    let cell = |column| parser.screen().cell(row as u16, column as u16).unwrap();
    assert_eq!(cell(column).fgcolor(), vt100::Color::Idx(1));
    assert!(cell(column).underline() && !cell(column + 2).underline());
}

#[test]
fn it_draws_between_events_and_a_drop_clears_it() {
    let window = Window::new(80, 24);
    let mut terminal = Terminal::new(Box::new(window.clone()), Box::new(window.clone()));
    for event in [task("pull"), done("pull", 20), task("build app")] {
        terminal.event(&event);
    }
    let deadline = Instant::now() + Duration::from_secs(60);
    while !window.visible().contains("build app") {
        assert!(Instant::now() < deadline, "the ticker never drew");
        std::thread::sleep(Duration::from_millis(10));
    }
    std::thread::spawn(move || drop(terminal)).join().unwrap();
    assert_eq!(window.everything(), "✓ pull                        20 ms");
}
