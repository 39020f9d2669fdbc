mod fake;

use std::time::Duration;

use forkspec_model::run::EngineKind;

use self::fake::World;
use super::Pace;

const ALWAYS: usize = usize::MAX;

fn world(names: &str) -> World {
    World::new(names, |_| ())
}

fn reusing() -> Pace {
    Pace { reuse: true, ..Pace::default() }
}

#[test]
fn a_branch_is_dumped_once_and_its_first_child_goes_on_in_the_same_fork() {
    let run = world("a aa ab b").run(None, Pace::default());
    let steps = "boot, dump, run a, dump a, run aa, restore a, run ab, restore, run b";
    assert_eq!(run.steps, steps);
    assert_eq!(run.statuses, "a Passed, aa Passed, ab Passed, b Passed");
}

#[test]
fn both_engines_give_the_same_verdicts_with_any_number_of_workers() {
    for (engine, jobs) in
        [None, Some(EngineKind::Replay)].into_iter().flat_map(|it| [(it, 1), (it, 4)])
    {
        let mut world = world("a aa aaa aab ab aba abaa b ba");
        world.engine = engine;
        let run = world.plant("run ab", ALWAYS).run(None, Pace { jobs, ..Pace::default() });
        let statuses = "a Passed, aa Passed, aaa Passed, aab Passed, \
            ab Failed, aba Blocked, abaa Blocked, b Passed, ba Passed";
        assert_eq!((run.result, run.statuses.as_str()), (Ok(String::new()), statuses));
    }
}

#[test]
fn a_retry_boots_afresh_and_its_pass_is_flaky() {
    let run =
        world("a aa aaa").plant("run aa", 1).run(None, Pace { retries: 1, ..Pace::default() });
    assert_eq!(run.steps, "boot, dump, run a, run aa, boot, run a, run aa, run aaa");
    assert_eq!(run.statuses, "a Passed, aa Flaky, aaa Passed");
    let run = world("a aa").plant("run a", 2).run(None, Pace { retries: 1, ..Pace::default() });
    assert_eq!(run.statuses, "a Failed, aa Blocked");
}

#[test]
fn fail_fast_starts_no_more_tests_and_a_repeat_leaves_a_failure_out() {
    let run = world("a b").plant("run a", 1).run(None, Pace { fail_fast: true, ..Pace::default() });
    assert_eq!(run.statuses, "a Failed, b Skipped");
    let run = world("a b").plant("run a", 1).run(None, Pace { repeat: 2, ..Pace::default() });
    assert_eq!(run.steps, "boot, dump, run a, dump a, restore, run b, boot, run b");
    assert_eq!(run.statuses, "a Failed, b Passed");
}

#[test]
fn a_late_crash_fails_the_test_that_caused_it_and_not_its_child() {
    let world = world("a aa aaa");
    let run = world.plant("life after aa", ALWAYS).run(None, Pace::default());
    assert_eq!(run.statuses, "a Passed, aa Failed, aaa Blocked");
    assert_eq!(world.stored(), "boot, failed aa");
}

#[test]
fn a_test_marked_fails_passes_only_by_a_failure_of_its_own() {
    let world = World::new("a", |test| test.fails = true);
    assert_eq!(world.run(None, Pace::default()).statuses, "a Failed");
    assert_eq!(world.plant("run a", ALWAYS).run(None, Pace::default()).statuses, "a Passed");
    assert_eq!(world.plant("use a", 1).run(None, Pace::default()).statuses, "a Failed");
}

#[test]
fn a_failed_dump_or_restore_falls_back_on_replay_with_one_warning() {
    for (fault, steps) in [
        ("dump a", "dump a, boot, run a, run aa, boot, run a, run ab, boot, run a, run ac"),
        ("restore a", "dump a, run aa, restore a, boot, run a, run ab, boot, run a, run ac"),
    ] {
        let run = world("a aa ab ac").plant(fault, ALWAYS).run(None, Pace::default());
        assert_eq!(run.steps, format!("boot, dump, run a, {steps}"));
        assert_eq!(run.statuses, "a Passed, aa Passed, ab Passed, ac Passed");
        assert_eq!(run.remarks, [format!("warning: no {fault}"), "engine: replay".into()]);
    }
}

