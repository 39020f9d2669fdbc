//! Joins the records of shards into one, which is green only if nothing can be missing.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use forkspec_model::run::{CoveredFile, EngineKind, Outcome, RunRecord, Shard, Status, TestRecord};
use forkspec_model::{Problem, Result, exit_code, problem};

use crate::recorder::{RecordBuilder, is_full};
use crate::tree::title;
use crate::units;

const SAME_PLAN: &str =
    "give every shard the same commit, selection flags, index and --shard-times";

struct ShardFile {
    file: String,
    shard: Shard,
    record: RunRecord,
}

/// Takes each file's name and what was read from it. If they aren't one whole run, the record has
/// exit code 2, the reason, and such results as there are.
pub fn merge(files: Vec<(String, Result<RunRecord>)>) -> RunRecord {
    let (mut parts, mut unread) = (Vec::new(), Vec::new());
    for (file, record) in files {
        match record.map(|record| (record.shard.clone(), record)) {
            Ok((Some(shard), record)) => parts.push(ShardFile { file, shard, record }),
            Ok((None, _)) => unread.push(
                problem!("{file} is not the record of a shard")
                    .help("give the files that `forkspec test --shard I/N --json FILE` wrote"),
            ),
            Err(problem) => unread.push(problem),
        }
    }
    parts.sort_by_key(|part| part.shard.index);
    let mut whole = add_up(&parts);
    whole.error = unread.into_iter().next().or_else(|| verify(&parts).err());
    let is_new = whole.failures().count() > whole.preexisting.len();
    whole.exit_code = match whole.error {
        Some(_) => exit_code::NOT_RUN,
        None if is_new => exit_code::TEST_FAILED,
        None => exit_code::OK,
    };
    whole.full = is_full(whole.exit_code, &whole.tests);
    whole
}

fn verify(parts: &[ShardFile]) -> Result<()> {
    let first = parts.first().ok_or_else(|| Problem::new("there is no shard to merge"))?;
    let count = first.shard.count;
    let differs = |other: &ShardFile, how: &str| {
        let files = format!("{} and {}", first.file, other.file);
        Err(problem!("{files} are not of one run: {how}").help(SAME_PLAN))
    };
    if let Some(other) = parts.iter().find(|part| part.shard.count != count) {
        return differs(other, &format!("they are of {count} and {} shards", other.shard.count));
    }
    if let Some([one, other]) =
        parts.windows(2).find(|two| two[0].shard.index == two[1].shard.index)
    {
        let (files, index) = (format!("{} and {}", one.file, other.file), one.shard.index);
        return Err(problem!("{files} are both shard {index}/{count}")
            .help("give each shard's record once"));
    }
    parts.iter().try_for_each(ShardFile::verify_end)?;
    for other in parts {
        let checkouts = first.record.git.as_ref().zip(other.record.git.as_ref());
        if let Some((ours, theirs)) = checkouts.filter(|(a, b)| a.commit != b.commit) {
            let commits = format!("{:.12} and {:.12}", ours.commit, theirs.commit);
            return differs(other, &format!("they ran on {commits}"));
        } else if checkouts.is_some_and(|(ours, theirs)| ours.edits != theirs.edits) {
            return differs(other, "they ran with different uncommitted changes");
        } else if !first.has_suite_of(other) {
            return differs(other, "their suites have different tests");
        } else if first.shard.plan != other.shard.plan {
            return differs(other, "they chose or split the tests differently");
        }
    }
    verify_files(parts)?;
    let is_missing = |index: &usize| parts.iter().all(|part| part.shard.index != *index);
    let missing = (1..=first.shard.plan.len()).filter(is_missing);
    let missing: Vec<_> = missing.map(|index| format!("{index}/{count}")).collect();
    if !missing.is_empty() {
        return Err(problem!("there is no record of shard {}", missing.join(", "))
            .help("see why its job wrote none, and run it again"));
    }
    parts.iter().try_for_each(ShardFile::verify_results)
}

/// Git knows nothing of an untracked file, or of a project outside it.
fn verify_files(parts: &[ShardFile]) -> Result<()> {
    let reports = parts.iter().flat_map(|part| &part.shard.files).flat_map(|files| &files.reports);
    let reports: Vec<_> = reports.collect();
    let counts = |path: &&String| !reports.iter().any(|report| Path::new(path).starts_with(report));
    // A shard with no test to run has looked at no file.
    let parts: Vec<_> = parts.iter().filter(|part| part.record.reach.is_some()).collect();
    for (one, other) in parts.iter().flat_map(|one| parts.iter().map(move |other| (one, other))) {
        let how = match (&one.shard.files, &other.shard.files) {
            (Some(ours), Some(theirs)) => {
                // Outside git, none is left out as ignored.
                let lists_alike = one.record.git.is_some() == other.record.git.is_some();
                let differs = |path: &&String| {
                    let [own, their] =
                        [ours, theirs].map(|it| it.common.get(*path).or(it.others.get(*path)));
                    own != their
                        && (their.is_some() || (lists_alike && ours.common.contains_key(*path)))
                };
                let path =
                    ours.common.keys().chain(ours.others.keys()).filter(counts).find(differs);
                path.map(|path| format!("they ran with different versions of {path}"))
            }
            (None, None) => None,
            _ => Some("different versions of forkspec wrote them".into()),
        };
        if let Some(how) = how {
            return Err(problem!("{} and {} are not of one run: {how}", one.file, other.file)
                .help("run every shard on the same files; one that may differ belongs in .dockerignore or .gitignore"));
        }
    }
    Ok(())
}

impl ShardFile {
    fn name(&self) -> String {
        format!("shard {}/{} ({})", self.shard.index, self.shard.count, self.file)
    }

