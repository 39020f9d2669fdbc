//! The decision. A test is left out only if nothing that its last pass depended on has changed.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::baseline::{Baseline, Holders, Known, LastResult, Step, StepChain, Use};
use crate::blobs::{Blobs, Damaged};
use crate::clue::Clue;
use crate::digest::Digest;
use crate::exports::Exports;
use crate::impact::{Comparison, Edits, Impact, Seen, first_reason};
use crate::index::BOOT;
use crate::opens::Opens;
use crate::outline::{ChangedName, Difference};
use crate::present::Present;
use crate::strays::StrayJudge;
use crate::table::Change;
use crate::world::World;

/// Parents come before their children.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub id: String,
    pub name: String,
    pub parent: Option<usize>,
    pub lineage: Digest,
    pub always: bool,
    /// It won't run whatever is decided, as when a filter leaves it out.
    pub skipped: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Decision {
    /// For each test, why it must run.
    pub reasons: Vec<Option<String>>,
    /// Why the environment must boot, even if no test is to run.
    pub boot: Option<String>,
    /// Edited files that the boot used to load. Tests are left out on trust that it still does.
    pub to_load: BTreeSet<PathBuf>,
    /// Edited files that only tests load. Tests are left out on trust that others will load them.
    pub lazy: BTreeMap<PathBuf, LazyFile>,
    /// Edited files that the boot didn't open. Tests are left out on trust that it still doesn't.
    pub(crate) unopened: Vec<(Clue, String)>,
}

impl Decision {
    /// A cache or `make` opens a file only once its time or size has changed.
    pub(crate) fn check_boot(&mut self, opens: &Opens) {
        let why = opens.reason(&std::mem::take(&mut self.unopened), true);
        self.reasons.iter_mut().filter(|it| it.is_none()).for_each(|it| it.clone_from(&why));
    }
}

/// The tests that used an edited file, by their places among the candidates.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LazyFile {
    /// They ran an edited function in it, and so will run.
    pub callers: Vec<usize>,
    /// They loaded it, and are left out.
    pub left_out: Vec<usize>,
}

/// The tables of `world` must be among the blobs that are `known`.
pub fn decide(
    tests: &[Candidate],
    known: &Known,
    world: &World,
    present: &dyn Present,
) -> Result<Decision, Damaged> {
    let blobs = &known.blobs;
    let baseline_of = |id: &str| {
        let digest = known.tests.get(id).and_then(|(_, baseline)| *baseline);
        digest.map(|digest| blobs.get::<Baseline>(digest)).transpose()
    };
    let baselines =
        tests.iter().map(|test| baseline_of(&test.id)).collect::<Result<Vec<_>, _>>()?;
    let boot = baseline_of(BOOT)?;
    let (trails, steps) = read_trails(baselines.iter().chain([&boot]).flatten(), blobs)?;
    let seen = Seen::new(steps.values());
    let memo = Memo::default();
    let mut judge = Judge { world, present, blobs, trails: &trails, steps: &steps, seen, memo };

    let reached = reached_outside(&trails, &steps);
    let outside = |baseline: &Baseline| why_outside(baseline, &reached);
    let mut findings = Vec::with_capacity(tests.len());
    for (test, baseline) in tests.iter().zip(&baselines) {
        let verdict = known.tests.get(&test.id).map(|(verdict, _)| *verdict);
        findings.push(match (verdict, baseline) {
            _ if test.always => Finding::because("it is marked `always`"),
            (Some(LastResult::Failed), _) => Finding::because("it failed when it last ran"),
            (Some(LastResult::Flaky), _) => Finding::because("it was flaky when it last ran"),
            (Some(LastResult::Blocked), _) => Finding::because("an ancestor's failure blocked it"),
            (_, None) => Finding::because("no pass of it is known"),
            (_, Some(baseline)) if outside(baseline).is_some() => {
                Finding { reason: outside(baseline), ..judge.baseline(baseline)? }
            }
            (_, Some(baseline)) => match judge.baseline(baseline)? {
                found if found.reason.is_some() || baseline.lineage == test.lineage => found,
                _ => Finding::because("its ancestors or its imports changed"),
            },
        });
    }
    let reasons = judge.spread(tests, &findings);
    let left_out = (0..tests.len()).filter(|&at| reasons[at].is_none() && !tests[at].skipped);
    let mut to_load: BTreeSet<_> =
        left_out.clone().flat_map(|at| findings[at].at_boot.clone()).collect();
    let trusting = left_out.clone().filter_map(|at| baselines[at].as_ref());
    let unopened = judge.edits_by_opens(trusting)?;
    let mut lazy = BTreeMap::<PathBuf, LazyFile>::new();
    for at in left_out {
        for path in &findings[at].loads {
            lazy.entry(path.clone()).or_default().left_out.push(at);
        }
    }
    for (path, file) in &mut lazy {
        file.callers.extend((0..tests.len()).filter(|&at| findings[at].calls.contains(path)));
    }
    lazy.retain(|path, _| !judge.has_loaded(path, steps.values()));
    let last_boot = boot.as_ref().map(|boot| &steps[&trails[&boot.trail].0.step]);
    to_load.retain(|path| !judge.has_loaded(path, last_boot));
    let boot = judge.boot(boot.as_ref())?;
    let mut decision = Decision { reasons, boot, to_load, lazy, unopened };
    if let Some(today) = last_boot.filter(|_| decision.boot.is_none()) {
        decision.check_boot(&today.opens);
    }
    Ok(decision)
}

