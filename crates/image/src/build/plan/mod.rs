//! What a Dockerfile reads: its images, its files and its secrets. Those, the arguments and its
//! text are all that a build depends on.
//!
//! BuildKit gets the text as it is written, but for the few instructions that `edits` names.

mod copy;
mod last_copies;
mod run;
mod stage;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use forkspec_model::environment::{Build, ImageSource};
use forkspec_model::problem::closest;
use forkspec_model::{Problem, Result, problem};
use forkspec_toolbox::platform::HOST;

pub use self::last_copies::{PlainCopy, resolve};
use self::stage::{Stage, StageState};
use crate::dockerfile::words::{self, Variables};
use crate::dockerfile::{Instruction, ParsedDockerfile, SourceLine};
use crate::image::StoredImage;

#[derive(Debug, Default)]
pub struct BuildPlan {
    pub text: String,
    /// For each line of `text`, the instruction that it is part of.
    origins: Vec<Option<SourceLine>>,
    /// Instructions that fail if a path is missing, for a stage of their own.
    checks: Vec<Instruction>,
    /// The value of `TARGETSTAGE`.
    pub target_stage: String,
    /// What it reads from the context.
    pub sources: Vec<String>,
    /// Its COPY and ADD steps after the last RUN. None for one that only the builder can make.
    pub last_copies: Vec<Option<PlainCopy>>,
    /// What it reads from each named context that is a folder.
    pub folders: BTreeMap<String, Vec<String>>,
    /// The ids of the images that it names, by their full references.
    pub images: BTreeMap<String, String>,
    /// Those of the named contexts that are images.
    pub named_images: BTreeMap<String, String>,
    /// The ids of the given secrets that it mounts.
    pub secrets: BTreeSet<String>,
    /// It adds a URL or a Git branch whose content no checksum pins.
    pub has_unpinned_source: bool,
}

/// What planning needs to know of the world.
pub struct PlanLookups<'a> {
    /// Gives the image of a reference, or of a named context with its source.
    pub image: &'a dyn Fn(&str, Option<&ImageSource>) -> Result<StoredImage>,
    /// Whether a COPY's source matches anything in the context.
    pub has_match: &'a dyn Fn(&str) -> Result<bool>,
}

struct Planner<'a> {
    escape: char,
    build: &'a Build,
    globals: Variables,
    stages: &'a [Stage<'a>],
    lookups: &'a PlanLookups<'a>,
    started: BTreeSet<usize>,
    finished: BTreeMap<usize, StageState>,
    /// The plain copies whose files a RUN or another stage reads, each by its first source.
    consumed: BTreeSet<usize>,
    /// What takes the place of the instruction on a line.
    edits: BTreeMap<u32, Vec<Instruction>>,
    plan: BuildPlan,
}

impl BuildPlan {
    pub fn new(
        dockerfile: &ParsedDockerfile,
        build: &Build,
        lookups: &PlanLookups,
    ) -> Result<Self> {
        let escape = dockerfile.escape;
        let instructions = &dockerfile.instructions[..];
        let first = instructions.iter().position(|it| it.keyword == "FROM");
        let (before, rest) = instructions.split_at(first.unwrap_or(instructions.len()));
        if let Some(early) = before.iter().find(|instruction| instruction.keyword != "ARG") {
            let problem = early.origin.problem(format!("{} comes before any FROM", early.keyword));
            return Err(problem.help("start with FROM, such as FROM forkspec/debian"));
        }
        let groups = rest.chunk_by(|_, next| next.keyword != "FROM");
        let stages = groups.map(Stage::new).collect::<Result<Vec<_>>>()?;
        let last = choose_target(&stages, build.target.as_deref())?;

        let mut globals = automatic_args(build, &stages[last]);
        let target_stage = globals["TARGETSTAGE"].clone();
        for instruction in before {
            for (name, default) in instruction.assignments(escape) {
                let default = || words::expand(default?, &globals, escape).ok();
                let value = build.args.get(name).cloned().or_else(default);
                globals.extend(value.map(|value| (name.into(), value)));
            }
        }
        let mut planner = Planner {
            escape,
            build,
            globals,
            stages: &stages,
            lookups,
            started: BTreeSet::new(),
            finished: BTreeMap::new(),
            consumed: BTreeSet::new(),
            edits: BTreeMap::new(),
            plan: BuildPlan::default(),
        };
        let state = planner.add_stage(last)?;
        planner.plan.last_copies = planner.unconsumed_copies(state);
        // BuildKit parses the stages that it skips too.
        for instruction in instructions {
            let line = instruction.origin.line;
            let unknown =
                |flag: &String| flag.starts_with("--parents") || flag.starts_with("--security");
            if !planner.is_needed(line) && instruction.flags.iter().any(unknown) {
                let mut plain = instruction.clone();
                plain.flags.retain(|flag| !unknown(flag));
                planner.edits.insert(line, vec![plain]);
            }
        }
        let (text, origins) = dockerfile.render(&planner.edits);
        Ok(Self { text, origins, target_stage, ..planner.plan })
    }