    fn has_suite_of(&self, other: &Self) -> bool {
        let shape = |one: &TestRecord| (one.test.id.clone(), one.test.parent.clone());
        self.record.environment == other.record.environment
            && self.record.tests.iter().map(shape).eq(other.record.tests.iter().map(shape))
    }

    fn verify_end(&self) -> Result<()> {
        let Shard { index, count, plan, .. } = &self.shard;
        let what = match (self.record.exit_code, &self.record.error) {
            (_, Some(problem)) => return Err(problem.clone().within(self.name())),
            (exit_code::INTERRUPTED, _) => "was interrupted",
            _ if plan.len() != *count || !(1..=*count).contains(index) => "has no plan",
            (exit_code::OK, _) => return Ok(()),
            (exit_code::TEST_FAILED, _) if self.has_new_failure() => return Ok(()),
            _ => "did not end well",
        };
        Err(problem!("{} {what}", self.name()).help("run it again"))
    }

    fn has_new_failure(&self) -> bool {
        self.record.failures().any(|one| !self.record.preexisting.contains(&one.test.id))
    }

    fn verify_results(&self) -> Result<()> {
        let results = self.record.tests.iter().filter(|one| one.outcome.status != Status::Skipped);
        let results: HashSet<_> = results.map(|one| &one.test.id).collect();
        let name = |id: &String| {
            let test = self.record.tests.iter().find(|one| one.test.id == *id);
            test.map_or(id.clone(), |one| title(&one.test))
        };
        let lost = self.shard.plan[self.shard.index - 1].iter().filter(|id| !results.contains(id));
        let lost: Vec<_> = lost.map(name).collect();
        // `--fail-fast` leaves tests unfinished on purpose, and the run is red already.
        if lost.is_empty() || self.has_new_failure() {
            return Ok(());
        }
        let tests = units::count(lost.len(), "test");
        Err(problem!("{} has no result for {tests}", self.name())
            .detail(lost.join("\n"))
            .help("run it again"))
    }
}

fn add_up(parts: &[ShardFile]) -> RunRecord {
    let mut whole = RecordBuilder::default().finish();
    let Some(first) = parts.iter().find(|part| !part.record.tests.is_empty()) else { return whole };
    whole.environment.clone_from(&first.record.environment);
    whole.git.clone_from(&first.record.git);
    let (mut covered, mut new_failures) = (BTreeMap::new(), BTreeSet::new());
    for ShardFile { record, .. } in parts {
        if record.engine == EngineKind::Replay {
            whole.engine = record.engine;
        }
        if let Some(git) = &mut whole.git {
            git.clean &= record.git.as_ref() == Some(&*git);
        }
        whole.duration_ms = whole.duration_ms.max(record.duration_ms);
        whole.timings.extend(record.timings.iter().cloned());
        add_new(&mut whole.warnings, &record.warnings);
        add_new(&mut whole.notes, &record.notes);
        if let Some(reach) = &record.reach {
            whole.reach.get_or_insert_default().paths.extend(reach.paths.iter().cloned());
        }
        for file in &record.coverage {
            add_coverage(covered.entry(&file.path).or_insert_with(|| file.clone()), file);
        }
        let failed = record.failures().map(|one| &one.test.id);
        new_failures.extend(failed.filter(|id| !record.preexisting.contains(id)));
    }
    whole.coverage = covered.into_values().collect();
    let alike: Vec<_> = parts.iter().filter(|part| part.has_suite_of(first)).collect();
    let copies = |test: usize| alike.iter().map(|part| &part.record.tests[test]).collect();
    whole.tests = (0..first.record.tests.len()).filter_map(|test| worst(copies(test))).collect();
    let planned: HashSet<_> = first.shard.plan.iter().flatten().collect();
    for TestRecord { test, outcome } in &mut whole.tests {
        if !test.selected && outcome.status == Status::Skipped && planned.contains(&test.id) {
            (test.selected, test.skip) = (true, None);
            *outcome = Outcome::not_run(Status::Skipped, "its shard gave no result");
        }
    }
    let failed = whole.failures().map(|one| one.test.id.clone());
    whole.preexisting = failed.filter(|id| !new_failures.contains(id)).collect();
    whole
}

/// An ancestor runs in several shards. A failure in any of them stands.
fn worst(copies: Vec<&TestRecord>) -> Option<TestRecord> {
    let rank = |copy: &&&TestRecord| match copy.outcome.status {
        Status::Failed => 0,
        Status::Flaky => 1,
        Status::Passed => 2,
        Status::Blocked => 3,
        Status::Reused => 4,
        Status::Unaffected => 5,
        Status::Skipped => 6 + u8::from(!copy.test.selected),
    };
    let mut worst = TestRecord::clone(copies.iter().min_by_key(rank)?);
    worst.test.prerequisite &= copies.iter().all(|one| one.test.prerequisite || !one.test.selected);
    Some(worst)
}

fn add_coverage(whole: &mut CoveredFile, file: &CoveredFile) {
    whole.boot |= file.boot;
    add_new(&mut whole.tests, &file.tests);
    for function in &file.functions {
        let mut known = whole.functions.iter_mut();
        match known.find(|known| (&known.name, known.line) == (&function.name, function.line)) {
            None => whole.functions.push(function.clone()),
            Some(known) => {
                known.boot |= function.boot;
                add_new(&mut known.tests, &function.tests);
            }
        }
    }
}

fn add_new<T: Clone + PartialEq>(all: &mut Vec<T>, more: &[T]) {
    let new: Vec<_> = more.iter().filter(|item| !all.contains(item)).cloned().collect();
    all.extend(new);
}
