//! From the user's Dockerfile to the one that buildah gets.
//!
//! That one has only the stages that the target needs, and names every image by its id. So its
//! text, the arguments and the context are all that a build reads.

mod mount;
mod rewrite;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use forkspec_model::problem::closest;
use forkspec_model::{Problem, Result, problem};
use forkspec_toolbox::network;
use forkspec_toolbox::platform::HOST;

use crate::dockerfile::words::{self, Variables};
use crate::dockerfile::{Instruction, ParsedDockerfile, SourceLine};
use crate::image::StoredImage;

#[derive(Debug, Default)]
pub struct BuildPlan {
    pub text: String,
    /// For each stage in `text`, where its instructions came from. We added those with no origin.
    pub steps: Vec<Vec<Option<SourceLine>>>,
    /// What it reads from the context.
    pub sources: Vec<String>,
    /// The files of the extra context `heredocs`, with their modes. A path holds its file's hash.
    pub heredocs: BTreeMap<String, (String, u32)>,
    /// The ids of the given secrets that it mounts.
    pub secrets: BTreeSet<String>,
}

/// What planning needs to know of the world.
pub struct PlanLookups<'a> {
    pub image: &'a dyn Fn(&str) -> Result<StoredImage>,
    /// Whether a COPY's source matches anything in the context.
    pub has_match: &'a dyn Fn(&str) -> Result<bool>,
    /// The ids of the secrets that the build is given.
    pub secrets: &'a [&'a str],
}

struct Stage<'a> {
    name: Option<String>,
    base: String,
    instructions: &'a [Instruction],
}

/// What a stage hands on to those that start from it.
#[derive(Clone, Default)]
struct Inheritance {
    env: Variables,
    args: Variables,
    /// From SHELL; empty for the default.
    shell: Vec<String>,
    has_triggers: bool,
}

struct Planner<'a> {
    escape: char,
    given: &'a Variables,
    globals: Variables,
    stages: &'a [Stage<'a>],
    lookups: &'a PlanLookups<'a>,
    started: BTreeSet<usize>,
    finished: BTreeMap<usize, Inheritance>,
    plan: BuildPlan,
}

impl BuildPlan {
    pub fn new(
        dockerfile: &ParsedDockerfile,
        args: &Variables,
        target: Option<&str>,
        lookups: &PlanLookups,
    ) -> Result<Self> {
        let escape = dockerfile.escape;
        let mut globals = platform_args();
        let mut text = format!("# escape={escape}\n");
        let mut stages = Vec::new();
        for group in dockerfile.instructions.chunk_by(|_, next| next.keyword != "FROM") {
            if group[0].keyword == "FROM" {
                stages.push(Stage::new(group, &globals, escape)?);
                continue;
            }
            for instruction in group {
                if instruction.keyword != "ARG" {
                    let problem = instruction
                        .origin
                        .problem(format!("{} comes before any FROM", instruction.keyword));
                    return Err(problem.help("start with FROM, such as FROM forkspec/debian"));
                }
                for (name, default) in assignments(instruction, &globals, escape) {
                    globals.extend(args.get(&name).cloned().or(default).map(|value| (name, value)));
                }
                text += &instruction.render();
            }
        }
        let last = choose_target(&stages, target)?;
        let mut planner = Planner {
            escape,
            given: args,
            globals,
            stages: &stages,
            lookups,
            started: BTreeSet::new(),
            finished: BTreeMap::new(),
            plan: BuildPlan { text, ..BuildPlan::default() },
        };
        planner.add_stage(last)?;
        Ok(planner.plan)
    }
}

