//! Shards whose records are joined.

use forkspec_model::Problem;
use forkspec_model::event::Failure;
use forkspec_model::run::{
    Checkout, CoveredFile, End, Outcome, PlannedTest, RunEvent, RunRecord, Shard, Status,
};

use super::runs::*;
use super::screens::Pipe;
use crate::{merge, render_problem};

/// Each of the two runs the root and one of its children.
fn shard(index: usize) -> RunRecord {
    let children = ["left", "right"];
    let own = children[index - 1];
    let child = |name| PlannedTest { selected: name == own, ..test(name, Some("root")) };
    let root = PlannedTest { prerequisite: index == 2, ..test("root", None) };
    let tests = vec![own.into()];
    let covered = CoveredFile { path: "a.ts".into(), boot: false, tests, functions: vec![] };
    let events = [
        planned(vec![root, child("left"), child("right")]),
        finished("root", passed(5, None)),
        finished(own, passed(7, None)),
        RunEvent::Reach(vec![own.into()]),
        RunEvent::Covered(vec![covered]),
        end(End::Completed),
    ];
    let plan = children.map(|child| vec!["root".into(), child.into()]).into();
    RunRecord {
        shard: Some(Shard { index, count: 2, plan, files: None }),
        git: Some(Checkout { commit: "aaaa".into(), clean: true, edits: None }),
        ..record(&events)
    }
}

/// With the second shard changed.
fn merged(change: impl FnOnce(&mut RunRecord)) -> RunRecord {
    let mut second = shard(2);
    change(&mut second);
    merge(vec![("b.json".into(), Ok(second)), ("a.json".into(), Ok(shard(1)))])
}

fn break_root(record: &mut RunRecord) {
    record.exit_code = 1;
    record.tests[0].outcome = failed(Failure::new("no"), vec![]);
    record.tests[2].outcome = Outcome::not_run(Status::Blocked, "\"root\" failed");
}

#[test]
fn whole_shards_are_one_full_run() {
    let whole = merged(|_| ());
    assert_eq!((whole.exit_code, whole.full, &whole.shard), (0, true, &None));
    assert!(whole.tests.iter().all(|one| one.outcome.status == Status::Passed));
    assert!(whole.tests.iter().all(|one| one.test.selected && !one.test.prerequisite));
    assert_eq!(whole.coverage[0].tests, ["left", "right"]);
    assert_eq!(Vec::from_iter(whole.reach.unwrap().paths), ["left", "right"]);
    assert!(whole.git.unwrap().clean);
    assert!(!merged(|second| second.git = None).git.unwrap().clean);
}

#[test]
fn a_shared_ancestor_fails_if_it_fails_in_any_shard() {
    let whole = merged(break_root);
    assert_eq!(whole.exit_code, 1);
    let pipe = Pipe::default();
    pipe.view().record(&whole);
    insta::assert_snapshot!(pipe.text());
}

#[test]
fn a_failure_that_its_shard_ignored_stays_ignored() {
    let whole = merged(|second| {
        break_root(second);
        (second.exit_code, second.preexisting) = (0, vec!["root".into()]);
    });
    assert_eq!((whole.exit_code, whole.preexisting), (0, vec!["root".into()]));
}

#[test]
fn anything_less_than_one_whole_run_is_refused() {
    fn part(record: &mut RunRecord) -> &mut Shard {
        record.shard.as_mut().unwrap()
    }
    let first = || ("a.json".into(), Ok(shard(1)));
    let refused = [
        merge(vec![first()]),
        merge(vec![first(), ("b.json".into(), Err(Problem::new("b.json: it is empty")))]),
        merged(|second| *second = shard(1)),
        merged(|second| second.shard = None),
        merged(|second| part(second).count = 3),
        merged(|second| part(second).index = 7),
        merged(|second| part(second).plan.swap(0, 1)),
        merged(|second| second.git.as_mut().unwrap().commit = "bbbb".into()),
        merged(|second| second.git.as_mut().unwrap().edits = Some("cccc".into())),
        merged(|second| second.tests.truncate(2)),
        merged(|second| second.exit_code = 130),
        merged(|second| second.exit_code = 1),
        merged(|second| (second.exit_code, second.error) = (2, Some(Problem::new("no boot")))),
        merged(|second| second.tests[2].outcome = Outcome::not_run(Status::Skipped, "")),
    ];
    assert!(refused.iter().all(|whole| whole.exit_code == 2 && !whole.full));
    assert_eq!(refused[0].tests[2].outcome.reason.as_deref(), Some("its shard gave no result"));
    insta::assert_snapshot!(refused.map(|whole| render_problem(&whole.error.unwrap())).concat());
}
