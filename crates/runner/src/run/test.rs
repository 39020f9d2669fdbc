//! A run, from its options to its last result: load, plan, build, execute.

use std::sync::Arc;
use std::sync::mpsc::channel;

use forkspec_host::Events;
use forkspec_model::{Result, problem};
use forkspec_observe::Footprint;
use forkspec_plan::{Changes, Criteria, Filtered, Plan, Skip, refuse_only};
use forkspec_sandbox::{Host, Interrupt};
use forkspec_select::{Decision, Selection, Suspicion, write_coverage};

use super::options::Options;
use super::reporter::Reporter;
use super::shard_files;
use crate::execute::{Executor, StateCache, Update};
use crate::fork::Sandboxed;
use crate::machine::Machine;
use crate::provisional::{self, Question};
use crate::session::Session;
use crate::states::Inputs;
use crate::suite::{LoadedSuite, SuiteSource, check_beside};

type States<'a> = StateCache<'a, Sandboxed<'a>>;
type Selected<'a> = (Selection<'a>, Option<(Decision, Vec<Suspicion>)>);

struct Run<'a> {
    session: &'a Session,
    options: &'a Options,
    filtered: Filtered,
    reporter: Reporter<'a>,
}

/// Sends every event but the last. An error means that the run could not be made.
pub fn test(host: &Host, source: &SuiteSource, options: &Options, events: &Events) -> Result<()> {
    options.coverage.as_ref().map_or(Ok(()), |folder| write_coverage(folder, ""))?;
    test_on(Machine::prepare(host, events)?, source, options, events)
}

pub fn test_on(
    machine: Machine,
    source: &SuiteSource,
    options: &Options,
    events: &Events,
) -> Result<()> {
    Session::run(machine, source, options.setup, events, |session| {
        let suite @ LoadedSuite { workspace, harness, tree, .. } = &session.suite;
        if tree.tests().is_empty() {
            let help = format!(
                "define one with env.test(name, body) in a module under {}/tests/",
                source.suite
            );
            return Err(problem!("the suite in {}/ has no tests", source.suite).help(help));
        }
        if options.refuse_only {
            refuse_only(tree)?;
        }
        let filtered = Filtered::new(tree, &options.selecting.filter)?;
        let index = options.selecting.index.as_deref();
        let prepare = |edit| provisional::prepare(session, &filtered, index, edit).transpose();
        let mut built = None;
        match options.edit.as_ref().and_then(prepare).transpose()? {
            Some(question) if question.comes_first => question.answer(),
            Some(question) => built = Some(boot_beside(session, question)?),
            None => {}
        }
        let run = Run { session, options, filtered, reporter: Reporter { suite, options } };
        // Only the build shows which tests are affected. Any other plan is known now.
        let known = || run.plan(options.selecting.changed_modules(suite));
        match (!options.selecting.affected).then(known) {
            Some(plan) if !plan.has_work => Ok(()),
            plan if options.check => check_beside(workspace, harness, || run.execute(plan, built)),
            plan => run.execute(plan, built),
        }
    })
}

/// Gives the provisional answer while the exact run boots. No exact result comes before it.
fn boot_beside<'a>(session: &'a Session, question: Question) -> Result<States<'a>> {
    std::thread::scope(|scope| {
        scope.spawn(|| question.answer());
        let states = session.build(None)?;
        states.boot_early();
        Ok(states)
    })
}

impl<'a> Run<'a> {
    fn plan(&self, changes: Option<Changes>) -> Plan<'a> {
        let Options { last_failed, sharding, .. } = self.options;
        let criteria = Criteria {
            changes: changes.as_ref(),
            last_failed: last_failed.as_ref(),
            sharding: sharding.as_ref(),
        };
        let plan = Plan::new(&self.session.suite.tree, &self.filtered, criteria);
        self.reporter.planned(&plan);
        plan
    }

    /// Decides which tests are affected, if it `must_decide`. After a build the environment has to
    /// boot whatever is decided, so it does meanwhile.
    fn select(
        &self,
        states: &States<'a>,
        must_decide: bool,
        has_built: bool,
    ) -> Result<Selected<'a>> {
        let suite = &self.session.suite;
        let roots = states.engine.runtime.blueprint.image_roots();
        let select = |boot: &dyn Fn() -> Option<Arc<Footprint>>| {
            let settings = Inputs::defined(suite)?.for_selection();
            let index = self.options.selecting.index.as_deref();
            let selection = Selection::open(suite.view(), index, settings, Some(roots))?;
            let decided = must_decide.then(|| selection.decide(|it| self.filtered.runs(it), boot));
            Ok((selection, decided))
        };
        if !(must_decide && has_built) {
            return select(&|| states.boot_early());
        }
        std::thread::scope(|scope| {
            let (tell, booted) = channel();
            let selecting = scope.spawn(move || select(&|| booted.recv().ok().flatten()));
            _ = tell.send(states.boot_early());
            selecting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn execute(&self, known: Option<Plan>, built: Option<States<'a>>) -> Result<()> {
        let (suite, Options { pace, coverage, outputs, .. }) = (&self.session.suite, self.options);
        let images = &suite.workspace.machine.images;
        let earlier_builds = images.builds();
        let states = built.map_or_else(|| self.session.build(None), Ok)?;
        let has_built = images.builds() > earlier_builds;
        let (selection, decided) = self.select(&states, known.is_none(), has_built)?;
        let (decision, suspicions) = decided.unzip();
        let affected = |reasons, boot| Changes { reasons, others: Skip::Unaffected, boot };
        let plan = known.unwrap_or_else(|| {
            self.plan(decision.as_ref().map(|it| affected(it.reasons.clone(), it.boot.clone())))
        });
        let describe = |others: &[String]| {
            shard_files::describe(
                &suite.workspace.project,
                &selection.common_files,
                others,
                outputs,
            )
        };
        self.reporter.shard(&plan, || describe(&[]));

        let execute = |plan: &Plan| {
            let suspicion =
                |test: usize| suspicions.as_ref().and_then(|all| all.get(test).copied());
            let rank = |test| suspicion(test).unwrap_or_default().0;
            let nodes = plan.nodes(pace.reuse && pace.repeat <= 1, rank);
            std::thread::scope(|scope| {
                let report = |update: Update| self.reporter.progress(update, &selection, scope);
                Executor { states: &states, pace }.run(nodes, &report)
            })
        };
        let mut ran = if plan.has_work { execute(&plan) } else { Ok(()) };
        let is_stopped =
            ran.is_err() || Interrupt::is_raised() || (pace.fail_fast && selection.has_failures());
        if let Some(decision) = decision.filter(|_| !is_stopped) {
            let changes =
                affected(selection.reconsider(&decision, |test| plan.skip(test).is_some()), None);
            let criteria = Criteria { changes: Some(&changes), ..Criteria::default() };
            let second = Plan::new(&suite.tree, &self.filtered, criteria);
            if second.has_work {
                self.reporter.planned_again(&plan, &second);
                ran = execute(&second);
            }
        }
        drop(states);
        let used = selection.finish(pace.folder.as_ref(), coverage.as_deref());
        ran.and(used.map(|used| self.reporter.shard(&plan, || describe(&used))))?;
        if Interrupt::is_raised() {
            Ok(())
        } else {
            pace.goldens.write(&suite.workspace, &suite.tree)
        }
    }
}
