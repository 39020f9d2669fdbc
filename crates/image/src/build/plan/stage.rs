//! Following a stage: what it starts from, and the variables at each of its instructions.

use std::path::{Path, PathBuf};

use forkspec_model::environment::NamedContext;
use forkspec_model::{Problem, Result};
use forkspec_toolbox::platform::HOST;

use super::Planner;
use super::last_copies::{PlainCopy, resolve};
use crate::dockerfile::words::{self, Variables};
use crate::dockerfile::{Instruction, SourceLine};
use crate::image::{DEFAULT_PATH, StoredImage};
use crate::registry::reference::ImageReference;

pub struct Stage<'a> {
    pub name: Option<String>,
    /// As written.
    base: &'a str,
    pub instructions: &'a [Instruction],
}

/// What a stage hands on to those that start from it.
#[derive(Clone, Default)]
pub struct StageState {
    /// From ARG and ENV, whichever came last.
    pub variables: Variables,
    /// From ENV alone.
    env: Variables,
    /// From ONBUILD.
    triggers: Vec<String>,
    /// The named context that it is, if that is a folder.
    folder: Option<String>,
    /// Relative to the root.
    pub workdir: PathBuf,
    /// Its COPY and ADD steps since the last RUN.
    pub last_copies: Vec<Option<PlainCopy>>,
}

impl<'a> Stage<'a> {
    pub fn new(instructions: &'a [Instruction]) -> Result<Self> {
        let Instruction { origin, arguments, .. } = &instructions[0];
        let (base, name) = match Vec::from_iter(arguments.split_whitespace())[..] {
            [base] => (base, None),
            [base, word, name] if word.eq_ignore_ascii_case("as") => {
                (base, Some(name.to_lowercase()))
            }
            _ => {
                return Err(origin
                    .problem("FROM is malformed")
                    .help("write FROM image, or FROM image AS name"));
            }
        };
        Ok(Self { name, base, instructions })
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name))
    }
}

