//! What a build reads of the project: its Dockerfile, its ignore file and its context.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use forkspec_model::environment::{Build, Dockerfile};
use forkspec_model::{Annotate, Context, Result, problem};

use crate::file_set::{Content, FileEntry, FileSet};
use crate::ignore::Rules;
use crate::pattern::{Pattern, clean};
use crate::project::{Choice, Need, Place, Project};

pub struct DockerfileText {
    /// Relative to the project's root; none for a Dockerfile given by content.
    pub file: Option<String>,
    pub text: String,
}

pub struct BuildContext<'a> {
    project: &'a Project,
    top: Place<'a>,
    rules: Rules,
}

impl Project {
    pub fn dockerfile(&self, dockerfile: &Dockerfile) -> Result<DockerfileText> {
        match dockerfile {
            Dockerfile::Content(text) => Ok(DockerfileText { file: None, text: text.clone() }),
            Dockerfile::Path(path) => {
                let place = self.require("Dockerfile", path)?;
                let file = Some(place.path.display().to_string());
                Ok(DockerfileText { file, text: self.text(&place)? })
            }
        }
    }

    pub fn build_context(&self, build: &Build) -> Result<BuildContext<'_>> {
        self.open_context(&build.context, dockerfile_path(build), &build.exclude)
    }

    /// A folder that a Dockerfile knows by a name. It has an ignore file of its own.
    pub fn named_context(&self, folder: &str) -> Result<BuildContext<'_>> {
        self.open_context(folder, None, &[])
    }

    pub(crate) fn open_context(
        &self,
        context: &str,
        dockerfile: Option<&str>,
        exclude: &[String],
    ) -> Result<BuildContext<'_>> {
        let top = self.require("build context", context)?;
        if !top.stat.file_type().is_dir() {
            return Err(problem!("build context \"{context}\" is a file")
                .help("`context` is the folder that COPY reads from"));
        }
        let mut rules = Rules::default();
        for candidate in ignore_files(&top.path, dockerfile) {
            if let Ok(place) = self.find("ignore file", &candidate)? {
                rules = Rules::parse(&place.path.to_string_lossy(), &self.text(&place)?)?;
                break;
            }
        }
        for pattern in exclude {
            rules.add(pattern).within("exclude")?;
        }
        Ok(BuildContext { project: self, top, rules })
    }

    fn text(&self, place: &Place) -> Result<String> {
        let name = place.path.display();
        let Some(Content::File { copy, .. }) = self.content(place, Need::Content)? else {
            return Err(problem!("\"{name}\" is a folder, where a file is needed"));
        };
        let bytes = fs::read(copy).with_context(|| format!("can't read {name}"))?;
        // Read as bytes, UTF-16 would be patterns that match nothing, and secrets would be sent.
        let Some(text) = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')) else {
            return Err(problem!("{name} is not UTF-8 text").help("save it as UTF-8"));
        };
        // So would a file whose lines end in a lone CR.
        Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
    }
}

pub fn dockerfile_path(build: &Build) -> Option<&str> {
    if let Dockerfile::Path(path) = &build.dockerfile { Some(path) } else { None }
}

/// The first of these that exists applies.
pub fn ignore_files(context: &Path, dockerfile: Option<&str>) -> impl Iterator<Item = PathBuf> {
    let own = dockerfile.map(|path| format!("{path}.dockerignore").into());
    own.into_iter().chain([context.join(".dockerignore")])
}