/// For each test, why it must run whatever has changed, in an environment with allowed hosts.
pub fn needing_outside<'a>(
    ids: impl Iterator<Item = &'a str>,
    known: &Known,
) -> Result<Vec<Option<String>>, Damaged> {
    let last_pass = |id| match known.tests.get(id) {
        Some((LastResult::Passed, Some(digest))) => known.blobs.get::<Baseline>(*digest).map(Some),
        _ => Ok(None),
    };
    let baselines = ids.map(last_pass).collect::<Result<Vec<_>, _>>()?;
    let (trails, steps) = read_trails(baselines.iter().flatten(), &known.blobs)?;
    let reached = reached_outside(&trails, &steps);
    let reason = |baseline: &Option<Baseline>| match baseline {
        Some(baseline) => why_outside(baseline, &reached),
        None => Some("no pass of it is known, and it may use an allowed host".into()),
    };
    Ok(baselines.iter().map(reason).collect())
}

/// By the trail: its last step that connected to an allowed host, and that host.
type Reached<'a> = HashMap<Digest, (Digest, &'a StepChain, &'a str)>;

fn reached_outside<'a>(trails: &'a Trails, steps: &'a HashMap<Digest, Step>) -> Reached<'a> {
    if steps.values().all(|step| step.outside.is_none()) {
        return Reached::new();
    }
    let last = |trail: &Digest| {
        let mut up = std::iter::successors(Some(*trail), |at| trails[at].0.above);
        let used = |at| Some((at, &trails[&at].0, steps[&trails[&at].0.step].outside.as_deref()?));
        Some((*trail, up.find_map(used)?))
    };
    trails.keys().filter_map(last).collect()
}

fn why_outside(baseline: &Baseline, reached: &Reached) -> Option<String> {
    let (at, chain, host) = reached.get(&baseline.trail)?;
    let who = match chain.above {
        None => "the boot",
        Some(_) if *at == baseline.trail => "it",
        Some(_) => "an ancestor",
    };
    Some(format!("{who} used the real {host}"))
}

/// Each trail, with the step of its boot.
type Trails = HashMap<Digest, (StepChain, Digest)>;

