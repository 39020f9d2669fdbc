//! Running a planned build, and telling of its steps in the words of the user's Dockerfile.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use forkspec_model::{Problem, Result};
use rustix::process::{Resource, getrlimit};

use crate::buildah::{Buildah, Job};
use crate::dockerfile::Origin;
use crate::plan::Plan;
use crate::secrets::Secrets;
use crate::words::Variables;
use crate::{Progress, disk};

const KEPT_LINES: usize = 20;

/// Builds with the context in `/job/context`, and leaves the image's id in `/job/id`.
pub fn run(
    buildah: &Buildah,
    job: &Job,
    plan: &Plan,
    args: &Variables,
    secrets: &Secrets,
    afresh: bool,
    progress: Progress,
) -> Result<()> {
    disk::make_dir(&job.folder.join("context"))?;
    disk::write(&job.folder.join("Dockerfile"), &plan.text, 0o644)?;
    disk::make_dir(&job.folder.join("heredocs"))?;
    for (path, (content, mode)) in &plan.heredocs {
        disk::write(&job.folder.join("heredocs").join(path), content, *mode)?;
    }
    // The context is filtered already, and buildah reads ignore files differently from Docker.
    disk::write(&job.folder.join("ignore"), "", 0o644)?;

    let mut argv = [
        "buildah",
        "build",
        "--layers",
        "--force-rm",
        "--pull=never",
        "--network=host",
        "--identity-label=false",
        "--file=/job/Dockerfile",
        "--ignorefile=/job/ignore",
        "--iidfile=/job/id",
        "--build-context=heredocs=/job/heredocs",
    ]
    .map(String::from)
    .to_vec();
    // buildah's default is to raise these, which root may not be allowed to.
    for (name, resource) in [("nofile", Resource::Nofile), ("nproc", Resource::Nproc)] {
        let limit = getrlimit(resource).maximum.map_or("-1".into(), |limit| limit.to_string());
        argv.push(format!("--ulimit={name}={limit}:{limit}"));
    }
    argv.extend(args.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
    argv.extend(secrets.flags());
    argv.extend(afresh.then(|| "--no-cache".into()));
    argv.push("/job/context".into());

    let transcript = Mutex::new(Transcript { plan, secrets, step: None, output: VecDeque::new() });
    let enclosure = secrets.give(buildah.enclosure_for(job).online(), buildah)?;
    let outcome = enclosure.run(&argv, &|line| {
        if let Some(shown) = transcript.lock().unwrap_or_else(PoisonError::into_inner).read(line) {
            progress(&shown);
        }
    })?;
    if outcome.succeeded {
        return Ok(());
    }
    Err(transcript.into_inner().unwrap_or_else(PoisonError::into_inner).failure())
}

struct Transcript<'a> {
    plan: &'a Plan,
    secrets: &'a Secrets,
    step: Option<&'a Origin>,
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
            let position =
                self.plan.steps[..stage].iter().flatten().chain(&self.plan.steps[stage][..=step]);
            let total = self.plan.steps.iter().flatten().flatten().count();
            return Some(format!(
                "[{}/{total}] {}",
                position.flatten().count(),
                self.step?.text.trim()
            ));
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
        let verdict = output.iter().rposition(|line| line.starts_with("Error: "));
        let verdict = verdict.map(|at| output.split_off(at).join(" ")).unwrap_or_default();
        let cause = verdict.rfind("exit status ").map(|at| &verdict[at..]);
        let missing =
            verdict.split_once("copier: stat: ").and_then(|(_, rest)| rest.split('"').nth(1));
        let unmounted =
            verdict.split_once("/job/context/").filter(|_| verdict.contains("no such file"));
        let unmounted = unmounted.and_then(|(_, rest)| rest.split([':', '"']).next());
        let missing = missing.or(unmounted);

        let Some(step) = self.step else {
            return Problem::new("the build failed").detail(output.join("\n")).detail(verdict);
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
                .detail(verdict.split_once("\": ").map_or(&*verdict, |(_, why)| why)),
        };
        if !output.is_empty() {
            problem = problem.detail(format!("last output:\n  {}", output.join("\n  ")));
        }
        problem.help.get_or_insert_with(|| "fix that step; those before it are cached".into());
        problem
    }
}