impl BuildContext<'_> {
    /// Whether a path from the project's root is in it and not ignored. It needn't exist.
    pub(crate) fn admits(&self, path: &Path) -> bool {
        path.strip_prefix(&self.top.path).is_ok_and(|rest| !self.rules.ignores_all_of(rest))
    }

    /// Whether a source of a COPY matches anything that is sent.
    pub fn has_match(&self, source: &str) -> Result<bool> {
        let Ok(pattern) = Pattern::new(&clean(&format!("/{source}"))) else { return Ok(true) };
        let selection = self.select_for(&[source.to_owned()], Need::Hash)?;
        let leads_on = |entry: &FileEntry| {
            matches!(entry.content, Content::Symlink(_)) && pattern.may_match_inside(&entry.path)
        };
        Ok(selection.paths().any(|path| pattern.matches(path)) || selection.0.iter().any(leads_on))
    }

    /// The files that are not ignored, of those that `sources` reach. These are the sources of
    /// the build's COPY, ADD and bind mounts, wildcards and all; `.` reaches everything.
    pub fn select(&self, sources: &[String]) -> Result<FileSet> {
        self.select_for(sources, Need::Content)
    }

    pub(crate) fn select_for(&self, sources: &[String], need: Need) -> Result<FileSet> {
        let sources: Vec<_> = sources.iter().map(|text| CopySource::new(text)).collect();
        let everything = sources.iter().any(|source| source.patterns.is_empty());

        let through_symlink = Cell::new(false);
        let select = |everything: bool| {
            self.project.select(&self.top, need, &|place, path| {
                // In a folder that is left out, only the sources that name it count.
                let mut folders =
                    path.ancestors().zip(place.path.ancestors()).take(path.iter().count());
                let left_out = folders.find(|(_, from_root)| self.project.is_left_out(from_root));
                let counts =
                    |source: &&CopySource| left_out.is_none_or(|(folder, _)| source.names(folder));
                let patterns = || sources.iter().filter(counts).flat_map(|source| &source.patterns);

                let leads_on = || patterns().any(|pattern| pattern.may_match_inside(path));
                if place.stat.file_type().is_symlink()
                    && (leads_on() || patterns().any(|pattern| pattern.matches(path)))
                {
                    through_symlink.set(true);
                }
                // A wildcard may match nothing, but only in a folder that is there.
                let is_on_the_way = || {
                    sources.iter().filter(counts).any(|it| Path::new(&it.path).starts_with(path))
                };
                let is_reached = everything && left_out.is_none()
                    || patterns().any(|pattern| pattern.covers(path));
                if is_reached && !self.rules.ignores(path) {
                    Choice::Take
                } else if is_on_the_way() && !self.rules.ignores(path) {
                    Choice::Enter
                } else if (is_reached || leads_on()) && !self.rules.ignores_all_of(path) {
                    Choice::Search
                } else {
                    Choice::Skip
                }
            })
        };
        let selection = select(everything)?;
        // COPY follows a symlink that it names, which may lead anywhere in the context.
        if through_symlink.get() && !everything { select(true) } else { Ok(selection) }
    }
}

impl FileSet {
    /// A digest of all in a build's context that a step with these sources might read.
    pub fn digest_for(&self, sources: &[String]) -> String {
        let sources: Vec<_> = sources.iter().map(|text| CopySource::new(text)).collect();
        let patterns = || sources.iter().flat_map(|source| &source.patterns);
        let is_named =
            |path: &Path| patterns().any(|it| it.matches(path) || it.may_match_inside(path));
        let is_followed = |entry: &FileEntry| {
            matches!(entry.content, Content::Symlink(_)) && is_named(&entry.path)
        };
        if sources.iter().any(|it| it.patterns.is_empty()) || self.0.iter().any(is_followed) {
            return self.digest();
        }
        self.digest_where(|FileEntry { path, content, .. }| {
            let is_on_the_way = || matches!(content, Content::Folder) && is_named(path);
            patterns().any(|pattern| pattern.covers(path)) || is_on_the_way()
        })
    }
}

struct CopySource {
    path: String,
    /// None for one that may reach everything.
    patterns: Vec<Pattern>,
}

impl CopySource {
    fn new(text: &str) -> Self {
        // Docker keeps `../x` inside the context.
        let path = clean(&format!("/{text}"));
        // A name such as `[id]` is also looked for as it stands.
        let literal = path.contains('[').then(|| path.replace('[', "\\["));
        let forms = literal.iter().chain([&path]).filter(|form| *form != ".");
        Self { patterns: forms.filter_map(|form| Pattern::new(form).ok()).collect(), path }
    }

    /// Whether it spells out the last component of `path`, as `.git/HEAD` does for `.git`.
    fn names(&self, path: &Path) -> bool {
        Path::new(&self.path).iter().nth(path.iter().count() - 1) == path.file_name()
    }
}
