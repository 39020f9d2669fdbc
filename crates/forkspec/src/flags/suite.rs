//! The flags that say which suite to load, and what it may see.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use forkspec_host::settings::Setting;
use forkspec_model::{Annotate, Context, Problem, Result, problem};
use forkspec_plan::Filter;
use forkspec_runner::SuiteSource;
use forkspec_secret::mask;

use crate::stack::Stack;

pub const FOLDERS: [&str; 2] = ["forkspec", "spectest"];
/// Where a project with only a compose file seems to have its suite. No copy of a project has that.
const MADE_UP: &str = ".forkspec/compose";

/// What describes a project's environment.
pub enum Source {
    /// By its folder.
    Suite(&'static str),
    Compose(Stack),
}

#[derive(clap::Args)]
pub struct Project {
    /// The project's root [default: the nearest folder upwards that holds a suite, or else a compose file]
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only tests whose name or group matches, in any case, and their ancestors
    #[arg(long, value_name = "REGEX")]
    filter: Option<String>,
    /// Only tests with this tag, and their ancestors; if repeated, with any of the tags
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,
}

#[derive(clap::Args)]
#[group(id = "suite")]
pub struct Args {
    #[command(flatten)]
    project: Project,
    /// Let the suite see a variable of the host's, or give it one; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Project {
    /// Its root, and the name of its suite's folder.
    pub fn find(&self) -> Result<(PathBuf, &'static str)> {
        self.find_suite()?.ok_or_else(|| self.lacks("forkspec/index.ts or spectest/index.ts"))
    }

    /// A suite anywhere above comes before a compose file.
    pub fn find_or_compose(&self) -> Result<(PathBuf, Source)> {
        if let Some((root, suite)) = self.find_suite()? {
            return Ok((root, Source::Suite(suite)));
        }
        let with_compose =
            |root: PathBuf| Stack::compose(&root).map(|it| (root, Source::Compose(it)));
        self.roots()?
            .into_iter()
            .find_map(with_compose)
            .ok_or_else(|| self.lacks("forkspec/index.ts or compose file"))
    }

    /// The folders that may be the root, nearest first.
    fn roots(&self) -> Result<Vec<PathBuf>> {
        let start = self.project.as_deref().unwrap_or(Path::new("."));
        let start = start
            .canonicalize()
            .path_context("could not open the project", start)
            .help("give --project the folder that holds forkspec/ or spectest/")?;
        // A project that is named may be named by its suite's folder.
        let is_suite =
            start.file_name().is_some_and(|name| FOLDERS.iter().any(|folder| name == *folder));
        let levels = if self.project.is_some() { 1 + usize::from(is_suite) } else { usize::MAX };
        Ok(start.ancestors().take(levels).map(Into::into).collect())
    }

    fn find_suite(&self) -> Result<Option<(PathBuf, &'static str)>> {
        for root in self.roots()? {
            let found: Vec<_> = FOLDERS
                .into_iter()
                .filter(|suite| root.join(suite).join("index.ts").is_file())
                .collect();
            match found[..] {
                [] => {}
                [suite] => return Ok(Some((root, suite))),
                _ => {
                    return Err(problem!(
                        "{} has a suite in both forkspec/ and spectest/",
                        root.display()
                    )
                    .help("keep one of them: either name works with either import name"));
                }
            }
        }
        Ok(None)
    }

    fn lacks(&self, what: &str) -> Problem {
        let start = self.roots().unwrap_or_default().into_iter().next().unwrap_or_default();
        let place = if self.project.is_some() { "" } else { " or above it" };
        problem!("there is no {what} in {}{place}", start.display())
            .help("write one with `forkspec init`, or name the project's root with --project")
    }
}

impl Selection {
    pub fn filter(&self) -> Filter {
        Filter { pattern: self.filter.clone(), tags: self.tag.clone() }
    }
}

impl Args {
    /// That of a project with a suite or a compose file.
    pub fn root(&self) -> Result<PathBuf> {
        self.project.find_or_compose().map(|(root, _)| root)
    }

    pub fn source(&self) -> Result<SuiteSource> {
        self.source_of(self.project.find()?, None)
    }

    /// As [`Self::source`], but a compose file alone is enough.
    pub fn source_or_compose(&self) -> Result<SuiteSource> {
        match self.project.find_or_compose()? {
            (root, Source::Suite(suite)) => self.source_of((root, suite), None),
            (root, Source::Compose(stack)) => {
                let index = stack.index(&root, &Default::default());
                self.source_of((root, MADE_UP), Some(index))
            }
        }
    }

    fn source_of(
        &self,
        (root, suite): (PathBuf, &'static str),
        made_up: Option<String>,
    ) -> Result<SuiteSource> {
        let env = self.variables()?;
        env.iter().for_each(|(name, value)| mask::shared().give(name, value));
        Ok(SuiteSource { root, suite, made_up, env, is_watched: false, update_snapshots: None })
    }

    fn variables(&self) -> Result<BTreeMap<String, String>> {
        let read = |entry: &String| match entry.split_once('=') {
            Some(("", _)) => Err(Problem::new("--env needs a name before the =")),
            Some((name, value)) => Ok((name.into(), value.into())),
            None => Setting(entry)
                .even_if_empty()
                .and_then(|it| Some((entry.clone(), it.into_string().ok()?)))
                .ok_or_else(|| {
                    problem!("--env {entry}: there is no such variable, or it isn't text")
                        .help(format!("export it, or pass --env {entry}=VALUE"))
                }),
        };
        self.env.iter().map(read).collect()
    }
}