impl Planner<'_> {
    /// Follows a stage after those that it needs, once.
    pub(super) fn add_stage(&mut self, index: usize) -> Result<StageState> {
        if let Some(finished) = self.finished.get(&index) {
            return Ok(finished.clone());
        }
        let Stage { name, base, instructions } = &self.stages[index];
        let from = &instructions[0].origin;
        if let Some(replaced) = self.named_context(name.as_deref().unwrap_or_default(), from)? {
            return Ok(self.read_whole(replaced));
        }
        if !self.started.insert(index) {
            return Err(from
                .problem("this stage depends on itself")
                .help("check the --from of its COPY and RUN lines"));
        }
        self.check_platform(&instructions[0])?;
        let base = self.expand(base, &self.globals, from)?;
        let earlier = self.stages[..index].iter().rposition(|stage| stage.is_named(&base));
        let state = self.stage_or_image(earlier, &base, from)?;
        let mut state = self.read_whole(state);
        state.env.entry("PATH".into()).or_insert(DEFAULT_PATH.into());
        state.variables.extend(state.env.clone());

        for trigger in std::mem::take(&mut state.triggers) {
            let trigger = Instruction::of_trigger(&trigger, from)?;
            // BuildKit takes it from the base, so it can't be marked as other such steps are.
            let is_on_host = trigger.flag("network", self.escape).is_some_and(|it| it == "host");
            if is_on_host && !self.build.steps.host_network {
                return Err(from
                    .problem(format!("the ONBUILD RUN --network=host of {base} is not supported"))
                    .help("put the whole build on the host's network, with hostNetwork or network: host"));
            }
            self.follow(&trigger, &mut state)?;
        }
        for instruction in &instructions[1..] {
            if let Some(edit) = self.follow(instruction, &mut state)? {
                self.edits.insert(instruction.origin.line, edit);
            }
        }
        self.finished.insert(index, state.clone());
        Ok(state)
    }

    /// Gives what BuildKit is to get in the instruction's place, if not the same.
    fn follow(
        &mut self,
        instruction: &Instruction,
        state: &mut StageState,
    ) -> Result<Option<Vec<Instruction>>> {
        let escape = self.escape;
        // BuildKit will say what is wrong with a value.
        let expand = |word: &str, known: &Variables| words::expand(word, known, escape).ok();
        match instruction.keyword {
            "ARG" => {
                for (name, default) in instruction.assignments(escape) {
                    let value = self.build.args.get(name).cloned().or_else(|| match default {
                        Some(default) => expand(default, &state.variables),
                        None => self.globals.get(name).cloned(),
                    });
                    state.variables.extend(value.map(|value| (name.into(), value)));
                }
            }
            "ENV" => {
                let before = &state.variables;
                let assigned: Variables = (instruction.assignments(escape).into_iter())
                    .filter_map(|(name, value)| expand(name, before).zip(expand(value?, before)))
                    .collect();
                state.env.extend(assigned.clone());
                state.variables.extend(assigned);
            }
            "ONBUILD" => state.triggers.push(instruction.arguments.clone()),
            "WORKDIR" => {
                let path = expand(&instruction.arguments, &state.variables).unwrap_or_default();
                state.workdir = resolve(&state.workdir, &path);
            }
            "COPY" | "ADD" => return self.last_copy(instruction, state),
            "RUN" => {
                self.consume_copies(state);
                return self.run(instruction, &state.variables);
            }
            _ => {}
        }
        Ok(None)
    }

    /// Steps run on this machine's processor, and bases are pulled for it.
    fn check_platform(&mut self, from: &Instruction) -> Result<()> {
        let Some(flag) = from.flag("platform", self.escape) else { return Ok(()) };
        let platform = self.expand(&flag, &self.globals, &from.origin)?.to_lowercase();
        let own = [HOST.architecture, std::env::consts::ARCH];
        let mut parts = platform.split('/').skip_while(|part| *part == "linux");
        if parts.next().is_some_and(|architecture| !own.contains(&architecture)) {
            let own = HOST.architecture;
            return Err(from
                .origin
                .problem(format!("FROM --platform={platform} is not this machine's, linux/{own}"))
                .help("leave the flag out, or run forkspec on such a machine"));
        }
        // With a variant, as in linux/arm64/v8, BuildKit would look for another image than ours.
        let mut plain = from.clone();
        plain.flags.retain(|flag| !flag.starts_with("--platform="));
        self.edits.extend(parts.next().map(|_| (from.origin.line, vec![plain])));
        Ok(())
    }

    /// Notes that `path` is read from the context, or from what a `--from` names.
    pub(super) fn read(
        &mut self,
        from: Option<&str>,
        path: String,
        origin: &SourceLine,
    ) -> Result<()> {
        let Some(from) = from.filter(|from| !from.is_empty()) else {
            self.plan.sources.push(path);
            return Ok(());
        };
        if from.contains('$') {
            return Err(origin
                .problem(format!("\"{from}\" has a variable, which Docker allows in no `from`"))
                .help(format!("add a stage FROM {from} AS name, and give that name")));
        }
        let numbered = from.parse().ok().filter(|index| *index < self.stages.len());
        let stage = numbered.or_else(|| self.stages.iter().rposition(|stage| stage.is_named(from)));
        let mut state = self.stage_or_image(stage, from, origin)?;
        self.consume_copies(&mut state);
        if let Some(folder) = state.folder {
            self.plan.folders.entry(folder).or_default().push(path);
        }
        Ok(())
    }

    fn read_whole(&mut self, mut state: StageState) -> StageState {
        if let Some(folder) = state.folder.take() {
            self.plan.folders.entry(folder).or_default().push(".".into());
        }
        state
    }

    fn stage_or_image(
        &mut self,
        stage: Option<usize>,
        name: &str,
        origin: &SourceLine,
    ) -> Result<StageState> {
        if let Some(index) = stage {
            return self.add_stage(index);
        }
        if name == "scratch" {
            return Ok(StageState::default());
        }
        if let Some(state) = self.named_context(name, origin)? {
            return Ok(state);
        }
        let stored = at(origin, (self.lookups.image)(name, None))?;
        let reference = at(origin, ImageReference::in_full(name))?;
        self.plan.images.insert(reference, stored.image.id.clone());
        state_of(stored, name, origin)
    }

    fn named_context(&mut self, name: &str, origin: &SourceLine) -> Result<Option<StageState>> {
        let mut contexts = self.build.contexts.iter();
        match contexts.find(|(own, _)| ImageReference::is_same(own, name)) {
            None => Ok(None),
            Some((name, NamedContext::Folder(_))) => {
                Ok(Some(StageState { folder: Some(name.clone()), ..StageState::default() }))
            }
            Some((name, NamedContext::Image(source))) => {
                let stored = at(origin, (self.lookups.image)(name, Some(source)))?;
                self.plan.named_images.insert(name.clone(), stored.image.id.clone());
                state_of(stored, name, origin).map(Some)
            }
        }
    }
}

fn state_of(stored: StoredImage, name: &str, origin: &SourceLine) -> Result<StageState> {
    let (theirs, own) = (&stored.architecture, HOST.architecture);
    if !theirs.is_empty() && theirs != own {
        return Err(origin
            .problem(format!("{name} is for {theirs}, and this machine is {own}"))
            .help(format!("use an image that is published for linux/{own}")));
    }
    let env = stored.image.config.env.into_iter().collect();
    let workdir = resolve(Path::new(""), &stored.image.config.workdir.unwrap_or_default());
    Ok(StageState { env, workdir, triggers: stored.triggers, ..StageState::default() })
}

/// Blames an instruction, unless one of another Dockerfile is blamed already.
fn at<T>(origin: &SourceLine, result: Result<T>) -> Result<T> {
    result.map_err(|cause| match cause.location {
        Some(_) => cause,
        None => {
            Problem { help: cause.help, ..origin.problem(cause.message).details(cause.details) }
        }
    })
}
