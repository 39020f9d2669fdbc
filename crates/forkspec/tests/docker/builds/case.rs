//! The files in `cases/`. Each has Dockerfiles, which a line `#= NAME` begins, and in which a line
//! that begins with `#:` says how to build it, or what must happen.

use std::fs;
use std::path::Path;

use forkspec_model::environment::{Build, BuildSecret, ImageSource, NamedContext};

pub enum Outcome {
    Builds,
    /// With both, and forkspec's error has these words.
    Fails(String),
    /// By forkspec, with these words.
    Refused(String),
}

pub struct Case {
    pub name: String,
    pub text: String,
    /// What follows `#: docker gets`: the same in other words, where Debian's BuildKit lacks a flag.
    pub for_docker: Option<String>,
    pub outcome: Outcome,
    pub is_slow: bool,
    /// Flags of `docker build`, without their dashes.
    flags: Vec<(String, String)>,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/docker/builds/cases");
        let mut files: Vec<_> =
            fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
        files.sort();
        let text: String = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
        text.split("#= ").skip(1).map(Self::parse).collect()
    }

    fn parse(text: &str) -> Self {
        let (name, text) = text.split_once('\n').unwrap();
        let (text, for_docker) = match text.split_once("#: docker gets\n") {
            Some((ours, theirs)) => (ours, Some(theirs.into())),
            None => (text, None),
        };
        let (name, outcome) = (name.into(), Outcome::Builds);
        let mut case =
            Self { name, text: String::new(), for_docker, outcome, is_slow: false, flags: vec![] };
        let mut end = "\n";
        for line in text.lines() {
            match line.strip_prefix("#: ").map(|rest| rest.split_once(' ').unwrap_or((rest, ""))) {
                None => case.text.extend([line, end]),
                Some(("crlf", _)) => end = "\r\n",
                Some(("slow", _)) => case.is_slow = true,
                Some(("fails", words)) => case.outcome = Outcome::Fails(words.into()),
                Some(("refused", words)) => case.outcome = Outcome::Refused(words.into()),
                Some((flag, value)) => case.flags.push((flag.into(), value.into())),
            }
        }
        case
    }

    /// Their paths are from the context.
    pub fn docker_flags(&self) -> impl Iterator<Item = String> {
        self.flags.iter().map(|(flag, value)| format!("--{flag}={value}"))
    }

    pub fn build(&self) -> Build {
        let mut build = Build { context: "context".into(), ..Build::of_text(&self.text) };
        for (flag, whole) in &self.flags {
            let (name, value) = whole.split_once('=').unwrap_or_default();
            let (name, value) = (name.to_owned(), value.to_owned());
            match flag.as_str() {
                "build-arg" => drop(build.args.insert(name, value)),
                "target" => build.target = Some(whole.clone()),
                "network" if whole == "none" => build.steps.offline = true,
                "network" => build.steps.host_network = whole == "host",
                "add-host" => drop(build.steps.extra_hosts.insert(name, vec![value])),
                "ulimit" => drop(build.steps.ulimits.insert(name, value)),
                "shm-size" => build.steps.shm_size = whole.parse().ok(),
                "secret" => {
                    let (id, file) = value.split_once(",src=../").unwrap();
                    build.secrets.insert(id.into(), BuildSecret::File(file.into()));
                }
                "build-context" => {
                    let context = match value.strip_prefix("docker-image://") {
                        Some(image) => NamedContext::Image(ImageSource::Registry {
                            reference: image.into(),
                            pull: None,
                        }),
                        None => NamedContext::Folder(format!("context/{value}")),
                    };
                    build.contexts.insert(name, context);
                }
                _ => panic!("{}: {flag} is unknown", self.name),
            }
        }
        build
    }
}
