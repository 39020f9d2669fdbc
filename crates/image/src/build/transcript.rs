//! Telling of a build's steps and of its failure, from the JSON that BuildKit prints.

use std::collections::{HashMap, VecDeque};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use forkspec_host::Progress;
use forkspec_model::Problem;
use forkspec_toolbox::visible;
use regex::Regex;
use serde::Deserialize;

use super::plan::BuildPlan;
use super::secrets::BuildSecrets;
use super::storage::NAME_PREFIX;
use crate::dockerfile::words::Variables;

const KEPT_LINES: usize = 20;
/// An argument's value that is this long may be a token.
const TELLING_VALUE: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    vertexes: Vec<Vertex>,
    logs: Vec<Log>,
}

#[derive(Deserialize)]
struct Vertex {
    digest: String,
    #[serde(default)]
    name: String,
    started: Option<String>,
    completed: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Log {
    vertex: String,
    /// In base64.
    #[serde(default)]
    data: String,
}

#[derive(Default)]
struct Step {
    is_shown: bool,
    /// A line is shown only whole, or a secret might be in two parts.
    unfinished: Vec<u8>,
    /// The last that it printed.
    output: VecDeque<String>,
}

pub struct Transcript<'a> {
    plan: &'a BuildPlan,
    args: &'a Variables,
    secrets: &'a BuildSecrets,
    progress: Progress<'a>,
    steps: HashMap<String, Step>,
    failed: Option<String>,
    /// What is not JSON: the place of an error, and then the error.
    last_words: Vec<String>,
}

impl<'a> Transcript<'a> {
    pub fn new(
        plan: &'a BuildPlan,
        args: &'a Variables,
        secrets: &'a BuildSecrets,
        progress: Progress<'a>,
    ) -> Self {
        Self {
            plan,
            args,
            secrets,
            progress,
            steps: HashMap::new(),
            failed: None,
            last_words: vec![],
        }
    }

    pub fn read(&mut self, line: &str) {
        if !line.starts_with("{\"") {
            return self.last_words.push(self.secrets.hide(line));
        }
        let Status { vertexes, logs } = serde_json::from_str(line).unwrap_or_default();
        for Vertex { digest, name, .. } in vertexes.iter().filter(|it| it.started.is_some()) {
            let step = self.steps.entry(digest.clone()).or_default();
            let is_instruction = name.starts_with('[') && !name.starts_with("[internal]");
            if !std::mem::replace(&mut step.is_shown, true) && is_instruction {
                (self.progress)(&self.secrets.hide(&visible(&self.as_written(name))));
            }
        }
        for Log { vertex, data } in logs {
            self.print(vertex, &BASE64_STANDARD.decode(data).unwrap_or_default());
        }
        for Vertex { digest, error, .. } in vertexes.into_iter().filter(|it| it.completed.is_some())
        {
            self.print(digest.clone(), b"\n");
            if error.is_some_and(|error| !error.contains("context canceled")) {
                self.failed.get_or_insert(digest);
            }
        }
    }

    fn print(&mut self, step: String, bytes: &[u8]) {
        let Step { unfinished, output, .. } = self.steps.entry(step).or_default();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            unfinished.extend(part);
            if !part.ends_with(b"\n") {
                continue;
            }
            let line = visible(&String::from_utf8_lossy(&std::mem::take(unfinished)));
            if !line.is_empty() {
                let line = self.secrets.hide(&line);
                (self.progress)(&line);
                output.drain(..output.len().saturating_sub(KEPT_LINES - 1));
                output.push_back(line);
            }
        }
    }

    /// BuildKit puts the values of arguments into a step's name.
    fn as_written(&self, step: &str) -> String {
        let long = self.args.iter().filter(|(_, value)| value.len() >= TELLING_VALUE);
        long.fold(self.with_references(step), |text, (name, value)| {
            text.replace(value, &format!("${{{name}}}"))
        })
    }

    /// With the user's names for images in place of ours.
    fn with_references(&self, text: &str) -> String {
        let names = self.plan.images.iter().chain(&self.plan.named_images);
        names.fold(text.into(), |text, (name, id)| {
            let name = name.trim_start_matches("docker.io/").trim_start_matches("library/");
            text.replace(&format!("{NAME_PREFIX}{id}"), name.trim_end_matches(":latest"))
        })
    }

    pub fn failure(mut self) -> Problem {
        let find = |pattern: &str, text: &str| {
            Some(Regex::new(pattern).expect("it is valid").captures(text)?[1].to_owned())
        };
        let words = self.with_references(&self.last_words.join("\n"));
        let cause = find(r"(?ms)^ERROR: (?:failed to (?:build|solve): )*(.*)", &words);
        let cause = cause.unwrap_or(words.clone());
        let line = find(r"(?m)^Dockerfile:(\d+)$", &words).and_then(|line| line.parse().ok());
        let output = self.failed.take().and_then(|step| self.steps.remove(&step));
        let output = Vec::from(output.unwrap_or_default().output).join("\n  ");
        let output = (!output.is_empty()).then(|| format!("last output:\n  {output}"));

        let Some(step) = line.and_then(|line| self.plan.origin(line)) else {
            return Problem::new("the build failed").detail(cause).details(output);
        };
        let first_line = step.text.trim();
        let shown =
            first_line.strip_suffix('\\').map_or(first_line.into(), |start| format!("{start}..."));
        let failed = format!("the build failed at `{shown}`");
        let status = find(r"did not complete successfully: exit code: (\d+)$", &cause);
        let missing = find(r#"checksum of ref \S+ "(.*)": not found$"#, &cause);
        // In the context, this may be a folder that is there but was not sent.
        let unseen = find(r"^lstat (.*): no such file or directory$", &cause);
        let missing = missing.or(unseen.filter(|_| step.text.contains("from=")));
        let problem = match (status, missing) {
            (Some(status), _) => step.problem(format!("{failed} (exit status {status})")),
            (_, Some(path)) if !step.text.contains("from=") => step
                .problem(failed)
                .detail(format!("\"{}\" is not in the build context", path.trim_start_matches('/')))
                .help("sources are relative to `context`; check .dockerignore and `exclude` too"),
            (_, Some(path)) => {
                step.problem(failed).detail(format!("\"{path}\" is not in that stage or image"))
            }
            // BuildKit's number is that of a line in the text that it was given.
            _ => match find(r"(?s)^dockerfile parse error on line \d+: (.*)", &cause) {
                Some(why) => step.problem(failed).detail(why).help("correct that instruction"),
                None => step.problem(failed).detail(cause),
            },
        };
        let mut problem = problem.details(output);
        problem.help.get_or_insert_with(|| "fix that step; those before it are cached".into());
        problem
    }
}
