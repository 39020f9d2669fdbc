//! Running a planned build, and telling of its steps in the words of the user's Dockerfile.

use std::collections::VecDeque;

use forkspec_host::Progress;
use forkspec_model::{Problem, Result};
use forkspec_toolbox::disk;
use rustix::process::{Resource, getrlimit};

use super::plan::BuildPlan;
use super::secrets::BuildSecrets;
use crate::dockerfile::SourceLine;
use crate::dockerfile::words::Variables;
use crate::store::JobFolder;

const KEPT_LINES: usize = 20;
const BUILD: &str = r#"exec buildah build --layers --force-rm --pull=never --network=host \
    --identity-label=false --file=/job/Dockerfile --ignorefile=/job/ignore --iidfile=/job/id \
    --build-context=heredocs=/job/heredocs "$@" /job/context"#;

/// Builds with the context in `/job/context`, and leaves the image's id in `/job/id`.
pub fn run(
    job: &JobFolder,
    plan: &BuildPlan,
    args: &Variables,
    secrets: &BuildSecrets,
    afresh: bool,
    progress: Progress,
) -> Result<()> {
    disk::make_dir(&job.path.join("context"))?;
    disk::write(&job.path.join("Dockerfile"), &plan.text, 0o644)?;
    disk::make_dir(&job.path.join("heredocs"))?;
    for (path, (content, mode)) in &plan.heredocs {
        disk::write(&job.path.join("heredocs").join(path), content, *mode)?;
    }
    // The context is filtered already, and buildah reads ignore files differently from Docker.
    disk::write(&job.path.join("ignore"), "", 0o644)?;

    let mut flags = Vec::new();
    // buildah's default is to raise these, which root may not be allowed to.
    for (name, resource) in [("nofile", Resource::Nofile), ("nproc", Resource::Nproc)] {
        let limit = getrlimit(resource).maximum.map_or("-1".into(), |limit| limit.to_string());
        flags.push(format!("--ulimit={name}={limit}:{limit}"));
    }
    flags.extend(args.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
    flags.extend(secrets.flags());
    flags.extend(afresh.then(|| "--no-cache".into()));

    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let mut transcript = Transcript { plan, secrets, step: None, output: VecDeque::new() };
    let show = |line: &str| transcript.read(line).iter().for_each(|shown| progress(shown));
    let exit = secrets.enclosure_for(job)?.sh(BUILD, &flags, show)?;
    if exit.succeeded { Ok(()) } else { Err(transcript.failure()) }
}

struct Transcript<'a> {
    plan: &'a BuildPlan,
    secrets: &'a BuildSecrets,
    step: Option<&'a SourceLine>,
    /// The last that the current step printed.
    output: VecDeque<String>,
}

impl Transcript<'_> {
    /// What to show for one of buildah's lines.
    fn read(&mut self, line: &str) -> Option<String> {
        let (stage, rest) =
            line.strip_prefix('[').and_then(|line| line.split_once("] ")).unwrap_or(("1/1", line));
        let number =
            |counter: &str| counter.split_once('/')?.0.parse::<usize>().ok()?.checked_sub(1);
        if let Some(stage) = number(stage)
            && let Some(step) = rest.strip_prefix("STEP ").and_then(number)
            && let Some(origin) = self.plan.steps.get(stage).and_then(|steps| steps.get(step))
        {
            self.output.clear();
            self.step = origin.as_ref();
            let steps = &self.plan.steps;
            let so_far = steps[..stage].iter().flatten().chain(&steps[stage][..=step]);
            let (position, total) =
                (so_far.flatten().count(), steps.iter().flatten().flatten().count());
            return Some(format!("[{position}/{total}] {}", self.step?.text.trim()));
        }
        let is_id = line.len() == 64 && line.bytes().all(|byte| byte.is_ascii_hexdigit());
        let chatter = ["--> ", "COMMIT", "subprocess exited with status"];
        if is_id || chatter.iter().any(|start| rest.starts_with(start)) {
            return None;
        }
        if self.output.len() == KEPT_LINES {
            self.output.pop_front();
        }
        let line = self.secrets.hide(line);
        self.output.push_back(line.clone());
        (!line.starts_with("Error: ")).then_some(line)
    }

    fn failure(self) -> Problem {
        let mut output = Vec::from(self.output);
        // buildah's own last words repeat the rewritten instruction; only the cause is news.
        let last_words = output.iter().rposition(|line| line.starts_with("Error: "));
        let last_words = last_words.map(|at| output.split_off(at).join(" ")).unwrap_or_default();
        let cause = last_words.rfind("exit status ").map(|at| &last_words[at..]);
        let missing =
            last_words.split_once("copier: stat: ").and_then(|(_, rest)| rest.split('"').nth(1));
        let unmounted =
            last_words.split_once("/job/context/").filter(|_| last_words.contains("no such file"));
        let unmounted = unmounted.and_then(|(_, rest)| rest.split([':', '"']).next());
        let missing = missing.or(unmounted);

        let Some(step) = self.step else {
            return Problem::new("the build failed").detail(output.join("\n")).detail(last_words);
        };
        let first_line = step.text.trim();
        let shown =
            first_line.strip_suffix('\\').map_or(first_line.into(), |start| format!("{start}..."));
        let failed = format!("the build failed at `{shown}`");
        let mut problem = match (cause, missing) {
            (Some(cause), _) => step.problem(format!("{failed} ({cause})")),
            (_, Some(path)) if !step.text.contains("--from") => step
                .problem(failed)
                .detail(format!("\"{}\" is not in the build context", path.trim_start_matches('/')))
                .help("sources are relative to `context`; check .dockerignore and `exclude` too"),
            (_, Some(path)) => {
                step.problem(failed).detail(format!("\"{path}\" is not in that stage or image"))
            }
            _ => step
                .problem(failed)
                .detail(last_words.split_once("\": ").map_or(&*last_words, |(_, why)| why)),
        };
        if !output.is_empty() {
            problem = problem.detail(format!("last output:\n  {}", output.join("\n  ")));
        }
        problem.help.get_or_insert_with(|| "fix that step; those before it are cached".into());
        problem
    }
}
