//! `--ignore-preexisting-failures`

use std::path::Path;

use forkspec_host::{Caller, Failures, History, Repository, fingerprint};
use forkspec_model::run::Checkout;
use forkspec_model::{Annotate, Result, exit_code, problem};
use forkspec_report::{RecordBuilder, print_total};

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
                problem!("there is no stored run of the merge base {commit:.12}").help(
                    "run all tests on that commit with no uncommitted change, \
                     and keep .forkspec/bases/",
                )
            })?;
            let is_on_base_branch = repository.is_on_base_branch();
            Ok(Self { commit, failures, is_on_base_branch })
        };
        find().within("no failure will be ignored")
    }

    /// Says which of a run's failures the base has too, and gives their ids.
    pub fn excuse(&self, run: &RecordBuilder, checkout: Option<&Checkout>) -> Vec<String> {
        if run.exit_code() != exit_code::TEST_FAILED {
            return Vec::new();
        }
        // Otherwise a second run of a broken commit would ignore the failures of the first.
        if self.is_on_base_branch
            && checkout.is_some_and(|git| git.clean && git.commit == self.commit)
        {
            print_total("Ignored", "none, since this is the base branch itself");
            return Vec::new();
        }
        let (old, new): (Vec<_>, Vec<_>) = run.failures().partition(|(test, outcome)| {
            let old = self.failures.get(&test.id);
            old.is_some() && old == fingerprint(outcome).as_ref()
        });
        let (commit, all) = (&self.commit, old.len() + new.len());
        let ignored = format!("{} of {all}, which failed alike at the merge base", old.len());
        print_total("Ignored", &format!("{ignored} {commit:.12}"));
        new.iter().for_each(|(test, _)| print_total("New", &forkspec_report::title(test)));
        old.iter().map(|(test, _)| test.id.clone()).collect()
    }
}