#[test]
fn there_is_no_fall_back_if_criu_was_named_or_the_disk_has_failed() {
    let mut named = world("a b");
    named.engine = Some(EngineKind::Criu);
    let problem = named.plant("dump", 1).run(None, Pace::default()).result.unwrap_err();
    assert_eq!(problem.help.unwrap(), "use --engine replay, which needs no snapshots");
    let run = world("a b").plant("dump", 1).plant("disk", 1).run(None, Pace::default());
    assert_eq!(
        (run.result.unwrap_err().message, run.steps),
        ("no dump".into(), "boot, dump".into())
    );
}

#[test]
fn the_boot_is_stored_and_a_new_harness_is_stored_again() {
    let world = world("a");
    assert_eq!(world.run(None, Pace::default()).steps, "boot, dump, run a");
    assert_eq!(world.run(None, Pace::default()).steps, "restore, run a");
    let renewed = world.plant("same suite", 1).run(None, Pace::default());
    assert_eq!(renewed.steps, "restore, renew, dump, run a");
    let run = world.plant("restore", 1).run(None, Pace::default());
    assert_eq!(run.steps, "restore, boot, dump, run a");
    assert_eq!(run.remarks, ["booting again: no restore"]);
}

#[test]
fn a_stored_state_stands_in_for_prerequisites_until_it_is_damaged_or_its_test_fails() {
    let world = world("a aa aaa");
    world.run(Some("aaa"), reusing());
    assert_eq!(world.stored(), "aa, boot");
    let run = world.run(Some("aaa"), reusing());
    assert_eq!(run.steps, "restore aa, run aaa");
    assert_eq!(run.statuses, "a Reused, aa Reused, aaa Passed");
    let run = world.plant("checksum aa", 1).run(Some("aaa"), reusing());
    assert_eq!(run.statuses, "a Passed, aa Passed, aaa Passed");
    assert_eq!(run.remarks, [r#"running "aa" again: no checksum aa"#]);
    world.plant("run a", 1).run(None, Pace::default());
    assert_eq!(world.stored(), "boot, failed a");
    world.run(None, Pace::default());
    assert_eq!(world.stored(), "boot");
}

#[test]
fn a_held_fork_is_reached_with_retries_and_then_from_its_stored_state() {
    let world = World::new("a aa ab", |test| test.retries = Some(1));
    let run = world.plant("run a", 1).hold("aa");
    assert_eq!(run.steps, "boot, dump, run a, boot, run a, run aa, dump aa");
    assert_eq!((run.result.unwrap(), run.statuses), ("aa".into(), "a Flaky, aa Passed".into()));
    assert_eq!(world.hold("aa").steps, "restore aa");
    assert_eq!(world.hold("").steps, "restore");
    let run = world.plant("run ab", 2).hold("ab");
    assert_eq!((run.result.unwrap(), run.statuses), ("ab".into(), "a Passed, ab Failed".into()));
}

fn comparing() -> Pace {
    Pace { changes_time: Duration::from_secs(60), ..Pace::default() }
}

#[test]
fn only_a_failure_is_compared_and_only_after_its_end_is_stored() {
    let run = world("a aa ab").run(None, comparing());
    assert_eq!(run.steps, "boot, dump, run a, dump a, run aa, restore a, run ab");
    let run = world("a aa ab").plant("run aa", ALWAYS).run(None, comparing());
    assert!(run.steps.ends_with("run aa, dump aa, read aa, restore a, read a, restore a, run ab"));
    assert_eq!(run.remarks, ["Exact"]);
}

#[test]
fn a_comparison_is_exact_only_with_the_snapshot_that_the_attempt_came_from() {
    let heir = world("a aa").plant("run aa", ALWAYS).run(None, comparing());
    assert!(heir.steps.ends_with("read aa, restore, run a, read a"));
    let retry = world("a").plant("run a", ALWAYS).run(None, Pace { retries: 1, ..comparing() });
    let mut replay = world("a");
    replay.engine = Some(EngineKind::Replay);
    let replay = replay.plant("run a", ALWAYS).run(None, comparing());
    assert_eq!(replay.steps, "boot, run a, read a, boot, read");
    assert_eq!([heir.remarks, retry.remarks, replay.remarks], [["RemadeParent"]; 3]);
}

#[test]
fn a_comparison_that_goes_wrong_says_so_and_leaves_the_run_alone() {
    for (fault, why) in [("restore", "no restore"), ("dump a", "the fork was lost")] {
        let run = world("a b").plant("run a", 1).plant(fault, 1).run(None, comparing());
        assert_eq!(run.statuses, "a Failed, b Passed");
        assert!(run.steps.ends_with("restore, run b"), "{}", run.steps);
        assert!(run.remarks.last().unwrap().starts_with(&format!("Not compared, since {why}")));
    }
}
