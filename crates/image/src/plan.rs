//! From the user's Dockerfile to the one that buildah gets.
//!
//! That one has only the stages that the target needs, and names every image by its id. So its
//! text, the arguments and the context are all that a build reads.

use std::collections::{BTreeMap, BTreeSet};

use forkspec_model::problem::closest;
use forkspec_model::{Problem, Result};

use crate::dockerfile::{Dockerfile, Instruction, Origin};
use crate::records::Record;
use crate::words::{self, Variables};
use crate::{disk, host};

const PLATFORM: [(&str, &str); 8] = [
    ("BUILDARCH", "amd64"),
    ("BUILDOS", "linux"),
    ("BUILDPLATFORM", "linux/amd64"),
    ("BUILDVARIANT", ""),
    ("TARGETARCH", "amd64"),
    ("TARGETOS", "linux"),
    ("TARGETPLATFORM", "linux/amd64"),
    ("TARGETVARIANT", ""),
];

/// Where a heredoc that starts with `#!` is while it runs.
const SCRIPT: &str = "/.forkspec-script";

#[derive(Debug)]
pub struct Plan {
    pub text: String,
    /// For each stage in `text`, where its instructions came from. We added those with no origin.
    pub steps: Vec<Vec<Option<Origin>>>,
    /// What it reads from the context.
    pub sources: Vec<String>,
    /// The files of the extra context `heredocs`, with their modes. A path holds its file's hash.
    pub heredocs: BTreeMap<String, (String, u32)>,
}

/// Finds the image for a reference.
pub type Resolve<'a> = &'a dyn Fn(&str) -> Result<Record>;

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
    has_triggers: bool,
}

struct Planner<'a> {
    escape: char,
    given: &'a Variables,
    globals: Variables,
    stages: &'a [Stage<'a>],
    resolve: Resolve<'a>,
    started: BTreeSet<usize>,
    finished: BTreeMap<usize, Inheritance>,
    plan: Plan,
}

impl Plan {
    pub fn new(
        dockerfile: &Dockerfile,
        args: &Variables,
        target: Option<&str>,
        resolve: Resolve,
    ) -> Result<Self> {
        let escape = dockerfile.escape;
        let mut globals =
            Variables::from(PLATFORM.map(|(name, value)| (name.into(), value.into())));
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
            resolve,
            started: BTreeSet::new(),
            finished: BTreeMap::new(),
            plan: Plan { text, steps: Vec::new(), sources: Vec::new(), heredocs: BTreeMap::new() },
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
        Problem::new(format!("the target \"{target}\" is not a stage of the Dockerfile")).help(help)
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
        let mut text = format!("FROM {base} AS stage{index}\n");
        let mut steps = vec![Some(from.clone())];
        if std::mem::take(&mut state.has_triggers) {
            self.plan.sources.push(".".into());
        }
        if instructions.iter().any(|instruction| instruction.keyword == "RUN") {
            // Unlike ENV, ARG doesn't stay in the image, and yields to the image's own values.
            let pointers = host::POINTERS.map(|(name, file)| format!("{name}={file}"));
            text += &format!("ARG {}\n", pointers.join(" "));
            steps.push(None);
        }
        for instruction in &instructions[1..] {
            for rewritten in self.rewrite(instruction.clone(), &mut state)? {
                text += &rewritten.render();
                steps.push(Some(rewritten.origin));
            }
        }
        self.plan.text += &text;
        self.plan.steps.push(steps);
        self.finished.insert(index, state.clone());
        Ok(state)
    }

    /// What buildah is to call a stage or an image.
    fn stage_or_image(
        &mut self,
        stage: Option<usize>,
        image: &str,
        origin: &Origin,
    ) -> Result<(String, Inheritance)> {
        if let Some(index) = stage {
            return Ok((format!("stage{index}"), self.add_stage(index)?));
        }
        if image == "scratch" {
            return Ok((image.to_owned(), Inheritance::default()));
        }
        let Record { image, has_triggers } = (self.resolve)(image).map_err(|cause| {
            let mut problem = origin.problem(cause.message);
            problem.details.extend(cause.details);
            Problem { help: cause.help, ..problem }
        })?;
        let env = image.config.env.into_iter().collect();
        Ok((image.id, Inheritance { env, args: Variables::new(), has_triggers }))
    }

    fn source_of(&mut self, from: &str, origin: &Origin) -> Result<String> {
        let numbered = from.parse().ok().filter(|index| *index < self.stages.len());
        let stage = numbered.or_else(|| self.stages.iter().rposition(|stage| stage.is_named(from)));
        Ok(self.stage_or_image(stage, from, origin)?.0)
    }

