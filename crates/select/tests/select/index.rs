use std::fs;
use std::path::Path;

use forkspec_select::{Blobs, Index, LastResult, Unusable, decide};
use tempfile::NamedTempFile;

use crate::model::{Program, Script, Thing, candidates};

fn record(path: &Path, id: &str, verdict: LastResult, version: u8) {
    let (program, mut blobs) = (Program([(Thing::Constant(0), version)].into()), Blobs::default());
    let script = Script { calls: vec![(0, 1)], fixture: Some(0), ..Script::default() };
    let baseline = (verdict == LastResult::Passed).then(|| program.pass(&[&script], &mut blobs));
    Index::open(path).unwrap().record(&[(id, verdict, baseline)], &blobs).unwrap();
}

/// The ids of the tests that version 0 of the program doesn't select.
fn unaffected(path: &Path) -> Result<String, Unusable> {
    let (program, mut known) = (Program::default(), Index::open(path)?.load()?);
    let world = program.world(&mut known.blobs);
    let mut tests = candidates();
    tests.iter_mut().for_each(|test| test.parent = None);
    let reasons = decide(&tests, &known, &world, &program)?.reasons;
    Ok(tests
        .into_iter()
        .zip(reasons)
        .filter(|(_, why)| why.is_none())
        .map(|(it, _)| it.id)
        .collect())
}

fn copy(of: &NamedTempFile) -> NamedTempFile {
    let copy = NamedTempFile::new().unwrap();
    fs::copy(of, &copy).unwrap();
    copy
}

#[test]
fn a_merge_keeps_each_shards_news_and_hides_no_failure() {
    let start = NamedTempFile::new().unwrap();
    record(start.path(), "0", LastResult::Passed, 1);
    record(start.path(), "1", LastResult::Passed, 1);
    record(start.path(), "2", LastResult::Failed, 1);
    record(start.path(), "3", LastResult::Passed, 0);
    let (one, two) = (copy(&start), copy(&start));
    record(one.path(), "0", LastResult::Passed, 0);
    record(two.path(), "1", LastResult::Passed, 0);
    record(two.path(), "2", LastResult::Passed, 0);
    // An ancestor that both shards need.
    record(one.path(), "3", LastResult::Flaky, 0);
    record(two.path(), "3", LastResult::Passed, 0);

    for order in [[&one, &two, &start], [&start, &two, &one]] {
        let merged = NamedTempFile::new().unwrap();
        let mut shards = order.map(|file| Index::open(file.path()).unwrap());
        assert_eq!(Index::open(merged.path()).unwrap().merge(&mut shards), Ok(3));
        assert_eq!(unaffected(merged.path()).unwrap(), "012");
    }
}

#[test]
fn runs_can_write_and_tidy_at_once() {
    let file = NamedTempFile::new().unwrap();
    std::thread::scope(|scope| {
        for id in ["0", "1", "2"] {
            let path = file.path();
            scope.spawn(move || {
                for version in (0..6).rev() {
                    record(path, id, LastResult::Passed, version);
                    Index::open(path).unwrap().tidy(&|_| true).unwrap();
                }
            });
        }
    });
    assert_eq!(unaffected(file.path()).unwrap(), "012");
    Index::open(file.path()).unwrap().tidy(&|id| id != "1").unwrap();
    assert_eq!(unaffected(file.path()).unwrap(), "02");
}

#[test]
fn damage_never_leaves_an_affected_test_out() {
    let file = NamedTempFile::new().unwrap();
    record(file.path(), "0", LastResult::Passed, 0);
    record(file.path(), "1", LastResult::Passed, 1);
    let good = fs::read(&file).unwrap();
    let mut refused = 0;
    for at in (0..good.len()).filter(|at| good[*at] != 0).step_by(7) {
        let mut bytes = good.clone();
        bytes[at] ^= 0x55;
        fs::write(&file, bytes).unwrap();
        match unaffected(file.path()) {
            Ok(ids) => assert!(!ids.contains('1'), "byte {at}"),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100, "{refused}");
    fs::write(&file, &good[..good.len() / 2]).unwrap();
    assert_eq!(unaffected(file.path()), Err(Unusable::Damaged));
}

#[test]
fn another_version_or_kind_of_file_is_told_apart_and_left_alone() {
    let file = NamedTempFile::new().unwrap();
    record(file.path(), "0", LastResult::Passed, 0);
    let good = fs::read(&file).unwrap();
    let with = |at: usize, byte: u8| [&good[..at], &[byte], &good[at + 1..]].concat();
    let cases = [
        (with(63, good[63] + 1), Unusable::Newer),
        (with(63, 0), Unusable::Older),
        (with(68, 0), Unusable::Foreign),
        (b"some notes".repeat(20), Unusable::Foreign),
        (b"x".to_vec(), Unusable::Foreign),
    ];
    for (bytes, why) in cases {
        fs::write(&file, &bytes).unwrap();
        assert_eq!(unaffected(file.path()), Err(why));
        assert_eq!(fs::read(&file).unwrap(), bytes);
    }
}

#[test]
fn a_chain_of_tests_takes_room_in_step_with_its_length() {
    let size = |length: usize| {
        let (program, mut blobs) = (Program::default(), Blobs::default());
        let (script, file) = (Script::default(), NamedTempFile::new().unwrap());
        let mut index = Index::open(file.path()).unwrap();
        for depth in 1..=length {
            let baseline = program.pass(&vec![&script; depth], &mut blobs);
            index
                .record(&[(&depth.to_string(), LastResult::Passed, Some(baseline))], &blobs)
                .unwrap();
        }
        file.path().metadata().unwrap().len()
    };
    let (short, long) = (size(60), size(240));
    assert!(long < short * 4, "{short} bytes, then {long}");
}

#[test]
fn a_failure_is_remembered_after_a_pass_and_a_blocked_test_has_none() {
    let file = NamedTempFile::new().unwrap();
    for (id, first) in
        [("0", LastResult::Failed), ("1", LastResult::Blocked), ("2", LastResult::Passed)]
    {
        for verdict in [first, LastResult::Passed, LastResult::Passed] {
            record(file.path(), id, verdict, 0);
        }
    }
    let known = Index::open(file.path()).unwrap().load().unwrap();
    assert_eq!(Vec::from_iter(known.failed_lately), ["0"]);
}