fn read_trails<'a>(
    baselines: impl Iterator<Item = &'a Baseline>,
    blobs: &Blobs,
) -> Result<(Trails, HashMap<Digest, Step>), Damaged> {
    let (mut trails, mut steps) = (Trails::new(), HashMap::new());
    for baseline in baselines {
        let (mut unread, mut next) = (Vec::new(), Some(baseline.trail));
        while let Some(digest) = next.filter(|digest| !trails.contains_key(digest)) {
            let trail: StepChain = blobs.get(digest)?;
            unread.push((digest, trail));
            next = trail.above;
        }
        for (digest, trail) in unread.into_iter().rev() {
            let boot = trail.above.map_or(trail.step, |above| trails[&above].1);
            trails.insert(digest, (trail, boot));
            if let Entry::Vacant(place) = steps.entry(trail.step) {
                place.insert(blobs.get(trail.step)?);
            }
        }
    }
    Ok((trails, steps))
}

#[derive(Debug, Clone, Default)]
struct Finding {
    reason: Option<String>,
    /// Files that were loaded, and in which a function's body has changed since.
    loads: BTreeSet<PathBuf>,
    /// Such files that the boot loaded. They are not among `loads`.
    at_boot: BTreeSet<PathBuf>,
    /// Those of either kind in which such a function ran.
    calls: BTreeSet<PathBuf>,
}

impl Finding {
    fn because(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::default() }
    }
}

struct Judge<'a> {
    world: &'a World,
    present: &'a dyn Present,
    blobs: &'a Blobs,
    trails: &'a Trails,
    steps: &'a HashMap<Digest, Step>,
    seen: Seen<'a>,
    memo: Memo,
}

type WorldAndHolders = (Digest, Option<Digest>);

/// Tests share worlds, steps and files, so each is judged once.
#[derive(Default)]
struct Memo {
    holders: HashMap<Option<Digest>, Holders>,
    impacts: HashMap<WorldAndHolders, Rc<(Impact, Exports)>>,
    /// By the world and the trail.
    findings: HashMap<[Digest; 2], Finding>,
    /// By the old shape, and the names that have changed in other files.
    differences: HashMap<(PathBuf, Digest, BTreeSet<ChangedName>), Rc<Difference>>,
    strays: StrayJudge,
}

