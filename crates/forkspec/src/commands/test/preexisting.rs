//! `--ignore-preexisting-failures`

use std::path::Path;

use forkspec_host::{Caller, Failures, History, Repository, fingerprint};
use forkspec_model::run::{Checkout, RunRecord, TestRecord};
use forkspec_model::{Problem, Result, exit_code};
use forkspec_report::print_total;

/// The merge base, and what failed in its stored run.
pub struct Base {
    commit: String,
    failures: Failures,
    is_on_base_branch: bool,
}

impl Base {
    pub fn find(root: &Path, caller: Caller) -> Result<Self> {
        let find = || {
            let repository = Repository::new(root, caller);
            let commit = repository.merge_base()?;
            let failures = History::new(root, caller).base(&commit).ok_or_else(|| {
                Problem::new(format!("there is no stored run of the merge base {commit:.12}")).help(
                    "run all tests on that commit with no uncommitted change, \
                     and keep .forkspec/bases/",
                )
            })?;
            let is_on_base_branch = repository.is_on_base_branch();
            Ok(Self { commit, failures, is_on_base_branch })
        };
        find().map_err(|problem: Problem| problem.within("no failure will be ignored"))
    }

    /// The tests stay `failed`. Only the exit code changes.
    pub fn excuse(&self, record: &mut RunRecord) {
        let is_old = |TestRecord { test, outcome }: &&TestRecord| {
            let old = self.failures.get(&test.id);
            old.is_some() && old == fingerprint(outcome).as_ref()
        };
        let (old, new): (Vec<_>, Vec<_>) = record.failures().partition(is_old);
        if record.exit_code != exit_code::TEST_FAILED {
            return;
        }
        // Otherwise a second run of a broken commit would ignore the failures of the first.
        let is_base = |git: &Checkout| git.clean && git.commit == self.commit;
        if self.is_on_base_branch && record.git.as_ref().is_some_and(is_base) {
            return print_total("Ignored", "none, since this is the base branch itself");
        }
        let (commit, all) = (&self.commit, old.len() + new.len());
        let ignored = format!("{} of {all}, which failed alike at the merge base", old.len());
        print_total("Ignored", &format!("{ignored} {commit:.12}"));
        for failure in &new {
            print_total("New", &forkspec_report::title(&failure.test));
        }
        let exit_code = if new.is_empty() { exit_code::OK } else { exit_code::TEST_FAILED };
        record.preexisting = old.iter().map(|failure| failure.test.id.clone()).collect();
        record.exit_code = exit_code;
    }
}