    fn rewrite(
        &mut self,
        mut instruction: Instruction,
        state: &mut Inheritance,
    ) -> Result<Vec<Instruction>> {
        let variables: Variables =
            state.args.clone().into_iter().chain(state.env.clone()).collect();
        match instruction.keyword {
            "ARG" => {
                for (name, default) in assignments(&instruction, &variables, self.escape) {
                    let value =
                        self.given.get(&name).or(default.as_ref()).or(self.globals.get(&name));
                    state.args.extend(value.cloned().map(|value| (name, value)));
                }
            }
            "ENV" => {
                let assigned = assignments(&instruction, &variables, self.escape).into_iter();
                state.env.extend(assigned.filter_map(|(name, value)| Some((name, value?))));
            }
            "ONBUILD" => state.has_triggers = true,
            "COPY" | "ADD" => {
                self.rewrite_copy(&mut instruction, &variables)?;
                return self.heredocs_as_files(instruction, &variables);
            }
            "RUN" => self.rewrite_run(&mut instruction, &variables)?,
            _ => {}
        }
        Ok(vec![instruction])
    }

    fn rewrite_copy(&mut self, copy: &mut Instruction, variables: &Variables) -> Result<()> {
        // `--link` only changes how layers are cached, and buildah doesn't know it.
        copy.flags.retain(|flag| flag != "--link" && !flag.starts_with("--link="));
        if let Some(flag) = copy.flags.iter_mut().find(|flag| flag.starts_with("--from=")) {
            let from = words::expand(&flag["--from=".len()..], variables, self.escape);
            let from = from.map_err(|why| copy.origin.problem(why))?;
            *flag = format!("--from={}", self.source_of(&from, &copy.origin)?);
            return Ok(());
        }
        let split =
            || words::split(&copy.arguments, self.escape).into_iter().map(String::from).collect();
        let mut sources = copy.json().unwrap_or_else(split);
        sources.pop();
        for source in
            sources.iter().filter(|source| !source.starts_with("<<") && !source.contains("://"))
        {
            // A `$` that is left comes from a value that we couldn't work out.
            let known = words::expand(source, variables, self.escape)
                .ok()
                .filter(|path| !path.contains('$'));
            self.plan.sources.push(known.unwrap_or_else(|| ".".into()));
            self.plan.sources.extend(source.contains(['\\', '\'', '"']).then(|| source.clone()));
        }
        Ok(())
    }

    /// buildah strips the quotes from a copied heredoc, so we write the file for it.
    fn heredocs_as_files(
        &mut self,
        mut copy: Instruction,
        variables: &Variables,
    ) -> Result<Vec<Instruction>> {
        let heredocs = std::mem::take(&mut copy.heredocs);
        if heredocs.is_empty() {
            return Ok(vec![copy]);
        }
        let mut rest = words::split(&copy.arguments, self.escape);
        rest.retain(|word| heredocs.iter().all(|heredoc| heredoc.marker != *word));
        let Some(destination) = rest.last() else {
            return Err(copy.origin.problem(format!("{} has no destination", copy.keyword)));
        };
        let mut files = Instruction { keyword: "COPY", arguments: String::new(), ..copy.clone() };
        files.flags.retain(|flag| flag.starts_with("--ch"));
        files.flags.push("--from=heredocs".into());
        for heredoc in heredocs {
            let content = heredoc.content(variables).map_err(|why| copy.origin.problem(why))?;
            let name = heredoc.name.rsplit('/').next().unwrap_or_default();
            let path = format!("{}/{name}", disk::digest([&content]));
            files.arguments += &format!("{path} ");
            self.plan.heredocs.insert(path, (content, 0o644));
        }
        files.arguments += destination;
        let others =
            (rest.len() > 1).then(|| Instruction { arguments: rest.join(" "), ..copy.clone() });
        Ok(others.into_iter().chain([files]).collect())
    }

    fn rewrite_run(&mut self, run: &mut Instruction, variables: &Variables) -> Result<()> {
        for flag in &mut run.flags {
            let Some(mount) = flag.strip_prefix("--mount=") else { continue };
            let mount = words::expand(mount, variables, self.escape)
                .map_err(|why| run.origin.problem(why))?;
            let value = |key: &str| {
                mount.split(',').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
            };
            if let Some(from) = value("from") {
                let renamed = format!("from={}", self.source_of(from, &run.origin)?);
                let fields = mount
                    .split(',')
                    .map(|field| if field.starts_with("from=") { &renamed } else { field });
                *flag = format!("--mount={}", fields.collect::<Vec<_>>().join(","));
            } else if value("type").is_none_or(|kind| kind == "bind") {
                self.plan.sources.push(value("source").or(value("src")).unwrap_or(".").to_owned());
            }
        }
        if let [script] = &run.heredocs[..]
            && script.marker == run.arguments
            && script.body.starts_with("#!")
        {
            // buildah would put the script under /dev, which is read-only in a chroot.
            let path = format!("{}/script", disk::digest(["script", &script.body]));
            run.flags
                .push(format!("--mount=type=bind,from=heredocs,source={path},target={SCRIPT}"));
            run.arguments = SCRIPT.into();
            self.plan.heredocs.insert(path, (run.heredocs.remove(0).body, 0o755));
        } else if !run.heredocs.is_empty() {
            // buildah's layer cache overlooks a heredoc's body, but not the flags, and a secret
            // that nobody supplies mounts nothing.
            let bodies = disk::digest(run.heredocs.iter().map(|heredoc| &heredoc.body));
            run.flags.push(format!("--mount=type=secret,id={bodies}"));
        }
        Ok(())
    }
}