impl Judge<'_> {
    fn baseline(&mut self, baseline: &Baseline) -> Result<Finding, Damaged> {
        let impact = self.impact(baseline)?;
        let (edits, exports) = match &*impact {
            (Impact::All(reason), _) => return Ok(Finding::because(reason)),
            (Impact::Edits(edits), exports) => (edits, exports),
        };
        let (trails, steps) = (self.trails, self.steps);
        let (mut sum, mut unjudged) = (Finding::default(), Vec::new());
        for digest in std::iter::successors(Some(baseline.trail), |at| trails[at].0.above) {
            if let Some(known) = self.memo.findings.get(&[baseline.world, digest]) {
                sum = known.clone();
                break;
            }
            unjudged.push(digest);
        }
        for digest in unjudged.into_iter().rev() {
            let StepChain { above, step } = trails[&digest].0;
            let Finding { reason, loads, calls, .. } =
                self.step(&steps[&step], (edits, exports), above.is_none())?;
            // The nearest cause says most, unless the boot has the same.
            let is_new = |own: &String| !sum.reason.as_ref().is_some_and(|it| it.starts_with(own));
            sum.reason = reason.filter(is_new).or(sum.reason);
            match above {
                None => sum.at_boot = loads,
                Some(_) => sum.loads.extend(&loads - &sum.at_boot),
            }
            sum.calls.extend(calls);
            self.memo.findings.insert([baseline.world, digest], sum.clone());
        }
        Ok(sum)
    }

    fn boot(&mut self, last: Option<&Baseline>) -> Result<Option<String>, Damaged> {
        let Some(last) = last else { return Ok(Some("no boot of it is known".into())) };
        Ok(match &self.impact(last)?.0 {
            Impact::Edits(edits) if !edits.files.is_empty() => {
                edits.files.values().min().map(|path| format!("{} changed", path.display()))
            }
            Impact::Edits(edits) if !edits.by_opens.is_empty() => Some(edits.by_opens[0].1.clone()),
            _ => self.baseline(last)?.reason,
        })
    }

    fn edits_by_opens<'b>(
        &mut self,
        baselines: impl Iterator<Item = &'b Baseline>,
    ) -> Result<Vec<(Clue, String)>, Damaged> {
        let (mut all, mut done) = (BTreeMap::new(), HashSet::new());
        for baseline in baselines {
            let impact = self.impact(baseline)?;
            if let (Impact::Edits(edits), true) = (&impact.0, done.insert(Rc::as_ptr(&impact))) {
                all.extend(edits.by_opens.iter().cloned());
            }
        }
        Ok(all.into_iter().collect())
    }

    fn impact(&mut self, baseline: &Baseline) -> Result<Rc<(Impact, Exports)>, Damaged> {
        let holders = self.steps[&self.trails[&baseline.trail].1].holders;
        if let Some(known) = self.memo.impacts.get(&(baseline.world, holders)) {
            return Ok(known.clone());
        }
        if let Entry::Vacant(place) = self.memo.holders.entry(holders) {
            place.insert(holders.map(|it| self.blobs.get(it)).transpose()?.unwrap_or_default());
        }
        let comparison = Comparison {
            old: &self.blobs.get(baseline.world)?,
            new: self.world,
            holders: &self.memo.holders[&holders],
            seen: &self.seen,
            blobs: self.blobs,
            present: self.present,
        };
        let impact = comparison.impact()?;
        let exports = match &impact {
            Impact::Edits(edits) => Exports::find(&comparison, edits)?,
            Impact::All(_) => Exports::default(),
        };
        let impact = Rc::new((impact, exports));
        self.memo.impacts.insert((baseline.world, holders), impact.clone());
        Ok(impact)
    }

    fn step(
        &mut self,
        step: &Step,
        (edits, exports): (&Edits, &Exports),
        is_boot: bool,
    ) -> Result<Finding, Damaged> {
        let changed = |key| edits.files.get(key).or(exports.users.get(key).map(|it| &it.0));
        let mut finding = Finding::default();
        for file in &step.files {
            let Some(path) = changed(&file.path) else { continue };
            let is_edited = edits.files.contains_key(&file.path);
            let Finding { reason, loads, calls, .. } = self.file(file, path, is_edited, exports)?;
            finding.reason = finding.reason.or(reason);
            finding.loads.extend(loads);
            finding.calls.extend(calls);
        }
        let text = step.texts.iter().find_map(|key| {
            let what = what_of(changed(key)?, edits.files.contains_key(key));
            Some(format!("{what} (it counts whole: its text is used)"))
        });
        finding.reason = finding.reason.or(text);
        if finding.reason.is_none() {
            finding.reason = self.memo.strays.reason(step, edits, self.present, self.blobs)?;
        }
        let place = if is_boot { ", and the boot depends on it" } else { "" };
        finding.reason = match finding.reason {
            Some(reason) => Some(reason + place),
            None => step.opens.reason(&edits.by_opens, is_boot).or(self.beyond_coverage(step)?),
        };
        Ok(finding)
    }

    fn beyond_coverage(&self, step: &Step) -> Result<Option<String>, Damaged> {
        if let Some((read, _)) =
            step.reads.iter().find(|(read, old)| self.present.digest_of(read) != *old)
        {
            return Ok(Some(format!("{read} changed")));
        }
        let mut on_host = step.host_reads.iter();
        let changed = on_host.find(|(read, old)| self.present.digest_on_host(read) != *old);
        if let Some(why) =
            changed.map(|(read, _)| format!("{read} changed")).or(step.host_unknown.clone())
        {
            return Ok(Some(why));
        }
        for (service, files, bases) in &step.started {
            let name = &service.name;
            let Some(now) = self.present.reach(&service.rules) else {
                return Ok(Some(format!("the files of service {name:?} can't be read")));
            };
            if let Some(reason) = first_reason(&Change::between(files.files(self.blobs)?, now)) {
                return Ok(Some(format!("{reason}, and it starts service {name:?}")));
            }
            if bases.is_none() || *bases != self.present.registry().bases(&service.bases) {
                return Ok(Some(format!("a base or registry image of service {name:?} changed")));
            }
        }
        let unknown = step.unknown.as_ref();
        Ok(unknown.map(|service| format!("its coverage of service {service:?} is incomplete")))
    }

    /// It is edited, or else it uses a name that has changed in another.
    fn file(
        &mut self,
        file: &Use,
        path: &Path,
        is_edited: bool,
        exports: &Exports,
    ) -> Result<Finding, Damaged> {
        let (shown, what) = (path.display(), what_of(path, is_edited));
        let whole = |why| Ok(Finding::because(format!("{what} (it counts whole: {why})")));
        let (outline, shape) = match (self.present.outline(path), file.shape) {
            (Some(outline), Some(shape)) => (outline, shape),
            (Some(_), None) => return whole("which of its functions ran is not known"),
            (None, Some(_)) => return whole("it can't be parsed"),
            (None, None) => return whole("forkspec finds no functions in it"),
        };
        let foreign = exports.users.get(&file.path).map(|it| it.1.clone()).unwrap_or_default();
        let difference = match self.memo.differences.entry((path.into(), shape, foreign)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let difference = outline.since(&self.blobs.get(shape)?, &place.key().2);
                place.insert(Rc::new(difference)).clone()
            }
        };
        let on_load = difference.on_load.as_ref().map(|why| format!("{shown} {why}"));
        let is_relinked = difference.in_imports && file.hides_imports;
        let on_load = on_load.or(is_relinked.then(|| format!("{shown} uses other imports")));
        if let Some(reason) = on_load.or(exports.exposed.get(&file.path).cloned()) {
            return Ok(Finding::because(reason));
        }
        let used = difference.among(&file.ran);
        let if_edited =
            |holds: bool| (is_edited && holds).then(|| path.into()).into_iter().collect();
        Ok(Finding {
            reason: used.map(|function| format!("{shown}: {}", function.what)),
            loads: if_edited(!difference.is_empty()),
            calls: if_edited(used.is_some()),
            ..Finding::default()
        })
    }

    /// Adds the descendants of selected tests. A runtime may refuse a file that the parser takes,
    /// and a page or a loader may go on without it. So unless the boot loads an edited file, or a
    /// test will call an edited function in it, every test that loads it runs.
    fn spread(&self, tests: &[Candidate], findings: &[Finding]) -> Vec<Option<String>> {
        let running = tests.iter().zip(findings).filter(|(test, _)| !test.skipped);
        let called: HashSet<_> = running.flat_map(|(_, finding)| &finding.calls).collect();
        let mut untried: HashSet<_> = findings.iter().flat_map(|it| it.loads.clone()).collect();
        untried
            .retain(|path| !called.contains(path) && !self.has_loaded(path, self.steps.values()));
        let mut reasons: Vec<Option<String>> = Vec::with_capacity(tests.len());
        for (test, Finding { reason, loads, .. }) in tests.iter().zip(findings) {
            let parent = test.parent.filter(|&parent| reasons[parent].is_some());
            let inherited = parent.map(|at| format!("its parent {:?} is affected", tests[at].name));
            let trial = loads.iter().find(|path| untried.contains(*path));
            let trial =
                trial.map(|path| format!("{} changed, and must still load", path.display()));
            reasons.push(reason.clone().or(inherited).or(trial));
        }
        reasons
    }

    /// Whether one of these steps has loaded the file as it is now.
    fn has_loaded<'s>(&self, path: &Path, steps: impl IntoIterator<Item = &'s Step>) -> bool {
        let shape = self.present.outline(path).map(|it| Blobs::default().put(&it.shape, &[]));
        steps.into_iter().flat_map(|step| &step.files).any(|file| file.shape == shape)
    }
}

fn what_of(path: &Path, is_edited: bool) -> String {
    format!("{} {}", path.display(), if is_edited { "changed" } else { "uses a name that changed" })
}