impl<'a> Stage<'a> {
    fn new(instructions: &'a [Instruction], globals: &Variables, escape: char) -> Result<Self> {
        let Instruction { origin, arguments, .. } = &instructions[0];
        let (image, name) = match words::split(arguments, escape)[..] {
            [image] => (image, None),
            [image, word, name] if word.eq_ignore_ascii_case("as") => {
                (image, Some(name.to_lowercase()))
            }
            _ => {
                return Err(origin
                    .problem("FROM is malformed")
                    .help("write FROM image, or FROM image AS name"));
            }
        };
        let base = words::expand(image, globals, escape).map_err(|why| origin.problem(why))?;
        Ok(Self { name, base, instructions })
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}

fn platform_args() -> Variables {
    let platform = format!("linux/{}", HOST.architecture);
    let facts =
        [("ARCH", HOST.architecture), ("OS", "linux"), ("PLATFORM", &platform), ("VARIANT", "")];
    let of = |side| facts.map(|(fact, value)| (format!("{side}{fact}"), value.to_owned()));
    ["BUILD", "TARGET"].into_iter().flat_map(of).collect()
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

/// The names and values in an ARG or an ENV. A value that we can't work out stays as written.
fn assignments(
    instruction: &Instruction,
    variables: &Variables,
    escape: char,
) -> Vec<(String, Option<String>)> {
    let expand =
        |word: &str| words::expand(word, variables, escape).unwrap_or_else(|_| word.to_owned());
    if instruction.keyword == "ENV"
        && let Some((name, value)) = instruction.arguments.split_once(char::is_whitespace)
        && !name.contains('=')
    {
        return vec![(name.to_owned(), Some(expand(value.trim_start())))];
    }
    let assignment = |word: &str| match word.split_once('=') {
        Some((name, value)) => (expand(name), Some(expand(value))),
        None => (expand(word), None),
    };
    words::split(&instruction.arguments, escape).into_iter().map(assignment).collect()
}

impl Planner<'_> {
    /// Adds a stage after those that it needs, once.
    fn add_stage(&mut self, index: usize) -> Result<Inheritance> {
        if let Some(finished) = self.finished.get(&index) {
            return Ok(finished.clone());
        }
        let Stage { base, instructions, .. } = &self.stages[index];
        let from = &instructions[0].origin;
        if !self.started.insert(index) {
            return Err(from
                .problem("this stage depends on itself")
                .help("check the --from of its COPY and RUN lines"));
        }
        let earlier = self.stages[..index].iter().rposition(|stage| stage.is_named(base));
        let (base, mut state) = self.stage_or_image(earlier, base, from)?;
        let mut steps = vec![(format!("FROM {base} AS stage{index}\n"), Some(from.clone()))];
        if std::mem::take(&mut state.has_triggers) {
            self.plan.sources.push(".".into());
        }
        if instructions.iter().any(|instruction| instruction.keyword == "RUN") {
            // Unlike ENV, ARG doesn't stay in the image, and yields to the image's own values.
            let pointers = network::POINTERS.map(|(name, file)| format!("{name}={file}"));
            steps.push((format!("ARG {}\n", pointers.join(" ")), None));
        }
        for instruction in &instructions[1..] {
            steps.extend(self.cache_breaker(instruction, &state).map(|label| (label, None)));
            for rewritten in self.rewrite(instruction.clone(), &mut state)? {
                steps.extend(mount::cache_breaker(&rewritten).map(|label| (label, None)));
                steps.push((rewritten.render(), Some(rewritten.origin)));
            }
        }
        let (text, origins): (String, _) = steps.into_iter().unzip();
        self.plan.text += &text;
        self.plan.steps.push(origins);
        self.finished.insert(index, state.clone());
        Ok(state)
    }

    /// What buildah is to call a stage or an image.
    fn stage_or_image(
        &mut self,
        stage: Option<usize>,
        image: &str,
        origin: &SourceLine,
    ) -> Result<(String, Inheritance)> {
        if let Some(index) = stage {
            return Ok((format!("stage{index}"), self.add_stage(index)?));
        }
        if image == "scratch" {
            return Ok((image.to_owned(), Inheritance::default()));
        }
        let StoredImage { image, shell, has_triggers } =
            (self.lookups.image)(image).map_err(|cause| Problem {
                help: cause.help,
                ..origin.problem(cause.message).details(cause.details)
            })?;
        let env = image.config.env.into_iter().collect();
        Ok((image.id, Inheritance { env, args: Variables::new(), shell, has_triggers }))
    }

    fn source_of(&mut self, from: &str, origin: &SourceLine) -> Result<String> {
        let numbered = from.parse().ok().filter(|index| *index < self.stages.len());
        let stage = numbered.or_else(|| self.stages.iter().rposition(|stage| stage.is_named(from)));
        Ok(self.stage_or_image(stage, from, origin)?.0)
    }
}
