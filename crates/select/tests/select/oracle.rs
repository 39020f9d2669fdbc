//! Histories of edits and partial runs, against an oracle that keeps a copy of the whole program
//! for each test.

use forkspec_select::{BOOT, Known, LastResult, decide};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::model::{FUNCTIONS, IN_BUILD, MODULES, PARENTS, Program, Script, Thing, candidates};

fn script(calls: usize) -> impl Strategy<Value = Script> {
    (
        vec((0..MODULES, 0..FUNCTIONS), 0..calls),
        prop::option::of(0..2usize),
        prop::option::weighted(0.2, 0..MODULES),
        prop::bool::weighted(0.2),
    )
        .prop_map(|(calls, fixture, text, renders)| Script { calls, fixture, text, renders })
}

fn edit() -> impl Strategy<Value = (Thing, u8)> {
    let thing = prop_oneof![
        10 => (0..MODULES, 0..FUNCTIONS).prop_map(|(module, function)| Thing::Body(module, function)),
        2 => (0..MODULES).prop_map(Thing::Constant),
        3 => (0..MODULES).prop_map(Thing::Layout),
        2 => (0..2usize).prop_map(Thing::Fixture),
        2 => prop::sample::select(&[Thing::Template, Thing::Setting, Thing::Readme][..]),
    ];
    (thing, 0..3u8)
}

/// The boot's script is the last.
fn trail(scripts: &[Script], test: usize) -> Vec<&Script> {
    let line = std::iter::successors(Some(test), |test| PARENTS[*test]).chain([PARENTS.len()]);
    let mut trail: Vec<_> = line.map(|test| &scripts[test]).collect();
    trail.reverse();
    trail
}

fn is_affected(trail: &[&Script], then: &Program, now: &Program) -> bool {
    let calls = || trail.iter().flat_map(|script| &script.calls);
    now.0.keys().filter(|thing| then.value(**thing) != now.value(**thing)).any(|thing| match *thing
    {
        Thing::Body(at, _) | Thing::Constant(at) | Thing::Layout(at)
            if trail.iter().any(|script| script.text == Some(at)) =>
        {
            true
        }
        IN_BUILD | Thing::Template if trail.iter().any(|script| script.renders) => true,
        Thing::Setting => true,
        Thing::Body(module, function) => calls().any(|call| *call == (module, function)),
        Thing::Constant(module) => calls().any(|call| call.0 == module),
        Thing::Fixture(fixture) => trail.iter().any(|script| script.fixture == Some(fixture)),
        Thing::Layout(_) | Thing::Template | Thing::Readme => false,
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn selects_what_the_oracle_does(
        scripts in (vec(script(3), PARENTS.len()), script(2))
            .prop_map(|(tests, boot)| [tests, vec![boot]].concat()),
        // For each test: 0 if the run doesn't get to it, 1 if it fails.
        rounds in vec((vec(edit(), 0..3), vec(0..9u8, PARENTS.len())), 2..7),
    ) {
        let (mut now, mut known) = (Program::default(), Known::default());
        let mut passes: Vec<Option<Program>> = vec![None; PARENTS.len()];
        let mut has_failed = [false; PARENTS.len()];
        for (edits, fates) in rounds {
            now.0.extend(edits);
            let world = now.world(&mut known.blobs);
            let reasons = decide(&candidates(), &known, &world, &now).unwrap().reasons;
            for (test, reason) in reasons.iter().enumerate() {
                let then = passes[test].as_ref().filter(|_| !has_failed[test]);
                let must = then.is_none_or(|then| is_affected(&trail(&scripts, test), then, &now))
                    || PARENTS[test].is_some_and(|parent| reasons[parent].is_some());
                let is_trial = reason.as_ref().is_some_and(|why| why.ends_with("must still load"));
                prop_assert_eq!(reason.is_some() && !is_trial, must, "test {}: {:?}", test, reason);
            }

            let boot = &scripts[PARENTS.len()];
            let baseline = now.pass(&[boot], &mut known.blobs);
            known.tests.insert(BOOT.into(), (LastResult::Passed, Some(baseline)));
            for test in (0..PARENTS.len()).filter(|&test| reasons[test].is_some() && fates[test] > 0) {
                has_failed[test] = fates[test] == 1;
                let row = known.tests.entry(test.to_string()).or_insert((LastResult::Failed, None));
                row.0 = LastResult::Failed;
                if !has_failed[test] {
                    let trail = trail(&scripts, test);
                    *row = (LastResult::Passed, Some(now.pass(&trail, &mut known.blobs)));
                    passes[test] = Some(now.clone());
                }
            }
        }
    }
}

#[test]
fn an_edited_file_that_the_boot_does_not_load_is_tried_until_a_pass_has_loaded_it() {
    let (boot, caller) = (Script::default(), Script { calls: vec![(1, 0)], ..Script::default() });
    let (mut now, mut known) = (Program::default(), Known::default());
    let tests = &candidates()[4..];
    let pass = |id: &str, now: &Program, known: &mut Known| {
        let baseline = now.pass(&[&boot, &caller], &mut known.blobs);
        known.tests.insert(id.into(), (LastResult::Passed, Some(baseline)));
    };
    ["4", "5", BOOT].into_iter().for_each(|id| pass(id, &now, &mut known));
    now.0.insert(Thing::Body(1, 2), 1);
    let world = now.world(&mut known.blobs);
    let decision = decide(tests, &known, &world, &now).unwrap();
    assert_eq!(decision.reasons, vec![Some("src/m 1\n.py changed, and must still load".into()); 2]);
    assert_eq!(decision.boot.as_deref(), Some("src/m 1\n.py changed"));

    ["4", BOOT].into_iter().for_each(|id| pass(id, &now, &mut known));
    let decision = decide(tests, &known, &world, &now).unwrap();
    assert_eq!((decision.reasons, decision.boot), (vec![None, None], None));
}

#[test]
fn only_a_test_that_runs_can_show_that_a_file_loads() {
    let script = |calls| Script { calls, ..Script::default() };
    let (mut now, mut known) = (Program::default(), Known::default());
    for (id, function) in [("4", 2), ("5", 0)] {
        let baseline = now.pass(&[&script(vec![]), &script(vec![(1, function)])], &mut known.blobs);
        known.tests.insert(id.into(), (LastResult::Passed, Some(baseline)));
    }
    now.0.insert(Thing::Body(1, 2), 1);
    let world = now.world(&mut known.blobs);
    let tests = &mut candidates()[4..];
    assert_eq!(decide(tests, &known, &world, &now).unwrap().reasons[1], None);
    tests[0].skipped = true;
    assert!(decide(tests, &known, &world, &now).unwrap().reasons[1].is_some());
}