    /// `text`, and a last stage that builds only if each path that must be there is.
    pub fn with_checks(&self) -> Option<String> {
        let checks: String = self.checks.iter().map(|check| check.head() + "\n").collect();
        (!checks.is_empty()).then(|| format!("{}FROM scratch\n{checks}", self.text))
    }

    /// The instruction on a line of `text`, or the one that a line of the checks is for.
    pub fn origin(&self, line: usize) -> Option<&SourceLine> {
        match line.checked_sub(self.origins.len() + 2) {
            Some(index) => Some(&self.checks.get(index)?.origin),
            None => self.origins.get(line.checked_sub(1)?)?.as_ref(),
        }
    }
}

impl Planner<'_> {
    fn is_needed(&self, line: u32) -> bool {
        let mut needed = self.finished.keys().flat_map(|index| self.stages[*index].instructions);
        needed.any(|instruction| instruction.origin.line == line)
    }

    fn expand(&self, word: &str, variables: &Variables, origin: &SourceLine) -> Result<String> {
        words::expand(word, variables, self.escape).map_err(|why| origin.problem(why))
    }
}

fn automatic_args(build: &Build, target: &Stage) -> Variables {
    let platform = format!("linux/{}", HOST.architecture);
    let facts = [
        ("ARCH", HOST.architecture),
        ("OS", "linux"),
        ("OSVERSION", ""),
        ("PLATFORM", &platform),
        ("VARIANT", ""),
    ];
    let of = |side| facts.map(|(fact, value)| (format!("{side}{fact}"), value.to_owned()));
    let mut args: Variables = ["BUILD", "TARGET"].into_iter().flat_map(of).collect();
    let stage = build.target.as_ref().or(target.name.as_ref());
    args.insert("TARGETSTAGE".into(), stage.map_or("default", String::as_str).into());
    for (name, value) in &mut args {
        value.clone_from(build.args.get(name).unwrap_or(&value.clone()));
    }
    args
}

fn choose_target(stages: &[Stage], target: Option<&str>) -> Result<usize> {
    let Some(last) = stages.len().checked_sub(1) else {
        return Err(Problem::new("the Dockerfile has no FROM")
            .help("start with FROM, such as FROM forkspec/debian"));
    };
    let Some(target) = target else { return Ok(last) };
    stages.iter().rposition(|stage| stage.is_named(target)).ok_or_else(|| {
        let names: Vec<_> = stages.iter().filter_map(|stage| stage.name.as_deref()).collect();
        let help = match closest(target, names.iter().copied()) {
            Some(meant) => format!("did you mean \"{meant}\"?"),
            None if names.is_empty() => format!("name a stage with FROM image AS {target}"),
            None => format!("its stages are: {}", names.join(", ")),
        };
        problem!("the target \"{target}\" is not a stage of the Dockerfile").help(help)
    })
}
